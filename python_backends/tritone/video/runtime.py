"""Where and how one process runs its part of a model."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tritone.models.device import serving_device
from tritone.settings import EngineSettings
from tritone.video.ranks import Ranks


@dataclass(frozen=True)
class Runtime:
    settings: EngineSettings
    ranks: Ranks

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.ranks.index) if serving_device().type == "cuda" else torch.device("cpu")

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.device.type == "cuda" else torch.float32

    def upload(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def noise(self, generator: torch.Generator, *shape: int) -> Tensor:
        """Drawn on the host, so that a seed means the same on every device and rank."""
        return torch.randn(shape, generator=generator).to(self.device)

    def place(self, model: nn.Module, offload_type: str) -> None:
        if not self.settings.video_offload:
            model.to(self.device)
            return
        from diffusers.hooks import apply_group_offloading  # a text encoder has no other use for diffusers

        prefetch = self.device.type == "cuda"
        apply_group_offloading(
            model, self.device, offload_type=offload_type, num_blocks_per_group=1, use_stream=prefetch
        )
