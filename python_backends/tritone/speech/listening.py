"""Whisper as a listener, to tell whether English speech is intelligible."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jiwer
import numpy as np
import torch
from scipy.signal import resample_poly
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


@cache
def whisper() -> tuple[Any, Any]:
    name = "openai/whisper-base"
    logging.set_verbosity_error()  # generate warns of its own defaults
    logging.disable_progress_bar()
    return WhisperProcessor.from_pretrained(name), WhisperForConditionalGeneration.from_pretrained(name)


@torch.inference_mode()
def transcribe(clips: Sequence[np.ndarray]) -> list[str]:
    """clips are 16-bit samples at 24 kHz. Only the first 30 s of each are heard."""
    processor, model = whisper()
    audio = [resample_poly(clip / 32768, 2, 3).astype(np.float32) for clip in clips]
    features = processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
    ids = model.generate(features, language="en", task="transcribe", max_new_tokens=100)
    return processor.batch_decode(ids, skip_special_tokens=True)


def spoken_form(text: str) -> str:
    """Whisper writes numbers as digits, and adds case and punctuation."""
    text = re.sub(r"10|\d", lambda digits: f" {NUMBERS[int(digits[0])]} ", text.lower())
    return " ".join(re.findall(r"[a-z']+", text))


def word_error_rate(said: Sequence[str], heard: Sequence[str]) -> float:
    return jiwer.wer([spoken_form(text) for text in said], [spoken_form(text) for text in heard])
