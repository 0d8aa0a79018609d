"""Random weights in which every tensor matters, and audio comes out neither silent nor clipped."""

import math
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from tritone.models.weights import Weights


class Wishlist:
    """A tensor source that only notes what a model asks for."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.unread: set[str] = set()
        self.weights = Weights(self, torch.device("meta"), torch.float32)

    def read(self, name: str, shape: tuple[int, ...]) -> Tensor:
        self.shapes[name] = shape
        return torch.empty(shape, device="meta")

    def grant(self, file: Path, dtype: torch.dtype) -> None:
        tensors = {name: random_tensor(name, shape).to(dtype) for name, shape in self.shapes.items()}
        save_file(tensors, file, {"format": "pt"})


def higgs_moments(name: str, shape: tuple[int, ...]) -> tuple[float, float] | None:
    if name == "body.norm.weight":
        return 0.0, 1.0  # or the tied head would always pick the codes that it has just embedded
    if name.endswith("0.embedding.weight"):
        return 0.0, 3 / math.sqrt(shape[1])
    if name.endswith(("alpha", "original0")):
        return 1.0, 0.2
    if name.endswith("codebook.embed"):
        return 0.0, 0.35
    if name.endswith("conv_t1.weight"):
        return 0.0, 0.7 / math.sqrt(2 * shape[0])
    if "res_unit" in name and name.endswith("conv2.weight"):
        return 0.0, 0.3 / math.sqrt(shape[1])
    return None


def mean_and_spread(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    if name.startswith(("tied.", "body.")) and (moments := higgs_moments(name, shape)):
        return moments
    by_ending = {
        ("initialized",): (1.0, 0.0),
        ("cluster_usage",): (1.0, 0.2),
        ("embed_sum", "alpha", "beta"): (0.0, 0.3),
        ("embedding_sum", "text_embedding.weight"): (0.0, 1.0),
        ("scale", "gamma"): (0.5, 0.1),
        ("bias",): (0.0, 0.05),
    }
    for endings, moments in by_ending.items():
        if name.endswith(endings):
            return moments
    if len(shape) == 1:
        return 1.0, 0.2
    if "codec_embedding" in name:
        return 0.0, 0.25
    if name.startswith("decoder.") and name.endswith(("block.1.conv.weight", ".0.conv.weight")) and shape[2] != 7:
        return 0.0, 0.7 / math.sqrt(2 * shape[0])  # transposed: inputs come first, and two taps reach an output
    # Heads are sharp so that greedy choices are clear. The last convolution has one output and sets the volume.
    gain = 3.0 if "head" in name else 0.1 if shape[0] == 1 else 0.3 if ".conv2.conv" in name else 1.0
    gain *= 1.4 if name.startswith("encoder.encoder.") else 1.0
    return 0.0, gain / math.sqrt(math.prod(shape[1:]))


def random_tensor(name: str, shape: tuple[int, ...]) -> Tensor:
    """Uniform values from numpy's raw bits, which are the same in every release and on every machine."""
    mean, spread = mean_and_spread(name, shape)
    count = math.prod(shape)
    bits = np.random.PCG64(zlib.crc32(name.encode())).random_raw(-(-count // 4)).view(np.int16)[:count]
    values = bits.astype(np.float32) * np.float32(spread * math.sqrt(3) / 2**15) + np.float32(mean)
    return torch.from_numpy(values).view(shape)
