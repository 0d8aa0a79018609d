"""The norms and feed-forward blocks of the codecs' transformers."""

from functools import partial

import torch.nn.functional as F
from torch import Tensor

from tritone.models.linear import Linear, read_linear
from tritone.models.streaming.transformer import Pointwise
from tritone.models.transformer_shape import TransformerShape
from tritone.models.weights import Weights


def rms_norm(weights: Weights, shape: TransformerShape) -> Pointwise:
    weight = weights.take("weight", shape.width)
    return partial(F.rms_norm, normalized_shape=[shape.width], weight=weight, eps=shape.norm_eps)


def layer_norm(weights: Weights, shape: TransformerShape) -> Pointwise:
    weight, bias = weights.take("weight", shape.width), weights.take("bias", shape.width)
    return partial(F.layer_norm, normalized_shape=[shape.width], weight=weight, bias=bias, eps=shape.norm_eps)


def gated_ffn(layer: Weights, shape: TransformerShape) -> Pointwise:
    gate_up = Linear(layer, shape.read_gate_up(layer))
    down = read_linear(layer / "mlp.down_proj", shape.ffn_width, shape.width)

    def ffn(x: Tensor) -> Tensor:
        gate, up = gate_up(x).chunk(2, -1)
        return down(F.silu(gate) * up)

    return ffn


def gelu_ffn(layer: Weights, shape: TransformerShape) -> Pointwise:
    up = read_linear(layer / "mlp.fc1", shape.width, shape.ffn_width)
    down = read_linear(layer / "mlp.fc2", shape.ffn_width, shape.width)
    return lambda x: down(F.gelu(up(x)))
