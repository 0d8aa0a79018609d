"""Qwen3-VL's language model, up to the layer that H3 reads. Its later layers and its eyes are never loaded."""

import re

from torch import Tensor, nn
from transformers import AutoTokenizer, Qwen3VLConfig, Qwen3VLTextModel

from tritone.models.diagnostics import watch_modules
from tritone.video.loading import load_model
from tritone.video.recipe import Recipe
from tritone.video.runtime import Runtime

LAYERS = 50
# H3's prompts use these tokens. Qwen's own, such as those of a chat turn, stay text.
MARKUP = re.compile(r"(</?d>|<\|(?:cutoff|(?:lyrics|caption)_(?:start|end))\|>)")


class H3TextEncoder:
    max_tokens = 8192

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(recipe.folder / "tokenizer")
        folder = recipe.folder / "text_encoder"
        config = Qwen3VLConfig.from_json_file(folder / "config.json").text_config
        config.num_hidden_layers = LAYERS
        renamed = {r"^model\.language_model\.": ""}
        self.model, _ = load_model(Qwen3VLTextModel, folder, runtime.dtype, config=config, key_mapping=renamed)
        self.model.norm = nn.Identity()
        watch_modules("text_encoder", self.model)
        runtime.place(self.model, "leaf_level")

    def tokenize(self, text: str) -> list[int]:
        tokens = []
        for index, piece in enumerate(MARKUP.split(text)):
            tokens += self.tokenizer(piece, add_special_tokens=False, split_special_tokens=index % 2 == 0).input_ids
        return tokens

    def __call__(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).last_hidden_state


PART = H3TextEncoder
