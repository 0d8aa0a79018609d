"""Qwen3-TTS as a Family. Imports are local so that preprocessing for preset voices never loads torch."""

from typing import TYPE_CHECKING

from tritone.models.checkpoint import Checkpoint
from tritone.speech.qwen3_tts.prompter import QwenPrompter

if TYPE_CHECKING:
    from tritone.models.frame_model import FrameModel
    from tritone.models.streaming.codec import Codec


def load_prompter(checkpoint: Checkpoint) -> QwenPrompter:
    if checkpoint.config["tts_model_type"] != "base":
        return QwenPrompter(checkpoint, voices=None)
    from tritone.models.qwen3_tts.reference import ReferenceEncoder
    from tritone.speech.qwen3_tts.voices import ClonedVoices

    return QwenPrompter(checkpoint, ClonedVoices(ReferenceEncoder.load(checkpoint)))


def load_frame_model(checkpoint: Checkpoint) -> "FrameModel":
    from tritone.models.device import serving_weights
    from tritone.models.qwen3_tts.talker import Talker

    return Talker(serving_weights(checkpoint.folder), checkpoint.config)


def load_codec(checkpoint: Checkpoint, slots: int) -> "Codec":
    from tritone.models.device import serving_weights
    from tritone.models.mimi import codec as mimi
    from tritone.models.qwen3_tts import codec as qwen

    weights, config = serving_weights(checkpoint.codec_folder), checkpoint.codec_config
    if config["model_type"] == "mimi":
        return mimi.build_codec(weights, config, slots, checkpoint.config["talker_config"]["num_code_groups"])
    return qwen.build_codec(weights, config, slots)
