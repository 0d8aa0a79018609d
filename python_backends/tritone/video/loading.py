"""Strict loading of diffusers' and transformers' models."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tritone.models.checkpoint import CheckpointError
from tritone.models.device import serving_device


class OneDnnLinear(nn.Linear):
    """For a CPU. The usual fp32 product goes to MKL, which is slower on AMD's."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # Inductor accepts this operator only with constant weights
            return super().forward(x)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def load_model(model_class: Any, folder: Path, dtype: torch.dtype, **options: Any) -> tuple[Any, list[str]]:
    """Also returns the names of the tensors that the model has no place for. It may lack none."""
    if not folder.is_dir():
        raise CheckpointError(f"the checkpoint has no {folder}")
    library = sys.modules[model_class.__module__.partition(".")[0]].utils.logging
    library.set_verbosity_error()  # it would warn of what the caller judges
    library.disable_progress_bar()
    model, report = model_class.from_pretrained(
        folder, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
    )
    if missing := report["missing_keys"]:
        raise CheckpointError(f"{folder} lacks the tensor {min(missing)}")
    for layer in model.modules():
        if type(layer) is nn.Linear and serving_device().type == "cpu":
            layer.__class__ = OneDnnLinear
    return model.requires_grad_(False), sorted(report["unexpected_keys"])
