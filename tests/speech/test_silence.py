import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tritone.speech.silence import LeadingSilence


@given(sizes=st.lists(st.integers(0, 4), min_size=1, max_size=6), onset=st.integers(0, 10_000))
def test_any_chunking_keeps_all_from_just_before_the_onset(sizes, onset):
    audio = np.full(960 * sum(sizes), 1e-3, np.float32)
    audio[onset : onset + 100] = 0.5  # the silence after it must stay
    silence = LeadingSilence(24_000)
    kept = np.concatenate([silence.trim(chunk) for chunk in np.split(audio, 960 * np.cumsum(sizes)[:-1])])
    start = max(onset // 240 - 2, 0) * 240 if onset < len(audio) else len(audio)
    assert np.array_equal(kept, audio[start:])
    assert silence.trimmed == start
