"""The routes. They never parse a body: that is a worker's job, off the event loop."""

import json
from typing import NoReturn

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from offloom.core.errors import InputError, short_repr, suggestion
from offloom.service.allowed_methods import describe, load_allowed_methods
from offloom.service.http import openapi
from offloom.service.http.access import Access
from offloom.service.http.metrics import CONTENT_TYPE, Metrics
from offloom.service.http.middleware import RequestMiddleware
from offloom.service.http.query import option_value, read_query
from offloom.service.http.request_limits import RequestLimiter
from offloom.service.refusals import RefusalError, unavailable
from offloom.service.settings import Settings
from offloom.service.workers.pool import Pool

_JSON = "application/json"


def build_app(settings: Settings, token: bytes | None, pool: Pool) -> ASGIApp:
    """The ASGI application that answers every route, with `pool` solving the requests."""
    allowed = load_allowed_methods(settings.runs)
    access, limiter = Access(token, settings.host), RequestLimiter(settings, pool)
    listing = json.dumps(describe(allowed), indent=1)
    contract = json.dumps(openapi.document(allowed, settings, token is not None))

    async def plan(request: Request) -> Response:
        query = read_query(request.scope["query_string"])
        method = query.pop("method", "planner")
        options = {name: option_value(name, text) for name, text in query.items()}
        answer = await limiter.answer(request, "plan", method, options)
        response = Response(answer.body, answer.status, media_type=_JSON)
        if answer.status == 200:
            metrics.count_plan(answer.problem, answer.method)
            response.headers[openapi.MISSED_DEADLINES] = str(answer.missed_deadlines)
        return response

    async def check(request: Request) -> Response:
        for name in read_query(request.scope["query_string"]):
            raise InputError(f"{short_repr(name)} is not an option of check; send no query")
        answer = await limiter.answer(request, "check", "", {})
        return Response(answer.body, answer.status, media_type=_JSON)

    async def methods(_: Request) -> Response:
        return Response(listing, media_type=_JSON)

    async def health(_: Request) -> Response:
        if not pool.ready:
            raise unavailable("the server is warming up")
        return Response(b'{"status": "ok"}\n', media_type=_JSON)

    async def measurements(_: Request) -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE)

    async def description(_: Request) -> Response:
        return Response(contract, media_type=_JSON)

    async def no_such_route(request: Request, error: HTTPException) -> NoReturn:
        path = request.scope["path"]
        if error.status_code == 405:
            verb = routes[path][0]
            raise RefusalError(405, f"{path} takes only {verb}; use that", {"Allow": verb})
        raise RefusalError(404, f"path: {short_repr(path)} is unknown; {suggestion(path, routes)}")

    routes = {
        "/v1/plan": ("POST", plan),
        "/v1/check": ("POST", check),
        "/v1/methods": ("GET", methods),
        "/health": ("GET", health),
        "/metrics": ("GET", measurements),
        "/openapi.json": ("GET", description),
    }
    metrics = Metrics(routes, pool, limiter)
    # FastAPI's own pages of docs would load scripts from a CDN.
    app = FastAPI(
        openapi_url=None, redirect_slashes=False, exception_handlers={HTTPException: no_such_route}
    )
    for path, (verb, endpoint) in routes.items():
        app.add_route(path, endpoint, [verb])
    app.add_middleware(RequestMiddleware, access, metrics)

    async def plan_app(scope: Scope, receive: Receive, send: Send) -> None:
        await (await plan(Request(scope, receive)))(scope, receive, send)

    # Plans skip FastAPI's middleware, which would add a tenth to a small plan's time.
    shortcut = RequestMiddleware(plan_app, access, metrics)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        direct = scope["path"] == "/v1/plan" and scope["method"] == "POST"
        await (shortcut if direct else app)(scope, receive, send)

    return route
