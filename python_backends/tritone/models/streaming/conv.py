"""Causal convolutions. A transposed one is an ordinary one that yields `stride` steps for each input step."""

import torch
from torch import Tensor

from tritone.models.streaming.state import Arena, History
from tritone.models.weights import Weights


def interleave(y: Tensor) -> Tensor:
    """[time, batch, stride, channels] to [time * stride, batch, channels]."""
    return y.transpose(1, 2).flatten(0, 1)


class Conv:
    def __init__(self, weights: Weights, arena: Arena, taps: Tensor, dilation: int = 1) -> None:
        """taps is [kernel, inputs, stride, outputs], oldest step first."""
        kernel, inputs, self.stride, outputs = taps.shape
        self.dilation = dilation
        self.taps = weights.place(taps.flatten(2)).unbind()
        self.bias = weights.take("bias", outputs).repeat(self.stride)
        self.history = History(weights, arena, (kernel - 1) * dilation, inputs)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        time, batch, _ = x.shape
        x = self.history(x, slots).flatten(0, 1)
        y = torch.addmm(self.bias, x[: time * batch], self.taps[0])
        for index, tap in enumerate(self.taps[1:], 1):
            y.addmm_(x.narrow(0, index * self.dilation * batch, time * batch), tap)
        return interleave(y.view(time, batch, self.stride, -1))


class DepthwiseConv:
    def __init__(self, weights: Weights, arena: Arena, taps: Tensor) -> None:
        """taps is [kernel, stride, channels], oldest step first. There is no bias."""
        self.taps = weights.place(taps).unbind()
        self.history = History(weights, arena, len(taps) - 1, taps.shape[-1])

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        time = len(x)
        x = self.history(x, slots)[:, :, None]
        y = x[:time] * self.taps[0]
        for index, tap in enumerate(self.taps[1:], 1):
            y.addcmul_(x.narrow(0, index, time), tap)
        return interleave(y)


def read_conv(weights: Weights, arena: Arena, inputs: int, outputs: int, kernel: int, dilation: int = 1) -> Conv:
    weight = weights.stored("weight", outputs, inputs, kernel)
    return Conv(weights, arena, weight.permute(2, 1, 0)[:, :, None], dilation)


def read_transposed_conv(weights: Weights, arena: Arena, inputs: int, outputs: int, kernel: int, stride: int) -> Conv:
    weight = weights.stored("weight", inputs, outputs, kernel)
    return Conv(weights, arena, weight.unflatten(2, (-1, stride)).permute(2, 0, 3, 1).flip(0))
