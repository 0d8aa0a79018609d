"""How much of the device one model takes. SGLang would otherwise take all that is free."""

from dataclasses import dataclass
from typing import Self

from tritone.models.frame_model import FrameModel
from tritone.settings import StageSettings

MAX_CONTEXT = 16_384  # positions of one stream: ten minutes of audio, and the longest prompt
SGLANG_MARGIN = 8  # positions that SGLang keeps back; it would cut a stream that reaches them without saying so


@dataclass(frozen=True)
class Capacity:
    streams: int
    kv_positions: int
    context_limit: int = MAX_CONTEXT

    @classmethod
    def plan(cls, settings: StageSettings, model: FrameModel) -> Self:
        device_type = model.weights.device.type
        one_full_stream = (model.trained_context or 0) + SGLANG_MARGIN
        kv_positions = settings.kv_positions or max(settings.share_of_kv_positions(device_type), one_full_stream)
        return cls(settings.streams_on(device_type), kv_positions, model.trained_context or MAX_CONTEXT)

    @property
    def context(self) -> int:
        """The positions that one stream may fill."""
        return min(self.kv_positions - SGLANG_MARGIN, self.context_limit)

    @property
    def sglang_context(self) -> int:
        return self.context + SGLANG_MARGIN
