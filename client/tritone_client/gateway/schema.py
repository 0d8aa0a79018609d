"""The body of a speech request: OpenAI's fields, the ensemble's options, and the peers' spellings of both."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from tritone_client import limits
from tritone_client.encoding import FormatName
from tritone_client.request import Options
from tritone_client.schema import Instructions, Name, Transcript

SPELLINGS = {"speaker": "voice", "instruct": "instructions", "suppress_bootstrap_silence": "trim_silence"}
REFERENCE_SPELLINGS = {
    **dict.fromkeys(("audio_path", "ref_audio", "audio", "data"), "ref_audio"),
    "text": "ref_text",
    "vq_codes": "ref_codes",
    "speaker_embedding": "speaker_embedding",
}
Lowered = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)


def only(values: Any, field: str) -> Any:
    if not isinstance(values, list) or len(values) != 1:
        raise ValueError(f"{field} must be a list of one: a request has one reference")
    return values[0]


def given(fields: Any, field: str) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise ValueError(f"{field} must be an object")
    if len(fields) > limits.MAX_FIELDS:
        raise ValueError(f"{field} has more than {limits.MAX_FIELDS} fields")
    return {name: value for name, value in fields.items() if value is not None}


def respelled(body: dict[str, Any]) -> dict[str, Any]:
    fields = given(body, "it")
    pairs = list(given(fields.pop("extra_params", {}), "extra_params").items())
    if references := fields.pop("references", None):
        reference = given(only(references, "references"), "a reference")
        media_type = reference.pop("media_type", "")
        if "data" in reference:
            reference["data"] = f"data:{media_type};base64,{reference['data']}"
        pairs += [(REFERENCE_SPELLINGS.get(name, f"references.{name}"), value) for name, value in reference.items()]
    if isinstance(fields.get("ref_audio"), list):
        fields["ref_audio"] = only(fields["ref_audio"], "ref_audio")
    if isinstance(fields.get("voice"), dict):
        fields["voice"] = fields["voice"].get("id", fields["voice"])
    if fields.get("initial_codec_chunk_frames") == 0:  # the peers' way to ask for no small first chunk
        fields["initial_codec_chunk_frames"] = limits.MAX_CHUNK_FRAMES
    fields.pop("stream_codec_output", None)  # how sglang-omni's stages hand over; it does not change the audio

    merged: dict[str, Any] = {}
    for spelling, value in [*fields.items(), *pairs]:
        if merged.setdefault(name := SPELLINGS.get(spelling, spelling), value) is not value and merged[name] != value:
            raise ValueError(f"{name[:100]} is given twice, with different values")
    return merged


class Delivery(Options):
    """Everything but the text. Also taken: speaker, instruct, references, extra_params, suppress_bootstrap_silence."""

    model: Name | None = Field(None, description="An ensemble, its checkpoint's name, an alias or an OpenAI model.")
    voice: Name | None = Field(None, description="A preset, a stored voice, an alias or an OpenAI voice.")
    language: Name | None = None
    instructions: Instructions | None = None
    ref_audio: str | None = Field(None, description="A clip to clone: a data: URI, or an allowed URL or path.")
    ref_text: Transcript | None = None
    response_format: Annotated[FormatName, Lowered] | None = None
    word_timestamps: Literal[False] = Field(False, description="Not supported.")
    live: SkipJsonSchema[Literal[False]] = False  # the route decides

    @property
    def extra_output(self) -> str | None:
        """An option whose answer is no audio, and is held until the speech ends."""
        options = "return_codes", "return_logprob", "return_omni_rollout"
        return next((option for option in options if getattr(self, option)), None)

    @model_validator(mode="before")
    @classmethod
    def respell(cls, body: Any) -> Any:
        return respelled(body) if isinstance(body, dict) else body


class SpeechBody(Delivery):
    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "Good morning.", "response_format": "mp3"}]})

    input: str = Field(max_length=limits.MAX_BOOK_CHARACTERS)
    stream: bool | None = Field(None, description="false: a finished file, with finish reason and usage in headers.")
    stream_format: Literal["audio", "sse"] | None = None
