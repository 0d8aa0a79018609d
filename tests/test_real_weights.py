"""For those who have the published weights: TRITONE_TEST_WEIGHTS=FOLDER scripts/test tests/test_real_weights.py

FOLDER holds any of the checkpoints below, each under its hub name. The first frames are those in the test logs of
qwentts.cpp (ServeurpersoCom), made in fp32, so the comparison runs on the CPU.
"""

import os
from pathlib import Path

import pytest

from tests.support.server import serve
from tritone.speech.listening import transcribe, word_error_rate

LOGGED_INPUT = "qwentts.cpp is a minimal C++17 and GGML port of Qwen3-TTS for zero shot multilingual text to speech."
SENTENCE = "The train from the city is always late in winter, so bring a good book and something warm to drink."
RECORDED = {
    "Qwen3-TTS-12Hz-1.7B-CustomVoice": (
        {"voice": "vivian"},
        41,
        "1995 1159 355 22 1174 1093 625 1814 1058 905 1846 1247 1677 889 812 901 "
        "259 259 1160 1605 1191 667 1614 943 1177 1907 944 126 1711 99 1070 194",
    ),
    "Qwen3-TTS-12Hz-1.7B-VoiceDesign": (
        {"instructions": "male, young adult, moderate pitch"},
        52,
        "1995 1642 1398 1703 1047 37 1759 1163 564 1 743 796 783 1999 82 803 "
        "2042 1230 141 1879 371 628 1799 187 645 834 908 132 942 1522 317 623",
    ),
}


@pytest.mark.parametrize("name", RECORDED)
def test_first_frames_and_transcript(name, monkeypatch):
    weights = os.environ.get("TRITONE_TEST_WEIGHTS")
    if not weights or not Path(weights, name).is_dir():
        pytest.skip(f"TRITONE_TEST_WEIGHTS does not name a folder that holds {name}")
    fields, prompt_rows, codes = RECORDED[name]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with serve(Path(weights, name)) as server:
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": 2}
        start = server.speak(LOGGED_INPUT, language="english", **fields, **greedy)
        speech = server.speak(SENTENCE, language="english", **fields, seed=0, max_new_tokens=250)
    assert start.info["usage"]["prompt_tokens"] == prompt_rows
    assert [code for frame in start.codes for code in frame] == list(map(int, codes.split()))
    assert speech.info["finish_reason"] == "stop"
    assert word_error_rate([SENTENCE], transcribe([speech.audio])) <= 0.12
