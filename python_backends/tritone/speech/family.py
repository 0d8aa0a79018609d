"""What a speech family supplies. Each stage loads only its own part."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from tritone.models.checkpoint import Checkpoint, CheckpointError
from tritone.models.prompt import Prompt
from tritone_client.request import SpeechRequest

if TYPE_CHECKING:
    from tritone.models.frame_model import FrameModel
    from tritone.models.streaming.codec import Codec
    from tritone.models.weights import Weights

# By config.json's model_type.
FAMILIES = {"qwen3_tts": "tritone.speech.qwen3_tts.family", "higgs_multimodal_qwen3": "tritone.speech.higgs.family"}
IGNORED_INSTRUCTIONS = "instructions were ignored: this checkpoint was not trained on them"


@dataclass(frozen=True)
class Utterance:
    prompt: Prompt
    warnings: list[str]
    primer: np.ndarray | None = None  # [frames, codebooks] that the codec hears before the generated ones
    lookahead: int = 0  # frames that the codec needs beyond those it turns into audio
    default_max_frames: int | None = None


class Prompter(Protocol):
    frame_rate: float

    def __call__(self, request: SpeechRequest) -> Utterance:
        """Raises TritoneError for a request that this checkpoint cannot serve."""


class Family(Protocol):
    NOTICE: str | None  # what an operator must be told at start-up

    def load_prompter(self, checkpoint: Checkpoint) -> Prompter: ...

    def build_frame_model(self, weights: "Weights", config: Mapping[str, Any]) -> "FrameModel": ...

    def load_codec(self, checkpoint: Checkpoint, slots: int) -> "Codec": ...


def family_of(checkpoint: Checkpoint) -> Family:
    model_type = checkpoint.config["model_type"]
    if model_type not in FAMILIES:
        raise CheckpointError(f"{checkpoint.folder} holds a {model_type} model; Tritone serves {', '.join(FAMILIES)}")
    return cast(Family, import_module(FAMILIES[model_type]))
