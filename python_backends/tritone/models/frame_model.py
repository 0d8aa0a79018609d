"""What the engine needs from a speech family, around a Qwen3 backbone that SGLang runs."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Protocol

import numpy as np
from torch import Tensor

from tritone.models.prompt import Prompt
from tritone.models.transformer_shape import TransformerShape
from tritone.models.weights import Weights

Slots = dict[str, Tensor]  # tables of decoding state, each [slots, ...]; "row" is a slot's next input


class Verdict(IntEnum):
    """The only tokens that SGLang sees."""

    CONTINUE = 0
    STOP = 1
    LAST = 2  # stop, and this row carries audio
    ERROR = 3  # the logits were not finite


class FrameModel(Protocol):
    weights: Weights
    backbone: TransformerShape
    idle_prompt: Prompt  # any valid prompt: it fills unused slots and warms the engine up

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
        """Generated rows to the codec's [frames, codebooks]."""
