"""Runs a network that looks ahead as a causal one whose output is late, so that nothing is computed twice.

A centred convolution is a causal one, late by half its span. The zero padding of a whole clip is kept by blanking
each layer's input outside the clip, wherever its lateness puts those steps.
"""

import torch
from torch import Tensor

from tritone.models.streaming.state import Arena, History, Layer
from tritone.models.weights import Weights


class Timeline:
    """Follows the layers as they are built, knowing the rate and lateness of the next one's input."""

    def __init__(self, weights: Weights, arena: Arena) -> None:
        self.weights, self.arena = weights, arena
        self.frames_fed = arena.allocate(dtype=torch.long, device=weights.device)
        self.clip_frames = arena.allocate(dtype=torch.long, device=weights.device)
        self.steps_per_frame, self.lateness = 1, 0

    def count(self, codes: Tensor, slots: Tensor) -> Tensor:
        """The first layer. Frames of negative codes follow the clip's end, to bring out the rest of it."""
        self.frames_fed[slots] += len(codes)
        self.clip_frames[slots] += (codes[:, :, 0] >= 0).sum(0)
        return codes.clamp(min=0)

    def padded(self, conv: Layer, lookahead: int, stride: int = 1) -> Layer:
        """`conv` is causal. The original layer looks `lookahead` output steps ahead."""
        rate, lateness = self.steps_per_frame, self.lateness
        self.steps_per_frame, self.lateness = rate * stride, lateness * stride + lookahead

        def run(x: Tensor, slots: Tensor) -> Tensor:
            offsets = torch.arange(-len(x) - lateness, -lateness, device=x.device)
            steps = self.frames_fed[slots] * rate + offsets[:, None]  # [time, batch], counted from the clip's start
            inside = (steps >= 0) & (steps < self.clip_frames[slots] * rate)
            return conv(x * inside[:, :, None], slots)

        return run

    def delayed(self, steps: int, width: int) -> Layer:
        history = History(self.weights, self.arena, steps, width)
        return lambda x, slots: history(x, slots)[: len(x)]
