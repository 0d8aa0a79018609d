"""Cloned voices, each encoded once."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from cachetools import LRUCache

from tritone.models.qwen3_tts.reference import ReferenceEncoder
from tritone.speech.reference_audio import decode_reference


@dataclass(frozen=True)
class ClonedVoice:
    vector: np.ndarray
    codes: np.ndarray | None


class ClonedVoices:
    def __init__(self, encoder: ReferenceEncoder) -> None:
        self.encoder = encoder
        self.cache: LRUCache[tuple[bytes, bool], ClonedVoice] = LRUCache(maxsize=256)  # at most 100 kB each

    def get(self, audio_file: bytes, with_codes: bool) -> ClonedVoice:
        key = sha256(audio_file).digest(), with_codes
        if key not in self.cache:
            samples = decode_reference(audio_file, self.encoder.sample_rate)
            codes = self.encoder.codes(samples) if with_codes else None
            self.cache[key] = ClonedVoice(self.encoder.vector(samples), codes)
        return self.cache[key]
