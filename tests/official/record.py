"""Rewrite expected.npz from the official package: .venv/bin/python -m tests.official.record"""

import tempfile
from pathlib import Path

import numpy as np

from tests.official.cases import AUDIO_STRIDE, CASES, EXPECTED
from tests.support.checkpoints import write_named
from tests.support.clips import clip
from tests.support.official import run_official


def official_arguments(case, folder):
    arguments = {
        "text": case.text,
        "frames": case.frames,
        "speaker": case.voice,
        "language": case.language,
        "instruct": case.instructions,
        "ref_text": case.ref_text,
        "non_streaming_mode": case.whole_text,
        "repetition_penalty": case.repetition_penalty,
    }
    if case.ref_seconds:
        path = folder / f"{case.ref_seconds}.wav"
        path.write_bytes(clip(case.ref_seconds))
        arguments |= {"ref_audio": str(path), "x_vector_only_mode": not case.ref_text}
    return {name: value for name, value in arguments.items() if value is not None}


def main():
    expected = {}
    for checkpoint, cases in CASES.items():
        with tempfile.TemporaryDirectory() as name:
            folder = write_named(Path(name), checkpoint).folder
            results = run_official(folder, {name: official_arguments(case, folder) for name, case in cases.items()})
        for name in cases:
            expected[f"{checkpoint}/{name}.codes"] = results[f"{name}.codes"].astype(np.int16)
            expected[f"{checkpoint}/{name}.audio"] = np.rint(results[f"{name}.audio"][::AUDIO_STRIDE] * 32767).astype(
                np.int16
            )
    np.savez_compressed(EXPECTED, **expected)


if __name__ == "__main__":
    main()
