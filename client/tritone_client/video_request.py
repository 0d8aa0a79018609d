"""The video request, defined once for every transport."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from tritone_client import limits
from tritone_client.control import AbortAction, DescribeAction
from tritone_client.schema import OptionalText, Request, Schema, is_blank, read_options, tidy

Prompt = Annotated[str, StringConstraints(max_length=limits.MAX_PROMPT_CHARACTERS)]
Side = Annotated[int, Field(ge=1, le=limits.MAX_VIDEO_SIDE)]
GuidanceScale = Annotated[float, Field(ge=1, le=50)]
OutputFormat = Literal["mp4", "lossless", "latents"]


def refuse_blank(text: str) -> str:
    if is_blank(text):
        raise ValueError("is missing or blank")
    return text


class VideoOptions(Schema):
    """An option that is left out takes the checkpoint's default."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    width: Side | None = None
    height: Side | None = None
    num_frames: int | None = Field(None, ge=1, le=limits.MAX_VIDEO_FRAMES)
    num_inference_steps: int | None = Field(None, ge=1, le=limits.MAX_VIDEO_STEPS)
    guidance_scale: GuidanceScale | None = None
    guidance_scale_2: GuidanceScale | None = None  # for the second of two experts
    cfg_gate: float = Field(1.0, ge=0, le=1)
    seed: int | None = Field(None, ge=0, lt=2**63)
    output_format: OutputFormat = "mp4"


class VideoRequest(Request):
    prompt: Annotated[Prompt, AfterValidator(tidy), AfterValidator(refuse_blank)] = Field("", validate_default=True)
    negative_prompt: Annotated[Prompt, OptionalText] | None = None
    options: VideoOptions = VideoOptions()

    @classmethod
    def of(cls, prompt: str, negative_prompt: str | None = None, **options: Any) -> Self:
        """None leaves an option out."""
        given = {name: value for name, value in options.items() if value is not None}
        return cls.checked({"prompt": prompt, "negative_prompt": negative_prompt, "options": given})


class VideoControl(Schema):
    options: AbortAction | DescribeAction = Field(discriminator="action")


def parse_video_tensors(tensors: Mapping[str, bytes]) -> VideoRequest | AbortAction | DescribeAction:
    fields = {**tensors, "options": (options := read_options(tensors))}
    if isinstance(options, dict) and "action" in options:
        return VideoControl.checked(fields).options
    return VideoRequest.checked(fields)
