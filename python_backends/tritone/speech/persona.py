"""Who speaks, and how."""

from dataclasses import dataclass, field

import numpy as np

from tritone.models.prompt import GREEDY, Sampling


@dataclass(frozen=True)
class Persona:
    """All that a prompt needs but the text and the seed. It is made once for a request."""

    first_codebook: Sampling = GREEDY
    other_codebooks: Sampling = GREEDY
    repetition_penalty: float = 1
    language_id: int | None = None
    speaker_id: int | None = None  # VECTOR for a cloned voice
    vector: np.ndarray | None = None
    instructions: str | None = None
    ref_text: str | None = None
    ref_codes: np.ndarray | None = None  # [frames, codebooks]
    whole_text: bool = True  # all text goes before the audio; otherwise one token goes with each frame
    continues_reference: bool = False  # so the codec must hear ref_codes first
    needs_anchor: bool = False  # the model invents a voice, and clones it once there is a sample
    one_generation: bool = False  # the model invents a voice, and cannot clone it
    warnings: list[str] = field(default_factory=list)

    @property
    def takes_text_as_it_comes(self) -> bool:
        return not self.whole_text and self.ref_codes is None
