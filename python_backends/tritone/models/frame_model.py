"""What the engine needs from a speech family, around a Qwen3 backbone that SGLang runs."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from tritone.models.prompt import GREEDY, Prompt
from tritone.models.transformer_shape import TransformerShape
from tritone.models.weights import Weights

# Tables of decoding state, each [slots, ...]. Beside the family's own, "row" holds a slot's newest row, which is its
# next input, and "logprobs" those of that row's codes.
Slots = dict[str, Tensor]


class Verdict(IntEnum):
    """The only tokens that SGLang sees."""

    CONTINUE = 0
    STOP = 1
    LAST = 2  # stop, and this row carries audio
    ERROR = 3  # the logits were not finite


def idle_prompt(codebooks: int) -> Prompt:
    rows = np.zeros((2, 1 + codebooks), np.int64)
    return Prompt(rows, np.zeros(1, np.int64), None, 0, GREEDY, GREEDY, repetition_penalty=1)


class FrameModel(Protocol):
    weights: Weights
    backbone: TransformerShape
    idle_prompt: Prompt  # any valid prompt: it fills unused slots and warms the engine up
    delay: int  # N frames take N + delay rows
    trained_context: int | None  # positions, where that limits a stream
    rope_table_dtype: torch.dtype  # the precision at which training saw the rotary table
    family_name: str  # these three label a rollout trace
    stream_name: str
    vocabulary: int

    def backbone_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Each weight of the backbone, under the name of its module in SGLang's Qwen3Model."""

    def embed(self, rows: Tensor) -> Tensor:
        """[positions, 1 + codebooks] to [positions, width], without the prompt's vector."""

    def slot_state(self, prompt: Prompt, generated: np.ndarray, context: int) -> dict[str, np.ndarray]:
        """One slot's entry in each table, once `generated` rows have followed the prompt."""

    def step(self, hidden: Tensor, tables: Slots, slots: Tensor) -> Tensor:
        """Sample each slot's next row into the tables, and return its Verdict.

        This runs inside a CUDA graph: static shapes, no host sync, and slot 0 may occur many times.
        """

    def frames(self, rows: np.ndarray) -> np.ndarray:
        """Consecutive generated rows to the codec's [frames, codebooks]."""

    def action_mask(self, rows: np.ndarray) -> np.ndarray:
        """Which codes of the generated rows were chosen as audio."""
