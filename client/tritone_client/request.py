"""The speech request, defined once for every transport."""

import binascii
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from tritone_client import limits
from tritone_client.control import ControlRequest
from tritone_client.schema import Instructions, Name, Request, Schema, Text, Transcript, is_blank, read_options, tidy

Task = Literal["base", "custom_voice", "voice_design"]
TASKS: dict[str, Task] = {"base": "base", "customvoice": "custom_voice", "voicedesign": "voice_design"}
Granularity = Literal["none", "sentence", "clause"]
INPUTS = {"voice", "speaker", "language", "instructions", "instruct", "ref_audio", "ref_text"}


def task_name(name: Any) -> Any:
    return TASKS.get(re.sub("[-_]", "", name.lower()), name) if isinstance(name, str) else name


Temperature = Annotated[float, Field(ge=0, le=10)]
TopK = Annotated[int, Field(ge=-1, le=2**31)]  # 0 and -1 turn it off
TopP = Annotated[float, Field(gt=0, le=1)]
Item = TypeVar("Item")
Many = Annotated[list[Item], Field(fail_fast=True)]  # an error for each item of a long list takes a second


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
    ref_codes: Many[Many[int]] | None = None
    speaker_embedding: Many[Annotated[float, Field(ge=-1e4, le=1e4)]] | None = None
    speed: float = Field(1, ge=0.25, le=4)
    sample_rate: Literal[8000, 16000, 22050, 24000, 44100, 48000] | None = None
    priority: Literal["interactive", "batch"] = "interactive"
    split_granularity: Granularity | None = None
    timeout_s: float | None = Field(None, gt=0, le=1e6)
    live: bool = False

    @property
    def wants_trace(self) -> bool:
        return self.return_omni_rollout or self.return_logprob

    @property
    def granularity(self) -> Granularity | None:
        """None leaves it to the server. A frame count or a trace describes one generation."""
        return self.split_granularity or ("none" if self.max_new_tokens or self.wants_trace else None)


class SpeechRequest(Request):
    options: Options = Options()
    text: Text = Field("", validate_default=True)
    voice: Name | None = Field(None, validation_alias=AliasChoices("voice", "speaker"))
    language: Name | None = None
    instructions: Instructions | None = Field(None, validation_alias=AliasChoices("instructions", "instruct"))
    ref_text: Transcript | None = None
    ref_audio: bytes | None = Field(None, max_length=limits.MAX_REFERENCE_BYTES)

    @classmethod
    def of(cls, text: str, **fields: Any) -> Self:
        """Inputs and options alike are keywords. None leaves one out."""
        options = {name: value for name, value in fields.items() if value is not None}
        inputs = {name: options.pop(name) for name in INPUTS & options.keys()}
        return cls.checked({"text": text, **inputs, "options": options})

    @field_validator("text")
    @classmethod
    def refuse_blank(cls, text: str, context: ValidationInfo) -> str:
        if context.data.get("options", Options()).live:
            return text  # more will follow, so a space at its end counts
        if is_blank(text):
            raise ValueError("is missing or blank")
        return tidy(text)

    @field_validator("ref_audio")
    @classmethod
    def unwrap_data_uri(cls, audio: bytes | None) -> bytes | None:
        if audio and audio.startswith(b"data:"):
            return binascii.a2b_base64(audio.partition(b",")[2])
        return audio

    @property
    def names_a_voice(self) -> bool:
        return self.voice is not None and self.voice.lower() != "default"


def parse_tensors(tensors: Mapping[str, bytes]) -> SpeechRequest | ControlRequest:
    options = read_options(tensors)
    schema = ControlRequest if isinstance(options, dict) and "action" in options else SpeechRequest
    return schema.checked({**tensors, "options": options})
