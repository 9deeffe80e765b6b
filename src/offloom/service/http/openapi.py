"""The OpenAPI document, made from the schemas that validate instances, plans and options."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, TypeAdapter

from offloom import catalog
from offloom.core.plan import Verdict
from offloom.core.schema import FORMAT_VERSION
from offloom.service.allowed_methods import AllowedMethods, served_options, takes_start
from offloom.service.settings import Settings

MISSED_DEADLINES = "Offloom-Missed-Deadlines"

Json = dict[str, Any]

_TEXT = {"type": "string"}
_FLAG = {"type": "boolean"}
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "A web page, or a foreign host name, on a server without a token.",
    408: "The body came too slowly.",
    409: "The method found no valid plan.",
    413: "The body is too large, or needs too much memory.",
    415: "The body is a form, or is compressed.",
    422: "Refused input. The message names the field and the fix.",
    500: "A fault in offloom.",
    503: "Warming up or overloaded.",
    504: "No answer within the time cap.",
}


def document(allowed: AllowedMethods, settings: Settings, has_token: bool) -> Json:
    """The OpenAPI 3.1 document of a server with these methods and settings."""
    method = _object(summary=_TEXT, options={"type": "array", "items": _TEXT}, takes_start=_FLAG)
    listing = _answer("Methods, by problem and name.", _map_of(_map_of(method)))
    ready = _answer("The workers are warm.", _object(status={"const": "ok"}))
    text = {"description": "Prometheus text.", "content": {"text/plain": {"schema": _TEXT}}}
    whole: Json = {
        "openapi": "3.1.0",
        "info": {
            "title": "offloom",
            "summary": "Decide where computation runs at the network edge.",
            "version": version("offloom"),
        },
        "paths": {
            "/v1/plan": {"post": _plan(allowed, settings)},
            "/v1/check": {"post": _check(allowed)},
            "/v1/methods": _get("methods", "List the built-in methods and trained runs.", listing),
            "/health": _get("health", "Say whether requests can be answered.", ready, open_=True),
            "/metrics": _get("metrics", "Count requests, plans and workers.", text),
        },
        "components": {"schemas": _schemas(allowed)},
    }
    if has_token:
        whole["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        whole["security"] = [{"token": []}]
    return whole


def _plan(allowed: AllowedMethods, settings: Settings) -> Json:
    names = list(dict.fromkeys(name for methods in allowed.values() for name in methods))
    query: Json = {"method": {"type": "string", "enum": names, "default": "planner"}}
    for methods in allowed.values():
        for method in methods.values():
            query |= served_options(method.options)
    query["time_limit_s"] = query["time_limit_s"] | {"maximum": settings.longest_time_limit_s}
    instances = {
        "oneOf": [_ref(f"{problem}.Instance") for problem in allowed],
        "discriminator": {
            "propertyName": "problem",
            "mapping": {problem: _ref(f"{problem}.Instance")["$ref"] for problem in allowed},
        },
    }
    plans = _answer("The plan file.", {"anyOf": [_ref(f"{problem}.Plan") for problem in allowed]})
    pairs = [_with_start(problem, allowed) for problem in allowed]
    missed = {
        "description": "The hard deadlines that it misses, plus the nodes and links that cannot "
        "sustain its streams. Anything but 0 marks a plan that is not ok.",
        "schema": {"type": "integer"},
    }
    return {
        "operationId": "plan",
        "summary": "Decide for an instance, afresh or from an earlier plan.",
        "description": "`/v1/methods` lists each problem's methods, and the options of each.",
        "parameters": [
            {"name": name, "in": "query", "schema": _without_method_default(name, schema)}
            for name, schema in query.items()
        ],
        "requestBody": _body({"oneOf": [instances, *pairs]}),
        "responses": {"200": plans | {"headers": {MISSED_DEADLINES: missed}}}
        | _refusals(*_REFUSALS),
    }


def _with_start(problem: str, allowed: AllowedMethods) -> Json:
    plans = [_ref(f"{problem}.Plan")] if any(map(takes_start, allowed[problem].values())) else []
    start = {
        "description": "An earlier plan to begin from, for a method that has `takes_start`.",
        "anyOf": [*plans, {"type": "null"}],
    }
    return _object(instance=_ref(f"{problem}.Instance"), start=start) | {"required": ["instance"]}


def _without_method_default(name: str, schema: Json) -> Json:
    """A generated client would send every default, and most methods refuse most options."""
    common = name in ("method", "seed")
    return {key: value for key, value in schema.items() if common or key != "default"}


def _check(allowed: AllowedMethods) -> Json:
    pairs = [
        _object(instance=_ref(f"{problem}.Instance"), plan=_ref(f"{problem}.Plan"))
        for problem in allowed
    ]
    return {
        "operationId": "check",
        "summary": "Judge any plan: broken constraints, and recomputed metrics.",
        "requestBody": _body({"oneOf": pairs}),
        "responses": {"200": _answer("The verdict, good or bad.", _ref("Verdict"))}
        | _refusals(*(status for status in _REFUSALS if status != 409)),
    }


def _get(name: str, summary: str, answer: Json, open_: bool = False) -> Json:
    """A GET route. An open one needs no token."""
    responses = {"200": answer} | (_refusals(503) if open_ else _refusals(401, 403))
    security: Json = {"security": []} if open_ else {}
    return {"get": {"operationId": name, "summary": summary, **security, "responses": responses}}


def _schemas(allowed: AllowedMethods) -> Json:
    verdict = _object(ok=_FLAG, valid=_FLAG, **TypeAdapter(Verdict).json_schema()["properties"])
    schemas = {"Error": _object(error=_TEXT), "Verdict": verdict}
    for problem in allowed:
        schemas |= _file_schemas(problem, "Instance", catalog.find(problem).instance_type)
        schemas |= _file_schemas(problem, "Plan", catalog.find(problem).plan_file_type)
        instance = schemas[f"{problem}.Instance"]
        # A problem's own class may leave out its name, but here the name picks the class.
        instance["required"] = list(dict.fromkeys(["problem", *instance["required"]]))
    return schemas


def _file_schemas(problem: str, name: str, model: type[BaseModel]) -> Json:
    """Names carry their problem, since each has a `Task` of its own."""
    top = model.model_json_schema(ref_template=_ref(f"{problem}.{{model}}")["$ref"])
    top["properties"]["version"]["maximum"] = FORMAT_VERSION
    parts = top.pop("$defs", {}) | {name: top}
    return {f"{problem}.{part}": schema for part, schema in parts.items()}


def _refusals(*statuses: int) -> Json:
    responses = {str(status): _answer(_REFUSALS[status], _ref("Error")) for status in statuses}
    if 503 in statuses:
        seconds = {"required": True, "schema": {"type": "integer"}}
        responses["503"]["headers"] = {"Retry-After": seconds}
    return responses


def _answer(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _body(schema: Json) -> Json:
    return {"required": True, "content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _object(**properties: Json) -> Json:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _map_of(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}
