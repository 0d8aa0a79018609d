"""transformers' Mimi encoder, which Qwen3-TTS uses to turn a reference clip into codes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from transformers import MimiConfig, MimiModel

from tritone.models.transformers_model import load_without
from tritone.models.weights import Weights


class MimiEncoder:
    def __init__(self, weights: Weights, config: Mapping[str, Any], codebooks: int) -> None:
        self.codebooks = codebooks
        # qwen-tts pins a transformers release that does not apply Mimi's window, so its references see all their past.
        settings = {**config, "sliding_window": config["max_position_embeddings"]}
        decoder = "upsample", "decoder_transformer", "decoder"
        self.model = load_without(lambda: MimiModel(MimiConfig(**settings)), decoder, weights)
        weights.refuse_unread()

    @torch.inference_mode()
    def __call__(self, samples: Tensor) -> Tensor:
        """[samples] to [frames, codebooks]."""
        return self.model.encode(samples[None, None], num_quantizers=self.codebooks).audio_codes[0].T
