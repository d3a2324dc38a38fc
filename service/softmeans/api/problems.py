"""The one place where errors become answers, and how routes declare them."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from softmeans.api.declarations import OpenApi
from softmeans.errors import OverloadedError, SoftmeansError, UnauthorizedError
from softmeans.jobs.failures import cause_of
from softmeans.jobs.memory import out_of_memory, without_frames
from softmeans.schemas.problem import MEDIA_TYPE, Problem
from softmeans.schemas.validation import invalid_fields

_MEANINGS = {
    400: "The upload is malformed.",
    401: "The server has API keys, and none of them was sent.",
    403: "The request came through a proxy or from another site's page, or names an unknown host.",
    404: "No such job or dataset exists for this key.",
    408: "The body stopped arriving.",
    409: "The job has not succeeded.",
    413: "The input is over a limit.",
    415: "The body is of the wrong kind for this route.",
    422: "The input is invalid. `detail` names the option, or the row and column.",
    503: "The server cannot take the request now. Send it again after `Retry-After` seconds.",
    507: "The disk is full.",
}


class BadRequestError(SoftmeansError):
    status = HTTPStatus.BAD_REQUEST


class StalledError(SoftmeansError):
    status = HTTPStatus.REQUEST_TIMEOUT


class UnsupportedMediaError(SoftmeansError):
    status = HTTPStatus.UNSUPPORTED_MEDIA_TYPE


def problems(*statuses: int) -> dict[int | str, OpenApi]:
    """Error responses for a route's declaration."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem_response(
    request: Request, error: SoftmeansError, headers: Mapping[str, str] | None = None
) -> Response:
    request.state.logged["code"] = error.code
    if cause := cause_of(error):
        request.state.logged["cause"] = cause
    body = Problem.from_error(error).model_dump_json(exclude_none=True)
    response = Response(body, error.status, headers, MEDIA_TYPE)
    if isinstance(error, OverloadedError):
        response.headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, UnauthorizedError):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _our_error(request: Request, error: SoftmeansError) -> Response:
    return problem_response(request, without_frames(error))


async def _out_of_memory(request: Request, error: MemoryError) -> Response:
    without_frames(error)
    return problem_response(request, out_of_memory())


async def _invalid_parameter(request: Request, error: RequestValidationError) -> Response:
    # A location starts with where the parameter was sent, then has its name.
    complaints = [{**each, "loc": each["loc"][1:2]} for each in error.errors()]
    return problem_response(request, invalid_fields(complaints))


async def _routing_error(request: Request, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    ours = SoftmeansError(
        status.name.lower(), "No route has this method and path. /docs lists the routes."
    )
    ours.status = status
    if status != HTTPStatus.METHOD_NOT_ALLOWED:
        return problem_response(request, ours)
    # The router names only the methods of the first route that has the path.
    routes = [each for each in request.app.routes if isinstance(each, APIRoute)]
    path = getattr(request.scope.get("route"), "path", None)
    methods = {method for each in routes if each.path == path for method in each.methods or ()}
    return problem_response(request, ours, {"Allow": ", ".join(sorted(methods)) or "GET"})


HANDLERS: dict[Any, Any] = {
    SoftmeansError: _our_error,
    MemoryError: _out_of_memory,
    RequestValidationError: _invalid_parameter,
    HTTPException: _routing_error,
}
