"""A causal transformer that attends over a sliding window."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from tritone.models.linear import Linear, read_linear
from tritone.models.rope import rope_frequencies, rope_rotation, rotate
from tritone.models.streaming.state import Arena, History
from tritone.models.transformer_shape import TransformerShape
from tritone.models.weights import Weights

Pointwise = Callable[[Tensor], Tensor]
ReadPart = Callable[[Weights, TransformerShape], Pointwise]


class WindowLayer:
    def __init__(
        self, weights: Weights, arena: Arena, shape: TransformerShape, window: int, norm: ReadPart, ffn: ReadPart
    ) -> None:
        self.shape = shape
        self.attention_norm = norm(weights / "input_layernorm", shape)
        self.qkv = Linear(weights, shape.read_qkv(weights))
        self.history = History(weights, arena, window - 1, 2 * shape.kv_heads, shape.head_dim)
        self.out = read_linear(weights / "self_attn.o_proj", shape.heads * shape.head_dim, shape.width)
        self.attention_scale = weights.take("self_attn_layer_scale.scale", shape.width)
        self.ffn_norm = norm(weights / "post_attention_layernorm", shape)
        self.ffn = ffn(weights, shape)
        self.ffn_scale = weights.take("mlp_layer_scale.scale", shape.width)

    def __call__(self, x: Tensor, slots: Tensor, cos: Tensor, sin: Tensor, visible: Tensor) -> Tensor:
        heads, kv_heads = self.shape.heads, self.shape.kv_heads
        qkv = self.qkv(self.attention_norm(x)).unflatten(2, (-1, self.shape.head_dim))
        qkv[:, :, :-kv_heads] = rotate(qkv[:, :, :-kv_heads], cos, sin)
        q = qkv[:, :, :heads].permute(1, 2, 0, 3)
        k, v = self.history(qkv[:, :, heads:], slots).permute(1, 2, 0, 3).chunk(2, 1)
        attended = F.scaled_dot_product_attention(q, k, v, visible, enable_gqa=heads != kv_heads)
        x = torch.addcmul(x, self.out(attended.permute(2, 0, 1, 3).flatten(2)), self.attention_scale)
        return torch.addcmul(x, self.ffn(self.ffn_norm(x)), self.ffn_scale)


class WindowTransformer:
    def __init__(
        self, weights: Weights, arena: Arena, shape: TransformerShape, window: int, norm: ReadPart, ffn: ReadPart
    ) -> None:
        self.window = window  # counts the step itself
        self.layers = [
            WindowLayer(weights / "layers" / i, arena, shape, window, norm, ffn) for i in range(shape.layers)
        ]
        self.frequencies = rope_frequencies(shape.head_dim, shape.rope_theta, weights.device)
        self.position = arena.allocate(dtype=torch.long, device=weights.device)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        start = self.position[slots]
        self.position[slots] = start + len(x)
        keys = start[:, None] + torch.arange(1 - self.window, len(x), device=x.device)  # [batch, past + time]
        queries = keys[:, self.window - 1 :]
        distance = queries[:, :, None] - keys[:, None]
        visible = ((distance >= 0) & (distance < self.window) & (keys[:, None] >= 0))[:, None]
        cos, sin = rope_rotation(queries.T, self.frequencies, x.dtype)
        for layer in self.layers:
            x = layer(x, slots, cos, sin, visible)
        return x
