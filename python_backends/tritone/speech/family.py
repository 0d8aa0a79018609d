"""What a speech family supplies. Each stage loads only its own part."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from tritone.models.checkpoint import Checkpoint, CheckpointError
from tritone.models.prompt import Prompt
from tritone_client.request import SpeechRequest

if TYPE_CHECKING:
    from tritone.models.frame_model import FrameModel
    from tritone.models.streaming.codec import Codec

FAMILIES = {"qwen3_tts": "tritone.speech.qwen3_tts.family"}  # by config.json's model_type


@dataclass(frozen=True)
class Utterance:
    prompt: Prompt
    primer: np.ndarray | None  # [frames, codebooks] that the codec hears before the generated ones
    default_max_frames: int
    warnings: list[str]


class Prompter(Protocol):
    frame_rate: float

    def __call__(self, request: SpeechRequest) -> Utterance:
        """Raises TritoneError for a request that this checkpoint cannot serve."""


class Family(Protocol):
    def load_prompter(self, checkpoint: Checkpoint) -> Prompter: ...

    def load_frame_model(self, checkpoint: Checkpoint) -> "FrameModel": ...

    def load_codec(self, checkpoint: Checkpoint, slots: int) -> "Codec": ...


def family_of(checkpoint: Checkpoint) -> Family:
    model_type = checkpoint.config["model_type"]
    if model_type not in FAMILIES:
        raise CheckpointError(f"{checkpoint.folder} holds a {model_type} model; Tritone serves {', '.join(FAMILIES)}")
    return cast(Family, import_module(FAMILIES[model_type]))
