"""transformers' Higgs tokenizer, which turns a reference clip into codes."""

import numpy as np
import torch
from transformers import HiggsAudioV2TokenizerConfig, HiggsAudioV2TokenizerModel

from tritone.models.higgs import codec_shape as shape
from tritone.models.transformers_model import load_without
from tritone.models.weights import Weights


def codec_model() -> HiggsAudioV2TokenizerModel:
    """Untrained. What is not given here is transformers' default."""
    strides = {"downsampling_ratios": shape.STRIDES, "upsampling_ratios": shape.STRIDES}
    # At 25 frames a second and 10 bits a code, 2 kbit/s is 8 codebooks.
    config = HiggsAudioV2TokenizerConfig(target_bandwidths=[2], acoustic_model_config=strides, semantic_model_config={})
    return HiggsAudioV2TokenizerModel(config)


class HiggsEncoder:
    def __init__(self, weights: Weights) -> None:
        self.device = weights.device
        self.model = load_without(codec_model, ["acoustic_decoder", "decoder_semantic", "fc1"], weights / shape.PREFIX)

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """[samples] to [frames, codebooks]."""
        audio = torch.from_numpy(samples).to(self.device)
        return self.model.encode(audio[None, None]).audio_codes[0].T.cpu().numpy()
