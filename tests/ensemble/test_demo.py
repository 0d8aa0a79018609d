"""The demo voice really speaks, through the ensemble."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from tritone.locate import DEMO_FOLDER
from tritone.speech.listening import NUMBERS, transcribe, word_error_rate

ROOT = Path(__file__).parents[2]
WORDS = (DEMO_FOLDER / "words.txt").read_text().split()
# Training draws its words at random, so it has seen none of these.
SENTENCES = [
    "Hello, and welcome to the world of speech.",
    "Please open the window before you start the music.",
    "My sister and her children walk to school every morning.",
    "The train from the city is always late in winter.",
    "Can you bring me some cold water and a green apple?",
    "Call this number tomorrow: five five five, zero one nine eight.",
    "We read a beautiful story about a little black horse.",
    "Thank you for your message, I will answer very soon.",
    "Do not close the kitchen door because the cat is in the garden with the old dog "
    "and they will want dinner after that.",
    "Where did your brother find that red book?",
]


def variants(sentences):
    """Each sentence in the next combination of voice, layout and language."""
    for index, text in enumerate(sentences):
        voice, language = ["linda", "john"][index % 2], [None, "english"][index // 4 % 2]
        yield {
            "text": text,
            "voice": voice,
            "non_streaming_mode": index // 2 % 2 == 0,
            "language": language,
            "seed": index,
            "trim_silence": True,
        }


@pytest.mark.parametrize("count", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_whisper_understands_unseen_sentences(demo, count):
    generator = random.Random(2027)
    sentences = [*SENTENCES, *(" ".join(generator.sample(WORDS, generator.randint(4, 24))) for _ in range(10))][:count]
    heard = transcribe([speech.audio for speech in demo.speak_together(list(variants(sentences)))])
    print(f"word errors: {word_error_rate(sentences, heard):.1%}", *heard, sep="\n")
    assert word_error_rate(sentences, heard) <= 0.12


@pytest.mark.slow
def test_every_word_in_any_order_gives_its_recorded_take(demo):
    pauses, *records = map(json.loads, (ROOT / "scripts/demo/takes.jsonl").read_text().splitlines())
    takes = {(record["voice"], record["word"]): record["codes"] for record in records}
    shuffled = random.Random(0).sample(WORDS, len(WORDS))
    sentences = [" ".join(shuffled[start : start + 24]) for start in range(0, len(WORDS), 24) for _voice in range(2)]
    requests = list(variants([*sentences, "one", "seven " * 24, "no no yes no no yes yes no"]))
    for fields, speech in zip(requests, demo.speak_together(requests), strict=True):
        spoken = [frame for frame in speech.codes if frame not in pauses["pauses"]]
        assert spoken == [frame for word in fields["text"].split() for frame in takes[fields["voice"], word]], fields
        assert speech.info["finish_reason"] == "stop"


def test_size_and_vocabulary():
    assert sum(file.stat().st_size for file in DEMO_FOLDER.iterdir()) <= 12_000_000
    assert len(set(WORDS)) >= 200
    assert set(NUMBERS) <= set(WORDS)


def test_only_leading_silence_is_trimmed(demo):
    whole, trimmed = (demo.speak("seven fish", seed=0, trim_silence=trim) for trim in (False, True))
    cut = trimmed.info["trimmed_samples"]
    assert cut >= 1000
    assert np.array_equal(trimmed.audio, whole.audio[cut:])
    assert whole.audio[:cut].std() < 0.003 * 32767


def test_a_healthy_start_reports_no_error(demo):
    assert not re.findall(r"(?m)^(?:[EW]\d{4} |Error: |.*sglang.*UserWarning).*", demo.log_of_start)
