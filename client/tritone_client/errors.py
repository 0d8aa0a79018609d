"""Triton passes errors on as bare strings, so the message begins with its code."""

import re
from collections.abc import Mapping
from typing import Any, Self

CODES = "INVALID_ARGUMENT|PERMISSION_DENIED|UNAVAILABLE|DEADLINE_EXCEEDED|INTERNAL"


class TritoneError(Exception):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code, self.detail = code, detail

    @classmethod
    def from_triton(cls, message: str) -> Self:
        """Triton puts the ensemble's name in front of a stage's message."""
        if match := re.search(f"({CODES}): (.*)", message, re.DOTALL):
            return cls(match[1], match[2])
        if re.search(
            "Server not ready|Server is stopping|no available versions|not at ready state|not healthy", message
        ):
            return cls("UNAVAILABLE", message)
        if "unknown model" in message:
            return cls("NOT_FOUND", f"{message}. To name another, write the address as HOST:GRPC_PORT/NAME")
        return cls("UNKNOWN", message)


def invalid(field: str, problem: str) -> TritoneError:
    return TritoneError("INVALID_ARGUMENT", f"{field}: {problem}")


def in_words(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors, to follow the field's name."""
    unknown = problem["type"] == "extra_forbidden"
    return "is not a known field" if unknown else problem["msg"].removeprefix("Value error, ")
