"""A reference clip as a Base checkpoint hears it."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch

from tritone.models.checkpoint import Checkpoint
from tritone.models.device import serving_weights
from tritone.models.mimi.encoder import MimiEncoder
from tritone.models.qwen3_tts.speaker import SpeakerEncoder
from tritone.models.weights import Weights


class ReferenceEncoder:
    def __init__(self, checkpoint: Checkpoint, weights: Weights, codec_weights: Weights) -> None:
        codec = checkpoint.codec_config
        self.device, self.sample_rate = weights.device, codec["input_sample_rate"]
        self.speaker = SpeakerEncoder(weights, checkpoint.config["speaker_encoder_config"])
        self.mimi = MimiEncoder(
            codec_weights / "encoder", codec["encoder_config"], codec["encoder_valid_num_quantizers"]
        )

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> Self:
        # In fp32 on every device: a voice is encoded once, and rounding would pick other codes.
        folders = checkpoint.folder, checkpoint.codec_folder
        return cls(checkpoint, *(replace(serving_weights(folder), dtype=torch.float32) for folder in folders))

    def vector(self, samples: np.ndarray) -> np.ndarray:
        return self.speaker(torch.from_numpy(samples).to(self.device)).cpu().numpy()

    def codes(self, samples: np.ndarray) -> np.ndarray:
        return self.mimi(torch.from_numpy(samples).to(self.device)).cpu().numpy()
