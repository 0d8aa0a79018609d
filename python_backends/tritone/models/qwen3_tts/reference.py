"""A reference clip as a Base checkpoint hears it."""

import numpy as np
import torch

from tritone.models.checkpoint import Checkpoint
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

    def vector(self, samples: np.ndarray) -> np.ndarray:
        return self.speaker(torch.from_numpy(samples).to(self.device)).cpu().numpy()

    def codes(self, samples: np.ndarray) -> np.ndarray:
        return self.mimi(torch.from_numpy(samples).to(self.device)).cpu().numpy()
