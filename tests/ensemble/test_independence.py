"""A stream's codes depend on its request alone."""

import numpy as np

from tests.support.clips import clip


def varied(count, frames):
    return [
        {
            "text": "we can " * (1 + seed % 5),
            "seed": seed,
            "max_new_tokens": frames + seed,
            "non_streaming_mode": seed % 2 == 0,
            "temperature": [0.9, 1.3, 0.0][seed % 3],
            "top_p": [1.0, 0.8][seed % 2],
            "subtalker_top_k": [None, 5, 0, None][seed % 4],
        }
        for seed in range(count)
    ]


def assert_same(speech, alone):
    assert speech.codes == alone.codes
    assert np.abs(speech.audio.astype(int) - alone.audio).max() <= 1


def test_among_16_other_streams(custom_voice):
    requests = varied(17, frames=30)
    batched = custom_voice.speak_together(requests)
    assert len({str(speech.codes) for speech in batched}) == 17
    for speech, fields in zip(batched, requests, strict=True):
        assert_same(speech, custom_voice.speak(**fields))
    custom_voice.wait_until_idle()


def test_after_preemption(small_cache):
    requests = varied(6, frames=240)
    crowded = small_cache.speak_together(requests)
    preempted = [pair for pair in zip(crowded, requests, strict=True) if pair[0].info["preemptions"]]
    assert preempted
    for speech, fields in preempted:
        assert_same(speech, small_cache.speak(**fields))
    small_cache.wait_until_idle()


def test_a_prompt_longer_than_one_prefill_step_equals_its_cached_repeat(custom_voice):
    first, again = (custom_voice.speak("xyz" * 400, seed=1, max_new_tokens=8) for _ in range(2))
    assert first.info["usage"]["prompt_tokens"] > 1024 > 20 > first.info["usage"]["cached_tokens"]
    assert again.info["usage"]["cached_tokens"] == again.info["usage"]["prompt_tokens"] - 1
    assert_same(again, first)


def test_a_shared_prefix_hits_the_cache(custom_voice):
    instructions = "Quietly, as if in a library."
    first = custom_voice.speak("one", instructions=instructions, max_new_tokens=1).info["usage"]
    second = custom_voice.speak("this", instructions=instructions, max_new_tokens=1).info["usage"]
    assert second["cached_tokens"] >= first["cached_tokens"] + 20


def test_two_clips_with_one_transcript_share_nothing_past_the_speaker(base):
    rows_before_speaker = 6
    for transcript in (None, "The same words."):
        low, high, low_again = (
            base.speak(ref_audio=clip(2, pitch), ref_text=transcript, temperature=0, max_new_tokens=8)
            for pitch in ((90, 210, 90) if transcript else (95, 215, 95))
        )
        assert high.info["usage"]["cached_tokens"] == rows_before_speaker
        assert low_again.info["usage"]["cached_tokens"] > rows_before_speaker
        assert high.codes != low.codes == low_again.codes


def test_talker_and_predictor_sample_separately(custom_voice):
    def first_frames(**options):
        return np.array([custom_voice.speak(seed=seed, max_new_tokens=1, **options).codes[0] for seed in range(8)])

    assert len(np.unique(first_frames(do_sample=False), axis=0)) == 1
    only_predictor = first_frames(do_sample=False, subtalker_temperature=2.0)
    assert len(set(only_predictor[:, 0])) == 1 < len(set(only_predictor[:, 1]))
    only_talker = first_frames(top_k=2, temperature=10.0, subtalker_dosample=False)
    assert len(np.unique(only_talker, axis=0)) == 2
