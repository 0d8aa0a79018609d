"""Qwen3-TTS checkpoints for each task, at the published sizes or tiny ones."""

from pathlib import Path
from typing import Literal

import torch

from tritone.models.checkpoint import Checkpoint
from tritone.models.qwen3_tts.codec import build_codec
from tritone.models.qwen3_tts.reference import ReferenceEncoder
from tritone.models.qwen3_tts.talker import Talker
from tritone.synthetic import qwen3_tts_files as files
from tritone.synthetic.qwen3_tts_files import Config, transformer
from tritone.synthetic.random_tensors import Wishlist

Task = Literal["custom_voice", "voice_design", "base"]
Size = Literal["0b6", "1b7"]

SPEAKERS = {"serena": 3066, "vivian": 3065, "ryan": 3061, "eric": 2875, "dylan": 2878}
DIALECTS = {"eric": "sichuan_dialect", "dylan": "beijing_dialect"}
WORDS = "the a of and to in is it that was for on are with as at be this have from or one by not but what all we can"


def model_config(task: Task, size: Size, tiny: bool) -> Config:
    if tiny:
        width = {"0b6": 64, "1b7": 96}[size]
        talker = files.talker_config(transformer(2, width, 128, 4, 2, 32), transformer(2, 64, 128, 4, 2, 32), (400, 48))
    else:
        width = {"0b6": 1024, "1b7": 2048}[size]
        predictor = transformer(5, 1024, 3072, 16, 8, 128)
        talker = files.talker_config(transformer(28, width, 3 * width, 16, 8, 128), predictor, (151_936, 2048))
    config: Config = {"tts_model_type": task, "tts_model_size": size, "talker_config": talker}
    if task == "custom_voice":
        talker["spk_id"] = SPEAKERS
        talker["spk_is_dialect"] = dict.fromkeys(SPEAKERS, False) | DIALECTS
        talker["codec_language_id"] = files.LANGUAGES | {"sichuan_dialect": 2062, "beijing_dialect": 2074}
    if task == "base":
        narrow = {"enc_channels": [32, 32, 32, 32, 96], "enc_attention_channels": 16, "enc_se_channels": 16}
        config["speaker_encoder_config"] = {"enc_dim": width, "sample_rate": 24_000} | (narrow if tiny else {})
    return config


def codec_config(tiny: bool) -> Config:
    decoder = transformer(2, 32, 64, 4, 4, 16) if tiny else transformer(8, 512, 1024, 16, 16, 64)
    decoder |= {
        "latent_dim": 48 if tiny else 1024,
        "codebook_dim": 32 if tiny else 512,
        "decoder_dim": 64 if tiny else 1536,
        "codebook_size": 2048,
        "num_quantizers": 16,
        "rope_theta": 10_000,
        "rms_norm_eps": 1e-5,
        "sliding_window": 72,
        "upsampling_ratios": [2, 2],
        "upsample_rates": [8, 5, 4, 3],
    }
    encoder = {"max_position_embeddings": 8000, "sliding_window": 250}  # the rest of the real one is Mimi's default
    if tiny:
        encoder |= transformer(2, 32, 64, 4, 4, 8) | {"rope_theta": 10_000, "num_filters": 4, "upsample_groups": 32}
        encoder |= {"codebook_dim": 16, "vector_quantization_hidden_dimension": 16}
    return {
        "architectures": ["Qwen3TTSTokenizerV2Model"],
        "model_type": "qwen3_tts_tokenizer_12hz",
        "encoder_valid_num_quantizers": 16,
        "input_sample_rate": 24_000,
        "output_sample_rate": 24_000,
        "decoder_config": decoder,
        "encoder_config": encoder,
    }


def wanted_tensors(checkpoint: Checkpoint) -> tuple[Wishlist, Wishlist]:
    """What the loaders ask of the model's folder and of the codec's. Only a Base checkpoint runs the encoders."""
    model, codec = Wishlist(), Wishlist()
    list(Talker(model.weights, checkpoint.config).backbone_weights())
    build_codec(codec.weights, checkpoint.codec_config, slots=1)
    if checkpoint.config["tts_model_type"] == "base":
        ReferenceEncoder(checkpoint, model.weights, codec.weights)
    return model, codec


def write_configs(folder: Path, task: Task, size: Size, tiny: bool) -> Checkpoint:
    checkpoint = Checkpoint(folder, folder / "speech_tokenizer")
    ids = files.write_tokenizer(folder, [f" {word}" for word in WORDS.split()])
    files.write_model_files(folder, ids | model_config(task, size, tiny), {})
    files.write_json(checkpoint.codec_folder / "config.json", codec_config(tiny))
    extractor = {"feature_extractor_type": "EncodecFeatureExtractor", "feature_size": 1, "sampling_rate": 24_000}
    files.write_json(checkpoint.codec_folder / "preprocessor_config.json", extractor)
    return checkpoint


def write_checkpoint(folder: Path, task: Task, size: Size, tiny: bool = True) -> Checkpoint:
    # Every published checkpoint has the whole codec, which is what Base asks for.
    _, codec = wanted_tensors(write_configs(folder, "base", size, tiny))
    checkpoint = write_configs(folder, task, size, tiny)
    model, _ = wanted_tensors(checkpoint)
    codec.grant(checkpoint.codec_folder / "model.safetensors", torch.float32)
    model.grant(folder / "model.safetensors", torch.bfloat16)
    return checkpoint
