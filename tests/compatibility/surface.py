"""All that programs may rely on, one fact a line. After adding to it, bring the snapshot up to date:

    PYTHONPATH=tests .venv/bin/python -m compatibility.surface

That only ever adds lines. A line that stops being true is a broken promise, so mend the code.
"""

import dataclasses
import inspect
import json
import os
import re
from contextlib import closing
from enum import EnumType
from pathlib import Path

import typer.main
from prometheus_client.parser import text_string_to_metric_families

import mailflock
from made_up import copy
from mailflock import Assignment, Detector, Envelope, Settings
from mailflock.cli.main import app as command_line
from mailflock.operations import verdicts
from mailflock.server import metrics
from mailflock.server.api.app import create_app
from mailflock.server.milter import outcome, report
from mailflock.server.milter.codec.own_headers import BATCH_HEADER
from mailflock.server.service import Service
from mailflock.server.worker import Worker
from windows import OPERATOR, stored

SNAPSHOT = Path(__file__).with_name("surface.txt")
_SCRIPTS = Path(__file__).parents[2] / "scripts"
_DETECTOR_METHODS = ("submit", "sweep", "refresh_model", "close", "__enter__", "__exit__")
_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "maxLength", "maxItems", "format", "default")


def snapshot():
    return set(SNAPSHOT.read_text().splitlines())


def surface():
    parts = {
        "python": _python(),
        "command": _command("mailflock", typer.main.get_command(command_line)),
        "script": (each.name for each in _SCRIPTS.iterdir() if each.is_file() and os.access(each, os.X_OK)),
        "route": _routes(),
        "setting": _settings(),
        "metric": _metrics(),
        "header": _header(),
        "reason": _reasons(),
    }
    return {f"{kind} {fact}" for kind, facts in parts.items() for fact in facts}


def _python():
    for name in mailflock.__all__:
        value = getattr(mailflock, name)
        yield name
        if inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-2])
        elif value is not Settings:
            yield from _signature(name, value)
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{each.name}: {_type(each.type)}" for each in dataclasses.fields(value))
    for method in _DETECTOR_METHODS:
        yield from _signature(f"Detector.{method}", getattr(Detector, method))


def _signature(name, function):
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"{name}() needs {required} and returns {_type(signature.return_annotation)}"
    for at, each in enumerate(parameters):
        place = "by name" if each.kind is each.KEYWORD_ONLY else f"at {at}"
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{name}() takes {place} {each.name}: {_type(each.annotation)}{default}"


def _type(annotation):
    """Without module names, which are not public."""
    return re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(annotation))


def _command(name, command):
    yield f"{name} needs {[each.opts[0] for each in command.params if each.required]}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        flags = (
            [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts
        )
        kind = each.type_descriptor.annotation
        choices = list(kind) if isinstance(kind, EnumType) else []
        default = json.dumps(each.default, default=str)
        for flag in flags:
            yield f"{name} {flag}: {'choice' if choices else _type(kind)} = {default}"
            yield from (f"{name} {flag} can be {choice}" for choice in choices)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _routes():
    document = create_app(Worker(Settings())).openapi()
    known = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route, parameters = f"{method.upper()} {path}", operation.get("parameters", ())
            yield f"{route} needs {[each['name'] for each in parameters if each.get('required')]}"
            for each in parameters:
                yield from _schema(f"{route} {each['in']} {each['name']}", each["schema"], known)
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                yield f"{route} takes {kind}, and needs {body['schema'].get('required', [])}"
                yield from _schema(f"{route} body", body["schema"], known)
            for status, answer in operation["responses"].items():
                for kind, body in answer.get("content", {"nothing": {}}).items() if status < "4" else ():
                    yield f"{route} answers {status} with {kind}"
                    yield from _schema(f"{route} answer", body.get("schema", {}), known)
    problem = document["paths"]["/v1/mails"]["post"]["responses"]["4XX"]["content"]
    for kind, body in problem.items():
        yield from _schema(f"error {kind}", body["schema"], known)


def _schema(name, schema, known):
    if "$ref" in schema:
        schema = known[schema["$ref"].rpartition("/")[2]] | schema
    yield from (f"{name} has {limit} {json.dumps(schema[limit])}" for limit in _LIMITS if limit in schema)
    if kinds := [each.get("type", "object") for each in schema.get("anyOf", [schema]) if each]:
        yield f"{name}: {' or '.join(kinds)}"
    yield from (f"{name} can be {value}" for value in schema.get("enum", ()))
    for each in schema.get("anyOf", ()):
        yield from (fact for fact in _schema(name, each, known) if not fact.startswith(f"{name}: "))
    if "items" in schema:
        yield from _schema(f"{name}[]", schema["items"], known)
    for field, inner in schema.get("properties", {}).items():
        yield from _schema(f"{name}.{field}", inner, known)


def _settings():
    schema = Settings.model_json_schema()
    for name, each in schema["properties"].items():
        yield from _schema(name, each, schema["$defs"])


def _metrics():
    """Without the values of labels, which depend on what this process has done."""
    with closing(Service(Settings(store="memory"))) as service:
        service.metrics.count("default", service.detector.submit(copy(1, 1)))
        metrics.WEBHOOK_POSTS.labels("delivered")
        report.start_counters()
        exposition = service.metrics.exposition(None, is_writable=True).decode()
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            if not sample.name.endswith("_created"):
                yield f"{sample.name} {family.type} {sorted(sample.labels)}"


def _header():
    mail = Assignment(
        mail_id="MAIL",
        batch_id="BATCH",
        batch_size=12,
        batch_rate=3.456,
        batch_senders=7,
        new_batch=False,
        score=1.0,
        action="ACTION",
        reason="REASON",
    )
    for at, piece in enumerate(outcome._header_value(mail).split("; ")):
        yield f"{BATCH_HEADER} piece {at}: {piece}"


def _reasons():
    """Each is brought about, so that a line says when the reason is given."""
    yield from (outcome.Unscanned(cause, "tag", "").reason for cause in outcome.Cause)
    rule = {"name": "NAME", "action": "hold", "min_size": 2}
    vouched = {"From": "a@bank.example", "Authentication_Results": "mx; dmarc=pass header.from=bank.example"}
    situations = {
        "nothing else": ({}, {}, {}),
        "a margin out of reach": ({"margin": 1000}, {}, {}),
        "an exempt user": ({"exempt_users": ["ann"]}, {"user": "ann"}, {}),
        "an exempt network": ({"exempt_networks": ["192.0.2.0/24"]}, {"client_address": "192.0.2.1"}, {}),
        "an exempt domain": (
            {"exempt_domains": ["bank.example"], "trusted_authserv_ids": ["mx"]},
            {},
            vouched,
        ),
        "a bounce": ({}, {"mail_from": ""}, {}),
        "mail to the postmaster": ({}, {"recipients": ("postmaster@example.net",)}, {}),
    }
    causes = {"no policy": [], "a verdict": [], "a rule": [rule], "an observer": [rule | {"observe": True}]}
    for cause, rules in causes.items():
        for situation, (settings, envelope, headers) in situations.items():
            with Detector(Settings(store="memory", rules=rules, **settings)) as detector:
                batch_id = stored(detector.submit(copy(1, 1, **headers)).batch_id)
                if cause == "a verdict":
                    verdict = verdicts.new_verdict("hold", OPERATOR, None)
                    verdicts.give(detector.stream("default"), batch_id, verdict, OPERATOR)
                found = detector.submit(copy(1, 2, **headers), Envelope(**envelope))
            yield f"{found.reason} with the action {found.action}, for {cause} and {situation}"


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(snapshot() | surface())))
