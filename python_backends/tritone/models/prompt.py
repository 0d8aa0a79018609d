"""A prompt is a matrix of integers, one row per position: a text token, then one code per codebook."""

from dataclasses import dataclass

import numpy as np

ABSENT = -1  # this column adds nothing to the position
VECTOR = -2  # in the first codebook's column: the prompt's vector is added here


@dataclass(frozen=True)
class Sampling:
    temperature: float  # 0 is greedy
    top_k: int  # 0 is off
    top_p: float


GREEDY = Sampling(temperature=0, top_k=0, top_p=1)


@dataclass(frozen=True)
class Prompt:
    rows: np.ndarray  # [positions, 1 + codebooks]
    text_queue: np.ndarray  # the text token of each generated row; the last one repeats
    vector: np.ndarray | None  # [width] float32
    seed: int
    first_codebook: Sampling
    other_codebooks: Sampling
    repetition_penalty: float
