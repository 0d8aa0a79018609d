"""Listeners wait for the first audible sample, not the first sample."""

import numpy as np

WINDOWS_PER_SECOND = 100  # a frame of every codec is a whole number of windows, so chunking changes nothing
AUDIBLE = 10 ** (-50 / 20)  # RMS
LEAD_IN_WINDOWS = 2  # kept, for the soft start of a consonant


class LeadingSilence:
    def __init__(self, sample_rate: int) -> None:
        self.window = sample_rate // WINDOWS_PER_SECOND
        self.held = np.zeros(0, np.float32)
        self.over = False
        self.trimmed = 0  # samples

    def trim(self, samples: np.ndarray) -> np.ndarray:
        if self.over:
            return samples
        self.trimmed += len(samples)
        samples = np.concatenate([self.held, samples])
        (loud,) = np.nonzero(np.square(samples).reshape(-1, self.window).mean(1) > AUDIBLE**2)
        if not len(loud):
            self.held = samples[-LEAD_IN_WINDOWS * self.window :]
            return samples[:0]
        kept = samples[max(loud[0] - LEAD_IN_WINDOWS, 0) * self.window :]
        self.over, self.trimmed = True, self.trimmed - len(kept)
        return kept
