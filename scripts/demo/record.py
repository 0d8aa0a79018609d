# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["piper-tts==1.8.0", "onnx", "soxr", "torch==2.14.1", "transformers==5.19.0"]
# ///
"""Record the demo's training data: one Mimi-encoded take of each word in each voice.

    .venv/bin/uv run --script scripts/demo/record.py

Piper runs without noise, so the takes depend only on the word list and the models.
"""

import itertools
import json
from pathlib import Path

import numpy as np
import soxr
import torch
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from transformers import MimiModel, Wav2Vec2ForCTC, Wav2Vec2Processor

HERE = Path(__file__).parent
WORDS = (HERE.parents[1] / "python_backends/tritone/demo/words.txt").read_text().split()
VOICES = {"linda": "ljspeech", "john": "john"}
# Piper mangles a word said alone, so each is cut out of a phrase.
CARRIERS = [
    ("The word is,", ", you see."),
    ("Now say", ", please."),
    ("We said:", ". That is it."),
    ("Say,", " twice."),
]
PACES = [1.1, 1.3]
RATE, FRAME, CODEBOOKS = 24_000, 1920, 8
PAUSES = 25  # one before each of 24 words and one after the last
CONVINCING = -0.05  # a log-likelihood that further takes would not improve on


def load_voice(name: str) -> PiperVoice:
    path = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", path + suffix) for suffix in ("", ".json"))
    return PiperVoice.load(model, config, include_alignments=True)


def say(voice: PiperVoice, word: str, carrier: tuple[str, str], pace: float) -> np.ndarray:
    """The word alone, at 24 kHz, padded to whole frames."""

    def phonemes(text: str) -> list[str]:
        return [phoneme for sentence in voice.phonemize(text) for phoneme in sentence]

    before, spoken = [*phonemes(carrier[0]), " "], phonemes(word)
    after = [*carrier[1][0].strip(), " ", *phonemes(carrier[1][1:])]
    audio, durations = voice.phoneme_ids_to_audio(
        voice.phonemes_to_ids(before + spoken + after),
        SynthesisConfig(length_scale=pace, noise_scale=0.0, noise_w_scale=0.0),
        include_alignments=True,
    )
    # Ids are: start, pad, then each phoneme and a pad. The word's edges lie in the spaces around it.
    starts = np.concatenate([[0], np.cumsum(durations)])
    first, last = 2 + 2 * len(before), 2 + 2 * (len(before) + len(spoken))
    clip = audio[starts[first - 1] : starts[last + (carrier[1][0] != " ")]]
    clip = soxr.resample(clip, voice.config.sample_rate, RATE)
    clip *= 0.5 / np.abs(clip).max()
    (audible,) = np.nonzero(np.abs(clip) > 0.006)
    clip = clip[max(audible[0] - 240, 0) : audible[-1] + 240]
    fade = np.linspace(0, 1, 120)
    clip[:120] *= fade
    clip[-120:] *= fade[::-1]
    padding = -len(clip) % FRAME
    return np.pad(clip, (padding // 2, padding - padding // 2))


class Studio:
    """Encodes takes and judges them as they will be heard: after the codec, between pauses."""

    def __init__(self) -> None:
        self.mimi = MimiModel.from_pretrained("kyutai/mimi")
        self.judge = Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
        self.processor = Wav2Vec2Processor.from_pretrained("facebook/wav2vec2-base-960h")
        self.silence = self.encode(np.zeros(4 * FRAME, np.float32))[-1:]

    def encode(self, clip: np.ndarray) -> torch.Tensor:
        """Codes [frames, codebooks]. A frame of silence goes first, as it does in a sentence."""
        audio = torch.from_numpy(np.pad(clip, (FRAME, 0))).float()[None, None]
        return self.mimi.encode(audio, num_quantizers=CODEBOOKS).audio_codes[0].T[1:]

    def score(self, codes: torch.Tensor, word: str) -> float:
        """The log-likelihood that wav2vec2 gives to the word."""
        heard = self.mimi.decode(torch.cat([self.silence, codes, self.silence]).T[None]).audio_values[0, 0]
        audio = np.pad(soxr.resample(heard.numpy(), RATE, 16_000), 1600)
        inputs = self.processor(audio, sampling_rate=16_000, return_tensors="pt").input_values
        labels = torch.tensor([[*self.processor.tokenizer(word.upper()).input_ids, 4]])  # 4 ends a word
        return -float(self.judge(inputs, labels=labels).loss)

    def best_take(self, voice: PiperVoice, word: str) -> torch.Tensor:
        takes = []
        for pace, carrier in itertools.product(PACES, CARRIERS):
            codes = self.encode(say(voice, word, carrier, pace))
            takes.append((self.score(codes, word), codes))
            if takes[-1][0] > CONVINCING:
                break
        score, codes = max(takes, key=lambda take: take[0])
        print(f"{word}: {len(codes)} frames, score {score:.2f}, {len(takes)} takes", flush=True)
        return codes

    def pauses(self) -> torch.Tensor:
        """Silent frames that differ only in the last codebook, by its faintest entries."""
        quantizer = self.mimi.quantizer.acoustic_residual_vector_quantizer
        entries = quantizer.layers[CODEBOOKS - 2].codebook.embed
        frames = self.silence.repeat(PAUSES, 1)
        frames[:, -1] = (entries - entries[self.silence[0, -1]]).norm(dim=1).argsort()[:PAUSES]
        return frames


@torch.inference_mode()
def main() -> None:
    studio = Studio()
    lines = [{"pauses": studio.pauses().tolist()}]
    for speaker, name in VOICES.items():
        voice = load_voice(name)
        lines += [{"voice": speaker, "word": word, "codes": studio.best_take(voice, word).tolist()} for word in WORDS]
    (HERE / "takes.jsonl").write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


if __name__ == "__main__":
    main()
