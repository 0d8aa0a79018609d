"""Every failure in OpenAI's error shape."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from tritone_client.errors import TritoneError, in_words, invalid

STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "REQUEST_TIMEOUT": 408,
    "TOO_LARGE": 413,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Failure(BaseModel):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    code: str


class ErrorResponse(BaseModel):
    error: Failure


def error_body(error: TritoneError) -> dict[str, Any]:
    # The ensemble names its own inputs; the caller knows them as fields of the body.
    message = re.sub(r"^text:", "input:", error.detail.removeprefix("options."))
    field = re.match(r"([\w.]+): ", message)
    is_callers = STATUSES.get(error.code, 500) < 500
    return {
        "message": message,
        "type": "invalid_request_error" if is_callers else "server_error",
        "param": field[1] if field and is_callers else None,
        "code": error.code.lower(),
    }


def error_response(error: TritoneError) -> Response:
    status = STATUSES.get(error.code, 500)
    return Response(json.dumps({"error": error_body(error)}), status, HEADERS.get(status), "application/json")


def first_problem(problems: Sequence[Any]) -> TritoneError:
    problem = problems[0]
    field = ".".join(map(str, problem["loc"][1:]))[:100]
    if not field and problem["type"] != "value_error":
        return invalid("body", "must be a JSON object, sent with Content-Type: application/json")
    return invalid(field or "body", in_words(problem))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(TritoneError)
    async def refused(_: Request, error: TritoneError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        return error_response(first_problem(error.errors()))

    @app.exception_handler(HTTPException)
    async def unroutable(_: Request, error: HTTPException) -> Response:
        code = next((code for code, status in STATUSES.items() if status == error.status_code), "INTERNAL")
        response = error_response(TritoneError(code, error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(OSError)
    async def storage_failed(_: Request, error: OSError) -> Response:
        return error_response(TritoneError("INTERNAL", f"the server's storage failed: {error.strerror or error}"))

    @app.exception_handler(Exception)
    async def crashed(_: Request, error: Exception) -> Response:
        return error_response(TritoneError("INTERNAL", f"the gateway failed with {type(error).__name__}; see its log"))
