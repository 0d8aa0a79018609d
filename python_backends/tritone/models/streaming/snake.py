"""The snake activation: x + amplitude * sin²(frequency * x), per channel."""

import torch
from torch import Tensor

from tritone.models.streaming.state import Layer, stateless
from tritone.models.weights import Weights


def snake(weights: Weights, frequency: Tensor, inverse_amplitude: Tensor) -> Layer:
    frequency, amplitude = weights.place(frequency), weights.place(1 / (inverse_amplitude + 1e-9))

    def activate(x: Tensor) -> Tensor:
        wave = (x * frequency).sin_().square_()
        return torch.addcmul(x, wave, amplitude, out=wave)

    return stateless(activate)
