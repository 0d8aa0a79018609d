"""Stock clients on each of Triton's interfaces."""

import json
from queue import SimpleQueue

import numpy as np
import psutil
import pytest
import tritonclient.grpc as grpcclient
import tritonclient.http as httpclient
from tritonclient.utils import InferenceServerException

from tests.support.clips import clip, data_uri
from tests.support.server import FRAME
from tritone_client.errors import TritoneError

OPTIONS = json.dumps({"seed": 5, "max_new_tokens": 40})


def inputs(client, **values):
    return [
        client.InferInput(name, [1], "BYTES").set_data_from_numpy(np.array([value], object))
        for name, value in values.items()
    ]


@pytest.fixture(scope="module")
def audio(custom_voice):
    return custom_voice.speak("héllo", seed=5, max_new_tokens=40).audio


def test_grpc_streams_growing_chunks(custom_voice, audio):
    results = SimpleQueue()
    with grpcclient.InferenceServerClient(custom_voice.grpc) as client:
        client.start_stream(lambda result, error: results.put(error or result))
        client.async_stream_infer("speech", inputs(grpcclient, text="héllo", options=OPTIONS))
        chunks, infos = [], [{}]
        while "finish_reason" not in infos[-1]:
            result = results.get(timeout=20)
            chunks.append(result.as_numpy("audio"))
            infos.append(json.loads(result.as_numpy("info")[0]))
            assert result.as_numpy("sample_rate").tolist() == [24_000]
    assert [len(chunk) // FRAME for chunk in chunks if len(chunk)] == [1, 2, 4, 8, 16, 9]
    assert np.array_equal(np.concatenate(chunks), audio)
    assert len(infos[1]["id"]) == 32
    assert (infos[-1]["finish_reason"], infos[-1]["seed"], infos[-1]["usage"]["completion_tokens"]) == ("length", 5, 40)
    assert infos[-1]["engine_time_s"] > 0


def test_generate_stream(custom_voice, audio):
    response = custom_voice.post("speech/generate_stream", {"text": "héllo", "options": OPTIONS})
    events = [json.loads(line.removeprefix(b"data: ")) for line in response if line.strip()]
    assert len(events) >= 6
    assert [sample for event in events for sample in event["audio"]] == audio.tolist()


@pytest.mark.parametrize(("client", "address"), [(httpclient, "http"), (grpcclient, "grpc")])
def test_infer(custom_voice, audio, client, address):
    with client.InferenceServerClient(getattr(custom_voice, address)) as triton:
        result = triton.infer("speech_whole", inputs(client, text="héllo", options=OPTIONS))
    assert np.array_equal(result.as_numpy("audio"), audio)
    assert json.loads(result.as_numpy("info")[0])["finish_reason"] == "length"


def test_a_data_uri_gives_what_the_bytes_give(base):
    uri = data_uri(clip(2))
    answer = json.load(base.post("speech_whole/generate", {"text": "one", "ref_audio": uri, "options": OPTIONS}))
    assert answer["audio"] == base.speak("one", ref_audio=clip(2), seed=5, max_new_tokens=40).audio.tolist()


def test_the_first_chunk_can_be_larger(custom_voice):
    speech = custom_voice.speak(seed=5, max_new_tokens=40, initial_codec_chunk_frames=6)
    assert [len(chunk.audio) // FRAME for chunk in speech.chunks if len(chunk.audio)] == [6, 12, 16, 6]


def test_the_reported_seed_repeats_the_speech(custom_voice):
    first, second = custom_voice.speak(max_new_tokens=5), custom_voice.speak(max_new_tokens=5)
    assert first.codes != second.codes
    assert custom_voice.speak(max_new_tokens=5, seed=first.info["seed"]).codes == first.codes


def test_ignored_instructions_are_reported(small_cache):
    assert "instructions" in small_cache.speak(instructions="Be glad.", max_new_tokens=1).info["warnings"][0]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("text", {}),
        ("text", {"voice": "ryan"}),
        ("text", {"text": " \n"}),
        ("text", {"text": b"caf\xe9"}),
        ("text", {"text": "a" * 10_001}),
        ("text", {"text": "😀" * 5000}),  # more positions than the engine holds
        ("voice", {"text": "a", "speaker": "nobody"}),
        ("ref_audio", {"text": "a", "ref_audio": b"RIFF"}),
        ("options", {"text": "a", "options": "{"}),
        ("options.seed", {"text": "a", "options": '{"seed": true}'}),
        ("options.max_new_tokens", {"text": "a", "options": '{"max_new_tokens": 7501}'}),
        ("options.max_new_tokens", {"text": "a", "options": '{"max_new_tokens": 7000}'}),
    ],
)
def test_bad_requests_are_refused_by_field(custom_voice, field, values):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT: {field}: ") as whole:
        httpclient.InferenceServerClient(custom_voice.http).infer("speech_whole", inputs(httpclient, **values))
    assert whole.value.status() == "400"
    errors = SimpleQueue()
    with grpcclient.InferenceServerClient(custom_voice.grpc) as client:
        client.start_stream(lambda result, error: errors.put(error))
        client.async_stream_infer("speech", inputs(grpcclient, **values))
        assert f"INVALID_ARGUMENT: {field}: " in str(errors.get(timeout=20))


def test_a_bad_clip_is_refused_and_the_next_request_is_served(base):
    with pytest.raises(TritoneError, match=r"^INVALID_ARGUMENT: ref_audio: is not readable"):
        base.speak(ref_audio=b"not audio")
    assert len(base.speak(ref_audio=clip(2), max_new_tokens=2).codes) == 2


def test_nothing_listens_beyond_loopback(custom_voice):
    processes = psutil.Process(custom_voice.process.pid).children(recursive=True)
    sockets = [s for process in processes for s in process.net_connections() if s.status == psutil.CONN_LISTEN]
    assert len(sockets) >= 3
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
