"""transformers' Mimi encoder, which Qwen3-TTS uses to turn a reference clip into codes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from transformers import MimiConfig, MimiModel
from transformers.initialization import no_init_weights

from tritone.models.weights import Weights


class MimiEncoder:
    def __init__(self, weights: Weights, config: Mapping[str, Any], codebooks: int) -> None:
        self.codebooks = codebooks
        # qwen-tts pins a transformers release that does not apply Mimi's window, so its references see all their past.
        settings = {**config, "sliding_window": config["max_position_embeddings"]}
        with no_init_weights():
            self.model = MimiModel(MimiConfig(**settings)).eval()
        self.model.upsample = self.model.decoder_transformer = self.model.decoder = None
        tensors = {name: weights.take(name, *tensor.shape) for name, tensor in self.model.state_dict().items()}
        weights.refuse_unread()
        self.model.load_state_dict(tensors, assign=True)
        self.model.to(weights.device)

    @torch.inference_mode()
    def __call__(self, samples: Tensor) -> Tensor:
        """[samples] to [frames, codebooks]."""
        return self.model.encode(samples[None, None], num_quantizers=self.codebooks).audio_codes[0].T
