"""A diffusers transformer, fitted with what it lacks: sparse attention's gates, and a sequence split over ranks."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor, nn

from tritone.models.checkpoint import CheckpointError
from tritone.models.diagnostics import watch_modules
from tritone.video.attention import BACKENDS, ClipAttention
from tritone.video.loading import load_model
from tritone.video.recipe import RELEASE, Sparsity
from tritone.video.runtime import Runtime

GATE = re.compile(r"\w+\.(\d+)\.(?:attn1?\.)?to_gate_compress\.(weight|bias)")


def read_gates(folder: Path) -> dict[int, nn.Linear]:
    """By block."""
    gates: dict[int, nn.Linear] = {}
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            for match in filter(None, map(GATE.fullmatch, file.keys())):
                gate = gates.setdefault(int(match[1]), nn.Linear(1, 1, bias=False))
                setattr(gate, match[2], nn.Parameter(file.get_tensor(match[0]), requires_grad=False))
    return gates


class Transformer:
    """A subclass says where its family keeps the blocks, and how their attention makes queries, keys and values."""

    model_class: Any
    blocks_name: str
    attention_name: str
    rotation_dim: int  # along which the rotary tables list the tokens

    def __init__(self, folder: Path, sparsity: Sparsity | None, runtime: Runtime) -> None:
        self.ranks, settings = runtime.ranks, runtime.settings
        self.model, unplaced = load_model(self.model_class, folder, runtime.dtype)
        if unknown := [name for name in unplaced if not GATE.fullmatch(name)]:
            raise CheckpointError(f"{folder} has the tensor {unknown[0]}, for a layer that Tritone lacks")
        self.blocks = getattr(self.model, self.blocks_name)
        gates = read_gates(folder)
        if gates and not sparsity:
            raise CheckpointError(f"{folder} was trained with sparse attention, but no {RELEASE} says how sparse")
        if (gates or (sparsity and sparsity.required)) and len(gates) != len(self.blocks):
            raise CheckpointError(f"{folder} needs sparse attention, but lacks its to_gate_compress tensors")
        self.choose_backend(settings.video_attention, runtime.device.type)
        self.attention = ClipAttention(runtime, sparsity if gates else None)
        for index, block in enumerate(self.blocks):
            layer = getattr(block, self.attention_name)
            layer.to_gate_compress = gates[index].to(runtime.dtype) if gates else None
            layer.processor = self.attend
            self.fit(block)
        if self.ranks.count > 1:
            self.split_sequence()
        watch_modules(folder.name, self.model)
        runtime.place(self.model, "block_level")
        if settings.video_compile and not settings.eager:
            for block in self.blocks:  # they are alike, so one compilation serves them all
                block.compile(dynamic=True)

    def choose_backend(self, name: str, device_type: str) -> None:
        if name == "sdpa":
            return
        try:
            self.model.set_attention_backend(BACKENDS[name].value)
        except RuntimeError as error:
            raise CheckpointError(f"--video-attention {name}: {error}") from error
        if device_type != "cuda":
            raise CheckpointError(f"--video-attention {name} needs a CUDA GPU")

    def split_sequence(self) -> None:
        """From the first block to the last, each rank holds its share of the tokens."""
        share: Callable[[Tensor, int], Tensor] = self.ranks.share
        self.model.rope.register_forward_hook(lambda _, __, tables: tuple(share(x, self.rotation_dim) for x in tables))
        self.blocks[0].register_forward_pre_hook(lambda _, inputs: (share(inputs[0], 1), *inputs[1:]))
        self.blocks[-1].register_forward_hook(lambda _, __, x: self.ranks.gather(x, 1, self.attention.shares))

    def attend(self, layer: Any, hidden: Tensor, *arguments: Any) -> Tensor:
        """In place of diffusers' attention processor."""
        inputs = self.project(layer, hidden, *arguments)
        if layer.to_gate_compress:
            inputs.append(layer.to_gate_compress(hidden).view_as(inputs[0]))
        return layer.to_out[0](self.attention(*inputs).flatten(2))

    def fit(self, block: Any) -> None:
        """The family's own changes to a block."""
        raise NotImplementedError

    def project(self, layer: Any, hidden: Tensor, *arguments: Any) -> list[Tensor]:
        """Query, key and value, each [1, tokens, heads, width]."""
        raise NotImplementedError
