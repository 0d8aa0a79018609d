"""Where the models compute, and how host data gets there."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tritone.models.weights import TensorFiles, TensorSource, Weights


def serving_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def serving_weights(source: TensorSource, eager: bool = False, int8: bool = False) -> Weights:
    device = serving_device()
    if device.type == "cpu":
        return Weights(source, device, torch.float32, int8=int8)
    if int8:
        raise ValueError("--quantize int8 is for CPUs")
    return Weights(source, device, torch.bfloat16, compiler=None if eager else "inductor")


def exact_weights(folder: Path) -> Weights:
    """In fp32 on every device."""
    return Weights(TensorFiles(folder), serving_device(), torch.float32)


def upload(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """Move the arrays in one copy from pinned memory, which the host does not wait for."""
    tensors = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}
    spans, end = {}, 0
    for name, tensor in tensors.items():
        spans[name] = slice(end, end + tensor.nbytes)
        end += -(-tensor.nbytes // 16) * 16  # keeps every dtype aligned

    def unpack(buffer: Tensor) -> dict[str, Tensor]:
        return {name: buffer[spans[name]].view(tensor.dtype).view(tensor.shape) for name, tensor in tensors.items()}

    staging = torch.empty(end, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")
    for name, view in unpack(staging).items():
        view.copy_(tensors[name])
    return unpack(staging.to(device, non_blocking=True))


def download(tensor: Tensor) -> np.ndarray:
    """By way of pinned memory, waiting for this stream alone."""
    on_host = tensor.to("cpu", non_blocking=True)
    if tensor.is_cuda:
        torch.cuda.current_stream().synchronize()
    return on_host.numpy()
