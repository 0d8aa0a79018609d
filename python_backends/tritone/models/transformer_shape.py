"""The sizes of a transformer, and the tensors of a Qwen3 one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from tritone.models.weights import Weights


@dataclass(frozen=True)
class TransformerShape:
    layers: int
    width: int
    ffn_width: int
    heads: int
    kv_heads: int
    head_dim: int
    rope_theta: float
    norm_eps: float

    @classmethod
    def from_config(cls, config: Mapping[str, Any], eps_key: str = "rms_norm_eps") -> Self:
        return cls(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            ffn_width=config["intermediate_size"],
            heads=config["num_attention_heads"],
            kv_heads=config["num_key_value_heads"],
            head_dim=config["head_dim"],
            rope_theta=(config.get("rope_parameters") or config)["rope_theta"],
            norm_eps=config[eps_key],
        )

    def read_qkv(self, layer: Weights) -> Tensor:
        heads = {"q": self.heads, "k": self.kv_heads, "v": self.kv_heads}
        return torch.cat(
            [layer.stored(f"self_attn.{name}_proj.weight", n * self.head_dim, self.width) for name, n in heads.items()]
        )

    def read_gate_up(self, layer: Weights) -> Tensor:
        return torch.cat(
            [layer.stored(f"mlp.{name}_proj.weight", self.ffn_width, self.width) for name in ("gate", "up")]
        )

    def read_qwen3_layer(self, layer: Weights) -> dict[str, Tensor]:
        """One layer's weights by module, fused and named as in SGLang's Qwen3."""
        shapes = {
            "input_layernorm": [self.width],
            "self_attn.q_norm": [self.head_dim],
            "self_attn.k_norm": [self.head_dim],
            "self_attn.o_proj": [self.width, self.heads * self.head_dim],
            "post_attention_layernorm": [self.width],
            "mlp.down_proj": [self.width, self.ffn_width],
        }
        tensors = {module: layer.stored(f"{module}.weight", *shape) for module, shape in shapes.items()}
        return tensors | {"self_attn.qkv_proj": self.read_qkv(layer), "mlp.gate_up_proj": self.read_gate_up(layer)}

    def read_qwen3(self, weights: Weights) -> Iterator[tuple[str, Tensor]]:
        for index in range(self.layers):
            for module, tensor in self.read_qwen3_layer(weights / "layers" / index).items():
                yield f"layers.{index}.{module}", tensor
        yield "norm", weights.stored("norm.weight", self.width)
