"""For the OpenAPI entry of a route that reads its body itself."""

from typing import Any

from pydantic import BaseModel

JSON = "application/json"


def takes(kind: type[BaseModel] | None, *raw_types: str) -> dict[str, Any]:
    """A body of JSON of this kind, or of bytes of one of these media types."""
    schemas: dict[str, Any] = {each: {"type": "string", "format": "binary"} for each in raw_types}
    if kind:
        schemas[JSON] = kind.model_json_schema()
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": bool(raw_types) or "required" in schemas[JSON], "content": content}}
