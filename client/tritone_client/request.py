"""The speech request, defined once for every transport."""

import binascii
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic_core import from_json

from tritone_client import limits
from tritone_client.errors import invalid

Task = Literal["base", "custom_voice", "voice_design"]
TASKS: dict[str, Task] = {"base": "base", "customvoice": "custom_voice", "voicedesign": "voice_design"}


def tidy(text: str) -> str:
    """Text reads the same whichever editor saved it."""
    return text.replace("\ufeff", "").replace("\r\n", "\n").strip()


def task_name(name: Any) -> Any:
    return TASKS.get(re.sub("[-_]", "", name.lower()), name) if isinstance(name, str) else name


# Callers often send an empty string for a field that they do not use.
OptionalText = AfterValidator(lambda text: tidy(text) or None)
Name = Annotated[str, StringConstraints(max_length=limits.MAX_NAME_CHARACTERS), OptionalText]
Instructions = Annotated[str, StringConstraints(max_length=limits.MAX_INSTRUCTION_CHARACTERS), OptionalText]
Transcript = Annotated[str, StringConstraints(max_length=limits.MAX_TRANSCRIPT_CHARACTERS), OptionalText]
Temperature = Annotated[float, Field(ge=0, le=10)]
TopK = Annotated[int, Field(ge=-1, le=2**31)]  # 0 and -1 turn it off
TopP = Annotated[float, Field(gt=0, le=1)]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def checked(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            problem = "is not a known field" if first["type"] == "extra_forbidden" else first["msg"]
            raise invalid(".".join(map(str, first["loc"]))[:100], problem.removeprefix("Value error, ")) from None


class Options(Schema):
    """An option that is left out takes the checkpoint's default."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    seed: int | None = Field(None, ge=0, lt=2**63)
    do_sample: bool | None = None
    temperature: Temperature | None = None
    top_k: TopK | None = None
    top_p: TopP | None = None
    repetition_penalty: float | None = Field(None, ge=0.1, le=10)
    subtalker_dosample: bool | None = None
    subtalker_temperature: Temperature | None = None
    subtalker_top_k: TopK | None = None
    subtalker_top_p: TopP | None = None
    max_new_tokens: int | None = Field(None, ge=1, le=2**31)
    task_type: Annotated[Task, BeforeValidator(task_name)] | None = None
    x_vector_only_mode: bool | None = None
    non_streaming_mode: bool | None = None
    initial_codec_chunk_frames: int = Field(1, ge=1, le=limits.MAX_CHUNK_FRAMES)
    trim_silence: bool = True
    return_codes: bool = False
    return_logprob: bool = False
    return_omni_rollout: bool = False
    ref_codes: list[list[int]] | None = None


class SpeechRequest(Schema):
    text: Annotated[str, StringConstraints(max_length=limits.MAX_TEXT_CHARACTERS), AfterValidator(tidy)]
    voice: Name | None = Field(None, validation_alias=AliasChoices("voice", "speaker"))
    language: Name | None = None
    instructions: Instructions | None = Field(None, validation_alias=AliasChoices("instructions", "instruct"))
    ref_text: Transcript | None = None
    ref_audio: bytes | None = Field(None, max_length=limits.MAX_REFERENCE_BYTES)
    options: Options = Options()

    @field_validator("text")
    @classmethod
    def refuse_blank(cls, text: str) -> str:
        if not any(character.isprintable() and not character.isspace() for character in text):
            raise ValueError("is blank")
        return text

    @field_validator("ref_audio")
    @classmethod
    def unwrap_data_uri(cls, audio: bytes | None) -> bytes | None:
        if audio and audio.startswith(b"data:"):
            return binascii.a2b_base64(audio.partition(b",")[2])
        return audio

    @property
    def names_a_voice(self) -> bool:
        return self.voice is not None and self.voice.lower() != "default"

    def tensors(self) -> dict[str, bytes]:
        """The ensemble's inputs."""
        fields = self.model_dump(exclude_none=True) | {"options": self.options.model_dump_json(exclude_defaults=True)}
        return {name: value.encode() if isinstance(value, str) else value for name, value in fields.items()}


class AbortAction(Schema):
    action: Literal["abort"] = "abort"
    id: str = Field(max_length=limits.MAX_NAME_CHARACTERS)


class LoadWeightsAction(Schema):
    action: Literal["load_weights"] = "load_weights"
    path: str = Field(min_length=1, max_length=4096)
    weight_version: str | None = Field(None, min_length=1, max_length=limits.MAX_NAME_CHARACTERS)


class ControlRequest(Schema):
    """Acts on a running stream or model, through the ensemble that serves it."""

    options: AbortAction | LoadWeightsAction = Field(discriminator="action")

    def tensors(self) -> dict[str, bytes]:
        return {"options": self.options.model_dump_json().encode()}


def parse_tensors(tensors: Mapping[str, bytes]) -> SpeechRequest | ControlRequest:
    encoded = tensors.get("options") or b"{}"
    if len(encoded) > limits.MAX_OPTIONS_BYTES:
        raise invalid("options", f"is larger than {limits.MAX_OPTIONS_BYTES} bytes")
    try:
        options = from_json(encoded)
    except ValueError as error:
        raise invalid("options", f"is not JSON: {error}") from None
    schema = ControlRequest if isinstance(options, dict) and "action" in options else SpeechRequest
    return schema.checked({**tensors, "options": options})
