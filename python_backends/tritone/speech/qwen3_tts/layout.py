"""The order of a Qwen3-TTS prompt's rows, as the model was trained on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tritone.models.checkpoint import read_config
from tritone.models.prompt import ABSENT
from tritone.speech.persona import Persona
from tritone.speech.qwen3_tts.tokenizer import load_tokenizer


class Layout:
    def __init__(self, folder: Path) -> None:
        self.config = read_config(folder / "config.json")
        self.talker = self.config["talker_config"]
        self.tokenizer = load_tokenizer(folder)

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text).ids

    def rows(self, text: Sequence[int], first_codes: Sequence[int] | int = ABSENT) -> np.ndarray:
        rows = np.full((len(text), 1 + self.talker["num_code_groups"]), ABSENT, np.int64)
        rows[:, 0], rows[:, 1] = text, first_codes
        return rows

    def lay_out(self, persona: Persona, words: str, complete: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The prompt's rows, and the text tokens left to feed while decoding."""
        pad = self.config["tts_pad_token_id"]
        text = [*self.tokens(persona.ref_text or ""), *self.tokens(words)]
        text += [self.config["tts_eos_token_id"]] if complete else []
        audio = self.rows([pad], self.talker["codec_bos_id"])
        if persona.ref_codes is not None:
            audio = np.concatenate([audio, np.insert(persona.ref_codes, 0, pad, axis=1)])
        if persona.whole_text:
            body, queue = [self.rows(text, self.talker["codec_pad_id"]), audio], []
        else:
            audio[: len(text), 0] = text[: len(audio)]
            body, queue = [audio], text[len(audio) :]
        return np.concatenate([self.header(persona), self.conditions(persona), *body]), np.array([*queue, pad])

    def header(self, persona: Persona) -> np.ndarray:
        start, end = self.config["im_start_token_id"], self.config["im_end_token_id"]
        ids = [start, self.config["assistant_token_id"], *self.tokens("\n")]
        if persona.instructions:
            ids = [start, *self.tokens(f"user\n{persona.instructions}"), end, *self.tokens("\n"), *ids]
        return self.rows(ids)

    def conditions(self, persona: Persona) -> np.ndarray:
        present = [
            self.talker["codec_nothink_id" if persona.language_id is None else "codec_think_id"],
            self.talker["codec_think_bos_id"],
            persona.language_id,
            self.talker["codec_think_eos_id"],
            persona.speaker_id,
            self.talker["codec_pad_id"],
        ]
        codes = [code for code in present if code is not None]
        return self.rows(
            [self.config["tts_pad_token_id"]] * (len(codes) - 1) + [self.config["tts_bos_token_id"]], codes
        )
