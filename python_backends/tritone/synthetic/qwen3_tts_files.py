"""The JSON and tokenizer files of a Qwen3-TTS checkpoint, at any size."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Config = dict[str, Any]

LANGUAGES = {
    "english": 2050,
    "german": 2053,
    "spanish": 2054,
    "chinese": 2055,
    "japanese": 2058,
    "french": 2061,
    "korean": 2064,
    "russian": 2069,
    "italian": 2070,
    "portuguese": 2071,
}
SPECIAL_TOKENS = {
    "pad_token_id": "<|endoftext|>",
    "im_start_token_id": "<|im_start|>",
    "im_end_token_id": "<|im_end|>",
    "tts_pad_token_id": "<tts_pad>",
    "tts_bos_token_id": "<tts_text_bos>",
    "tts_eos_token_id": "<tts_text_eod>",
}
GENERATION = {
    "do_sample": True,
    "temperature": 0.9,
    "top_k": 50,
    "top_p": 1.0,
    "repetition_penalty": 1.05,
    "subtalker_dosample": True,
    "subtalker_temperature": 0.9,
    "subtalker_top_k": 50,
    "subtalker_top_p": 1.0,
    "max_new_tokens": 8192,
}


def write_json(path: Path, content: Config) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1) + "\n")


def transformer(layers: int, width: int, ffn_width: int, heads: int, kv_heads: int, head_dim: int) -> Config:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": ffn_width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_dim,
        "rope_theta": 1_000_000,
        "rms_norm_eps": 1e-6,
    }


def talker_config(talker: Config, predictor: Config, text_table: tuple[int, int], codebooks: int = 16) -> Config:
    half = talker["head_dim"] // 2
    return talker | {
        "vocab_size": 3072,
        "num_code_groups": codebooks,
        "text_vocab_size": text_table[0],
        "text_hidden_size": text_table[1],
        "rope_scaling": {"rope_type": "default", "interleaved": True, "mrope_section": [half - 8, 4, 4]},
        "code_predictor_config": predictor | {"vocab_size": 2048, "num_code_groups": codebooks},
        "codec_pad_id": 2148,
        "codec_bos_id": 2149,
        "codec_eos_token_id": 2150,
        "codec_think_id": 2154,
        "codec_nothink_id": 2155,
        "codec_think_bos_id": 2156,
        "codec_think_eos_id": 2157,
        "codec_language_id": LANGUAGES,
        "spk_id": {},
        "spk_is_dialect": {},
    }


def train_tokenizer(words: Iterable[str]) -> Tokenizer:
    """A byte-level BPE in which each of `words` is one token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(["assistant", "user", *words], trainer)
    return tokenizer


def write_tokenizer(folder: Path, words: Iterable[str]) -> Config:
    """Returns the ids that config.json names."""
    tokenizer = train_tokenizer(words)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.model.save(str(folder))
    ids = {key: index for index, key in enumerate(SPECIAL_TOKENS, tokenizer.get_vocab_size())}
    added = {ids[key]: {"content": token, "special": True} for key, token in SPECIAL_TOKENS.items()}
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added})
    return ids | {"assistant_token_id": tokenizer.token_to_id("assistant")}


def write_model_files(folder: Path, config: Config, generation: Config) -> None:
    identity = {
        "architectures": ["Qwen3TTSForConditionalGeneration"],
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
    }
    write_json(folder / "config.json", identity | config)
    write_json(folder / "generation_config.json", GENERATION | generation)
    write_json(folder / "preprocessor_config.json", {"processor_class": "Qwen3TTSProcessor", "padding_side": "left"})
