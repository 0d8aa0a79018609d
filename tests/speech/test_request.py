import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritone.models.prompt import GREEDY, Sampling
from tritone.speech.qwen3_tts.caster import FALLBACKS
from tritone.speech.sampling_options import resolve_sampling
from tritone_client.errors import TritoneError
from tritone_client.request import Options, SpeechRequest, parse_tensors


def parse(options=None, /, **tensors):
    return parse_tensors({"text": b"hello", "options": json.dumps(options or {}).encode()} | tensors)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("seed", seed) for seed in (True, 1.5, "7", -1, 2**63)),
        *(("temperature", temperature) for temperature in (-0.1, float("nan"), float("inf"), "hot")),
        ("top_p", 0),
        ("subtalker_top_p", 1.1),
        ("top_k", 2.5),
        ("repetition_penalty", 0),
        ("do_sample", "false"),
        ("max_new_tokens", 0),
        ("task_type", "singing"),
        ("initial_codec_chunk_frames", 17),
        ("temprature", 1),
        ("ref_codes", "none"),
    ],
)
def test_a_bad_option_is_refused_by_name(name, value):
    with pytest.raises(TritoneError, match=rf"^INVALID_ARGUMENT: options\.{name}: "):
        parse({name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("text", text) for text in (b"", b"\xef\xbb\xbf\r\n", "\u200b\u3000\0".encode(), b"\xff")),
        *((name, b"\xc3(") for name in ("voice", "language", "instructions", "ref_text", "options")),
        ("instructions", b"a" * 4097),
        ("options", b"[1]"),
        ("options", b'{"action": "pause"}'),
        ("options", b"[" * 100_000),
        ("ref_audio", b"data:audio/wav;base64,a"),
        ("ref_audio", bytes(2**25 + 1)),
    ],
    ids=lambda value: str(value[:12]),
)
def test_a_bad_input_is_refused_by_name(name, value):
    with pytest.raises(TritoneError, match=f"^INVALID_ARGUMENT: {name}: "):
        parse(**{name: value})


def test_other_spellings_mean_the_same():
    plain = parse({"task_type": "custom_voice"}, text=b"a\nb", voice=b"ryan", instructions=b"Slowly.")
    saved = b"\xef\xbb\xbf\r\na\r\nb\r\n\r\n"
    assert parse({"task_type": "Custom-Voice"}, text=saved, speaker=b"ryan", instruct=b"Slowly.", ref_text=b"") == plain


def test_a_field_under_both_its_names_is_refused():
    with pytest.raises(TritoneError, match=r"^INVALID_ARGUMENT: speaker: "):
        parse(voice=b"ryan", speaker=b"eric")


@given(st.dictionaries(st.sampled_from(list(SpeechRequest.model_fields)), st.binary() | st.text().map(str.encode)))
def test_any_input_is_refused_or_survives_a_round_trip(tensors):
    try:
        request = parse_tensors(tensors)
    except TritoneError as error:
        assert error.code == "INVALID_ARGUMENT"
    else:
        assert parse_tensors(request.tensors()) == request


DEFAULT = Sampling(0.9, 50, 1.0)


@pytest.mark.parametrize(
    ("options", "first", "others"),
    [
        ({}, DEFAULT, DEFAULT),
        ({"temperature": 1.0, "top_k": -1}, Sampling(1.0, 0, 1.0), DEFAULT),
        ({"do_sample": False}, GREEDY, GREEDY),
        ({"temperature": 0}, Sampling(0, 50, 1.0), GREEDY),
        ({"do_sample": False, "subtalker_top_k": 5}, GREEDY, Sampling(0.9, 5, 1.0)),
        ({"do_sample": False, "subtalker_dosample": True}, GREEDY, DEFAULT),
        ({"subtalker_dosample": False}, DEFAULT, GREEDY),
    ],
)
def test_sampling_options(options, first, others):
    assert resolve_sampling(Options(**options), FALLBACKS) == (first, others)
