"""Higgs checkpoints. The backbone has any size; the codec always has the real one."""

from collections.abc import Iterable
from pathlib import Path

import torch
from tokenizers import Tokenizer

from tritone.models.checkpoint import Checkpoint
from tritone.models.higgs.codec_shape import PREFIX
from tritone.models.higgs.encoder import codec_model
from tritone.models.higgs.frame_model import HiggsFrameModel
from tritone.synthetic.qwen3_tts import WORDS
from tritone.synthetic.qwen3_tts_files import Config, train_tokenizer, transformer, write_json
from tritone.synthetic.random_tensors import Wishlist

TINY = transformer(2, 64, 128, 4, 2, 32)
REAL = transformer(36, 2560, 9728, 32, 8, 128)
MARKERS = ["tts", "audio", "audio_end", "text", "ref_audio", "ref_text", "endoftext"]
TAGS = ["emotion:anger", "emotion:relief", "style:whispering", "sfx:laughter", "prosody:pause"]


def model_config(backbone: Config) -> Config:
    text = backbone | {"model_type": "qwen3", "vocab_size": 151_936}
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": text.pop("rope_theta")}
    return {
        "architectures": ["HiggsMultimodalQwen3ForConditionalGeneration"],
        "model_type": "higgs_multimodal_qwen3",
        "text_config": text,
        "audio_encoder_config": {"num_codebooks": 8, "vocab_size": 1026, "use_delay_pattern": True},
    }


def save_tokenizer(folder: Path, tokenizer: Tokenizer, added: Iterable[str]) -> None:
    tokenizer.add_special_tokens(list(added))
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")


def write_checkpoint(folder: Path, backbone: Config = TINY) -> Checkpoint:
    config = model_config(backbone)
    write_json(folder / "config.json", config)
    tokenizer = train_tokenizer(f" {word}" for word in WORDS.split())
    save_tokenizer(folder, tokenizer, (f"<|{name}|>" for name in MARKERS + TAGS))
    model, codec = Wishlist(), Wishlist()
    list(HiggsFrameModel(model.weights, config).backbone_weights())
    model.grant(folder / "model.safetensors", torch.bfloat16)
    with torch.device("meta"):
        codec.shapes = {f"{PREFIX}.{name}": tuple(tensor.shape) for name, tensor in codec_model().state_dict().items()}
    codec.grant(folder / "model-codec.safetensors", torch.bfloat16)
    return Checkpoint(folder, folder)
