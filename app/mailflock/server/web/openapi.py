"""For the OpenAPI entry of a route that reads its body itself."""

from typing import Any

from pydantic import BaseModel

JSON = "application/json"


def takes(kind: type[BaseModel] | None, *raw_types: str) -> dict[str, Any]:
    """Describes a body of JSON of this kind, or of bytes of one of these media types."""
    schemas: dict[str, Any] = {each: {"type": "string", "format": "binary"} for each in raw_types}
    if kind:
        schema = kind.model_json_schema()
        schemas[JSON] = _inlined(schema, schema.pop("$defs", {}))
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": bool(raw_types) or "required" in schemas[JSON], "content": content}}


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """Returns the schema without references, which would lead nowhere in the whole document."""
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return {name: _inlined(each, definitions) for name, each in schema.items()}
