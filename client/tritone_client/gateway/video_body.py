"""The body of a video request: OpenAI's fields and the ensemble's options, as JSON or as a form."""

from typing import Any, Literal

from fastapi import Request
from pydantic import ConfigDict, Field

from tritone_client.errors import invalid
from tritone_client.schema import Name
from tritone_client.video_description import VideoDescription
from tritone_client.video_request import Prompt, VideoOptions

FORMS = "multipart/form-data", "application/x-www-form-urlencoded"


class VideoBody(VideoOptions):
    model_config = ConfigDict(strict=False)  # a form has only strings

    prompt: Prompt
    negative_prompt: Prompt | None = None
    model: Name | None = None
    size: str | None = Field(None, pattern=r"^[0-9]{1,5}x[0-9]{1,5}$", description="WIDTHxHEIGHT")
    seconds: float | None = Field(None, gt=0, le=1e6, description="Rounded to a length that the model can make.")
    fps: int | None = Field(None, description="Must be the model's.")
    output_format: Literal["mp4", "lossless"] = "mp4"

    def options(self, model: VideoDescription) -> dict[str, Any]:
        options = self.model_dump(include=set(VideoOptions.model_fields), exclude_none=True)
        if self.fps not in (None, model.fps):
            raise invalid("fps", f"this model makes {model.fps} frames a second")
        implied = {}
        if self.size:
            implied["size"] = dict(zip(("width", "height"), map(int, self.size.split("x")), strict=True))
        if self.seconds:
            implied["seconds"] = {"num_frames": frames_for(self.seconds, model)}
        for field, values in implied.items():
            for name, value in values.items():
                if options.setdefault(name, value) != value:
                    raise invalid(field, f"means a {name} of {value}, but {name} is {options[name]}")
        return options


def frames_for(seconds: float, model: VideoDescription) -> int:
    sizes, wanted = model.num_frames, seconds * model.fps
    if abs((frames := sizes.nearest(wanted)[0]) - wanted) > sizes.step / 2:
        raise invalid("seconds", f"this model makes {sizes.least / model.fps:.1f} to {sizes.most / model.fps:.1f}")
    return frames


async def read_body(request: Request) -> VideoBody:
    """OpenAI's SDKs send a form."""
    if (media_type := request.headers.get("content-type", "").partition(";")[0].strip().lower()) in FORMS:
        async with request.form() as form:
            fields = dict(form)
    else:
        fields = await request.json()
    if not isinstance(fields, dict) or media_type not in (*FORMS, "application/json"):
        raise invalid("body", "must be a form, or a JSON object sent with Content-Type: application/json")
    if fields.get("input_reference"):
        raise invalid("input_reference", "is not supported: Tritone makes video from text alone")
    return VideoBody.checked({name: value for name, value in fields.items() if value is not None})
