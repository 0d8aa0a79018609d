"""Text that arrives while it is being spoken."""

import json
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue

import pytest
import tritonclient.grpc as grpcclient
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ensemble.test_interfaces import inputs
from tests.support.clips import clip
from tests.support.server import Speech, wait_until
from tritone_client.control import ControlRequest
from tritone_client.errors import TritoneError


def send(server, action, stream_id, text=""):
    options = {"action": action, "id": stream_id}
    assert not list(server.connection.responses(ControlRequest.checked({"options": options, "text": text})))


def until_audio(stream):
    chunks = [next(stream)]
    while not len(chunks[-1].audio):
        chunks.append(next(stream))
    return chunks


@settings(max_examples=8)
@given(text=st.sampled_from(["It's what we can't do, né?", " 你好，世界。 3.5 or 4 "]), data=st.data())
def test_any_pieces_and_pauses_give_the_codes_of_the_whole_text(custom_voice, text, data):
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text) - 1), max_size=10)))
    pauses = [data.draw(st.sampled_from([0, 0.01, 0.15])) for _ in range(len(cuts) + 1)]

    def pieces():
        for start, end, pause in zip([0, *cuts], [*cuts, None], pauses, strict=True):
            yield text[start:end]
            time.sleep(pause)

    fields = {"seed": len(cuts), "max_new_tokens": 36, "return_codes": True}
    with custom_voice.client() as client:
        live = client.speak(pieces(), **fields)
    assert live.info["codes"] == custom_voice.speak(text, non_streaming_mode=False, **fields).codes
    assert len(live.info["segments"]) == 1


def test_a_plain_triton_client_hears_audio_before_its_sentence_has_ended(demo):
    results = SimpleQueue()

    def receive():
        result = results.get(timeout=30)
        return len(result.as_numpy("audio")), json.loads(result.as_numpy("info")[0])

    with grpcclient.InferenceServerClient(demo.grpc) as client:

        def ask(text, **options):
            client.async_stream_infer("speech", inputs(grpcclient, text=text, options=json.dumps(options)))

        client.start_stream(lambda result, error: results.put(error or result))
        ask("", live=True, seed=1, return_codes=True)
        stream_id = receive()[1]["id"]
        ask("please open the window before you start the mu", action="append", id=stream_id)
        while not receive()[0]:
            pass
        ask("sic.", action="close", id=stream_id)
        while "finish_reason" not in (info := receive()[1]):
            pass
    whole = demo.speak("please open the window before you start the music.", seed=1, non_streaming_mode=False)
    assert (info["finish_reason"], info["codes"]) == ("stop", whole.codes)


def test_streams_that_wait_for_text_hold_up_no_one(base):
    with ExitStack() as waiting:
        for _ in range(3):  # more than there are slots
            until_audio(waiting.enter_context(closing(base.stream("so far so ", live=True, ref_audio=clip(2)))))
        wait_until(lambda: base.gauges()["decoder slots_used"] == 0)
        assert len(base.speak(ref_audio=clip(2), max_new_tokens=3).codes) == 3
    base.wait_until_idle()


def test_barge_in_reports_what_was_sent(custom_voice):
    stream = custom_voice.stream("and so on " * 40, live=True)
    chunks = until_audio(stream)
    send(custom_voice, "abort", chunks[0].info["id"])
    speech = Speech([*chunks, *stream])
    assert speech.info["finish_reason"] == "abort"
    assert 0 < speech.info["usage"]["completion_tokens"] == len(speech.audio) // 1920 < 200
    custom_voice.wait_until_idle()


def check_sentence_by_sentence(server, **fields):
    stream = server.stream("Dr. Lee. He", live=True, seed=1, **fields)
    chunks = until_audio(stream)
    send(server, "close", chunks[0].info["id"], " is")
    assert [segment["text"] for segment in Speech([*chunks, *stream]).info["segments"]] == ["Dr. Lee.", "He is"]


def test_higgs_goes_sentence_by_sentence(higgs):
    check_sentence_by_sentence(higgs)


def test_an_in_context_clone_goes_sentence_by_sentence(base):
    check_sentence_by_sentence(base, ref_audio=clip(2), ref_text="Some words.")


def test_any_caller_may_ask_for_sentences(custom_voice):
    check_sentence_by_sentence(custom_voice, split_granularity="sentence")


def test_a_stream_closed_without_text_ends_without_audio(custom_voice):
    with custom_voice.client() as client:
        speech = client.speak(iter([" ", "..."]))
    assert (len(speech.audio), speech.info["finish_reason"]) == (0, "stop")


def test_text_that_cannot_be_said_ends_its_stream(demo):
    with demo.client() as client, pytest.raises(TritoneError, match="xylophone"):
        client.speak(iter(["hello ", "xylophone "]))
    demo.wait_until_idle()
