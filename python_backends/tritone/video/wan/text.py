"""UMT5 on the prompt's own tokens. Padding it to 512, as the pipeline does, changes none of their states."""

import html

import ftfy
from torch import Tensor
from transformers import AutoTokenizer, UMT5EncoderModel

from tritone.models.diagnostics import watch_modules
from tritone.video.loading import load_model
from tritone.video.recipe import Recipe
from tritone.video.runtime import Runtime
from tritone.video.wan import TEXT_TOKENS


class WanTextEncoder:
    max_tokens = TEXT_TOKENS

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(recipe.folder / "tokenizer")
        self.model, _ = load_model(UMT5EncoderModel, recipe.folder / "text_encoder", runtime.dtype)
        watch_modules("text_encoder", self.model)
        runtime.place(self.model, "leaf_level")

    def tokenize(self, text: str) -> list[int]:
        """The text is cleaned as the training captions were."""
        text = " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split())
        for control in self.tokenizer.all_special_tokens:  # they are in the vocabulary too, so only a gap hides them
            text = text.replace(control, f"{control[0]} {control[1:]}")
        return self.tokenizer(text).input_ids

    def __call__(self, tokens: Tensor) -> Tensor:
        return self.model(tokens).last_hidden_state


PART = WanTextEncoder
