"""Strict weight loading. A layer asks for each tensor by name and shape as it is built."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, cast

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from tritone.models.checkpoint import CheckpointError

Function = TypeVar("Function", bound=Callable[..., Any])


class TensorSource(Protocol):
    unread: set[str]

    def read(self, name: str, shape: tuple[int, ...]) -> Tensor: ...


def open_tensors(path: Path) -> safe_open:
    try:
        return safe_open(path, "pt")
    except (OSError, SafetensorError) as error:
        raise CheckpointError(f"cannot read {path}: {error}") from error


class TensorFiles:
    """The safetensors files of one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: dict[str, Path] = {}
        for path in sorted(folder.glob("*.safetensors")):
            self.paths |= dict.fromkeys(open_tensors(path).keys(), path)
        if not self.paths:
            raise CheckpointError(f"{folder} has no .safetensors file")
        self.unread = set(self.paths)

    def read(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if name not in self.paths:
            raise CheckpointError(f"tensor {name} is missing from {self.folder}")
        # One mapping per tensor: pages that were only read to be converted leave memory with their tensor.
        tensor = open_tensors(self.paths[name]).get_tensor(name)
        if tensor.shape != shape:
            raise CheckpointError(f"tensor {name} has shape {list(tensor.shape)}; the config implies {list(shape)}")
        self.unread.discard(name)
        return tensor


class TensorCopies(TensorFiles):
    """For files that a trainer writes: each tensor is checked, and no longer depends on its file."""

    def read(self, name: str, shape: tuple[int, ...]) -> Tensor:
        tensor = super().read(name, shape).clone()
        if not tensor.is_floating_point() or not tensor.isfinite().all():
            raise CheckpointError(f"tensor {name} is not all finite floating-point values")
        return tensor


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix, and where they are to compute."""

    source: TensorSource
    device: torch.device
    dtype: torch.dtype
    prefix: str = ""
    compiler: str | None = None  # a torch.compile backend
    cpu_kernels: bool = False  # decode with numba's
    int8: bool = False

    def __truediv__(self, name: str | int) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def stored(self, name: str, *shape: int) -> Tensor:
        """The tensor as it is in the file."""
        return self.source.read(self.prefix + name, shape)

    def take(self, name: str, *shape: int) -> Tensor:
        return self.place(self.stored(name, *shape))

    def sparse_table(self, name: str, *shape: int) -> Tensor:
        """A large table of which few rows are used. On a CPU it stays as stored, and only those rows are read."""
        table = self.stored(name, *shape)
        return table if self.device.type == "cpu" else self.place(table)

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype, copy=True, memory_format=torch.contiguous_format)

    def compiled(self, function: Function) -> Function:
        """For a small region that runs many times a step. All layers of one shape share its compiled code."""
        if self.compiler is None:
            return function
        # A model needs up to ten variants, and past the limit fullgraph raises. The setting is the calling thread's.
        with_room = torch._dynamo.config.patch(recompile_limit=32)
        return cast(Function, with_room(torch.compile(function, backend=self.compiler, fullgraph=True)))

    def refuse_unread(self) -> None:
        """A tensor that no layer asked for means that the config describes another model."""
        if unread := sorted(name for name in self.source.unread if name.startswith(self.prefix)):
            raise CheckpointError(f"tensor {unread[0]} has no place in the model that the config describes")
