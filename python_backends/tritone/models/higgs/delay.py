"""Higgs's delay pattern: codebook c runs c rows late, so T frames take T + 7 rows."""

import numpy as np

CODEBOOKS, CODEBOOK_SIZE = 8, 1024
BEGIN, END = CODEBOOK_SIZE, CODEBOOK_SIZE + 1  # fill a codebook's column before its audio and after
VOCABULARY = CODEBOOK_SIZE + 2
DELAY = CODEBOOKS - 1


def delay(frames: np.ndarray) -> np.ndarray:
    columns = [np.pad(frames[:, c], (c, DELAY - c), constant_values=(BEGIN, END)) for c in range(CODEBOOKS)]
    return np.stack(columns, 1)


def undelay(delayed: np.ndarray) -> np.ndarray:
    """The frames that are complete."""
    count = max(len(delayed) - DELAY, 0)
    return np.stack([delayed[c : c + count, c] for c in range(CODEBOOKS)], 1)
