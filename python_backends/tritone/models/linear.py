"""The fastest matrix product for the device. It is exact unless int8 was asked for."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tritone.models.weights import Weights


class Linear:
    """On an x86 CPU, 16-bit weights stay 16-bit and are multiplied in fp32.

    Decoding is bound by reading weights, so this doubles its speed. fp16 holds every bf16 weight
    between 6e-5 and 65504 exactly, and smaller ones to within 3e-8.
    """

    def __init__(self, weights: Weights, weight: Tensor, bias: Tensor | None = None) -> None:
        self.packed = None
        self.weight = torch.empty(0)
        self.bias = None if bias is None else weights.place(bias)
        has_fbgemm = weights.device.type == "cpu" and "fbgemm" in torch.backends.quantized.supported_engines
        self.int8 = weights.int8
        if self.int8:
            scales = weight.abs().amax(1).float().clamp(min=1e-8) / 127
            quantized = torch.quantize_per_channel(
                weight.float(), scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
            )
            self.packed = torch.ops.quantized.linear_prepack(quantized, self.bias)
        elif has_fbgemm and weights.dtype == torch.float32 and weight.element_size() == 2:
            self.packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), self.bias)
        else:
            self.weight = weights.place(weight)

    def __call__(self, x: Tensor) -> Tensor:
        if self.packed is None:
            return F.linear(x, self.weight, self.bias)
        if self.int8:
            # Activations get 7 bits, or AVX2's 16-bit sums could overflow.
            return torch.ops.quantized.linear_dynamic.default(x, self.packed, reduce_range=True)
        return torch.ops.quantized.linear_dynamic_fp16.default(x, self.packed)


def read_linear(weights: Weights, inputs: int, outputs: int, bias: bool = False) -> Linear:
    return Linear(weights, weights.stored("weight", outputs, inputs), weights.stored("bias", outputs) if bias else None)
