"""A persona and a text to a Qwen3-TTS prompt."""

from tritone.models.checkpoint import Checkpoint
from tritone.models.prompt import Prompt
from tritone.speech.closed_vocabulary import ClosedVocabulary
from tritone.speech.persona import Persona
from tritone.speech.qwen3_tts.layout import Layout


class QwenPrompter:
    frame_rate = 12.5
    lookahead = 0

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.layout, self.vocabulary = Layout(checkpoint.folder), ClosedVocabulary.of(checkpoint)
        self.max_words = self.vocabulary.max_words if self.vocabulary else None

    def check(self, text: str, field: str) -> None:
        if self.vocabulary:
            self.vocabulary.known_words(text)

    def __call__(self, persona: Persona, text: str, seed: int, complete: bool = True) -> Prompt:
        words = self.vocabulary.normalize(text) if self.vocabulary else text
        sampling = persona.first_codebook, persona.other_codebooks, persona.repetition_penalty
        rows, text_queue = self.layout.lay_out(persona, words, complete)
        return Prompt(rows, text_queue, persona.vector, seed, *sampling)
