"""What every request is made of: text fields, and validation whose errors name the field."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic_core import from_json

from tritone_client import limits
from tritone_client.errors import in_words, invalid


def is_blank(text: str) -> bool:
    return not any(character.isprintable() and not character.isspace() for character in text)


def tidy(text: str) -> str:
    """Text reads the same whichever editor saved it."""
    return text.replace("\ufeff", "").replace("\r\n", "\n").strip()


# Callers often send an empty string for a field that they do not use.
OptionalText = AfterValidator(lambda text: tidy(text) or None)
Text = Annotated[str, StringConstraints(max_length=limits.MAX_TEXT_CHARACTERS)]
Name = Annotated[str, StringConstraints(max_length=limits.MAX_NAME_CHARACTERS), OptionalText]
Instructions = Annotated[str, StringConstraints(max_length=limits.MAX_INSTRUCTION_CHARACTERS), OptionalText]
Transcript = Annotated[str, StringConstraints(max_length=limits.MAX_TRANSCRIPT_CHARACTERS), OptionalText]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def checked(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            raise invalid(".".join(map(str, first["loc"]))[:100], in_words(first)) from None


class Request(Schema):
    """Each field is an input of an ensemble."""

    options: Schema

    def tensors(self) -> dict[str, bytes]:
        fields = self.model_dump(exclude_none=True) | {"options": self.options.model_dump_json(exclude_defaults=True)}
        return {name: value.encode() if isinstance(value, str) else value for name, value in fields.items()}


def read_options(tensors: Mapping[str, bytes]) -> Any:
    encoded = tensors.get("options") or b"{}"
    if len(encoded) > limits.MAX_OPTIONS_BYTES:
        raise invalid("options", f"is larger than {limits.MAX_OPTIONS_BYTES} bytes")
    try:
        return from_json(encoded)
    except ValueError as error:
        raise invalid("options", f"is not JSON: {error}") from None
