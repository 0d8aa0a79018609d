"""Requests that make no speech or video, but act on a stream or a model."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from tritone_client import limits
from tritone_client.schema import Schema, Text


class AbortAction(Schema):
    action: Literal["abort"] = "abort"
    id: str = Field(max_length=limits.MAX_NAME_CHARACTERS)


class TextAction(Schema):
    """Adds the request's text to a live stream. After a close, no more will come."""

    action: Literal["append", "close"]
    id: str = Field(max_length=limits.MAX_NAME_CHARACTERS)


class DescribeAction(Schema):
    action: Literal["describe"] = "describe"


class LoadWeightsAction(Schema):
    action: Literal["load_weights"] = "load_weights"
    path: str = Field(min_length=1, max_length=4096)
    weight_version: str | None = Field(None, min_length=1, max_length=limits.MAX_NAME_CHARACTERS)


class ControlRequest(Schema):
    """Acts on a running stream or model, through the ensemble that serves it."""

    options: AbortAction | TextAction | DescribeAction | LoadWeightsAction = Field(discriminator="action")
    text: Text = ""

    @field_validator("text")
    @classmethod
    def refuse_stray_text(cls, text: str, context: ValidationInfo) -> str:
        if text and not isinstance(context.data.get("options"), TextAction):
            raise ValueError("goes only with the actions append and close")
        return text

    def tensors(self) -> dict[str, bytes]:
        text = {"text": self.text.encode()} if self.text else {}
        return {"options": self.options.model_dump_json().encode()} | text
