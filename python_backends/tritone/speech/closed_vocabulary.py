"""Text for a checkpoint that knows only a list of words, such as the demo."""

import re
from pathlib import Path

from tritone_client.errors import invalid


class ClosedVocabulary:
    def __init__(self, word_list: Path, max_words: int) -> None:
        self.word_list, self.max_words = word_list, max_words
        self.words = set(word_list.read_text(encoding="utf-8").split())

    def normalize(self, text: str) -> str:
        """The text as the model was trained on it: lower case, a space before each word, no punctuation."""
        words = re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text.casefold())
        if unknown := [word[:30] for word in dict.fromkeys(words) if word not in self.words]:
            problem = f"this voice does not know {', '.join(map(repr, unknown[:5]))}"
            raise invalid("text", f"{problem}; its {len(self.words)} words are listed in {self.word_list}")
        if not 1 <= len(words) <= self.max_words:
            raise invalid("text", f"has {len(words)} words; this voice says 1 to {self.max_words} at a time")
        return "".join(f" {word}" for word in words)
