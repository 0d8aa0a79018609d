import numpy as np
import pytest
from scipy.signal import correlate

from tests.support.clips import audio_file, clip, voiced
from tritone_client.errors import TritoneError
from tritone_client.reference_audio import decode_reference

RATE = 24_000
MP3 = audio_file(voiced(2), RATE, "mp3", "libmp3lame")


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout", "tolerance"),
    [
        ("wav", "pcm_s16le", 24_000, "mono", 0.001),
        ("wav", "pcm_s24le", 44_100, "stereo", 0.002),
        ("wav", "pcm_f32le", 96_000, "5.1", 0.002),
        ("wav", "pcm_s16le", 48_000, "7.1", 0.002),
        ("wav", "pcm_mulaw", 8_000, "mono", 0.03),
        ("wav", "pcm_u8", 11_025, "mono", 0.06),
        ("aiff", "pcm_s16be", 22_050, "stereo", 0.002),
        ("flac", "flac", 16_000, "stereo", 0.002),
        ("mp3", "libmp3lame", 44_100, "stereo", 0.1),
        ("ipod", "aac", 44_100, "stereo", 0.1),
        ("adts", "aac", 48_000, "mono", 0.1),
        ("ogg", "libopus", 48_000, "mono", 0.1),
        ("webm", "libopus", 48_000, "stereo", 0.1),
    ],
)
def test_any_saved_form_gives_the_same_samples(container, codec, rate, layout, tolerance):
    samples = decode_reference(audio_file(voiced(2, rate=rate), rate, container, codec, layout), RATE)
    assert samples.dtype == np.float32
    assert abs(len(samples) - 2 * RATE) < 0.06 * RATE
    middle = voiced(2)[5000:40_000]
    start = correlate(samples, middle, "valid").argmax()  # some formats keep their encoder's delay
    assert np.linalg.norm(samples[start : start + len(middle)] - middle) < tolerance * np.linalg.norm(middle)


@pytest.mark.parametrize("tail", [bytes(3000), b"LYRICSBEGINLYR00500" + b"a" * 500 + b"000519LYRICS200"], ids=len)
def test_an_mp3_may_be_followed_by_padding_or_tags(tail):
    """FFmpeg then keeps the encoder's own padding, which is less than a frame."""
    samples, clean = decode_reference(MP3 + tail, RATE), decode_reference(MP3, RATE)
    np.testing.assert_array_equal(samples[: len(clean)], clean)
    assert len(samples) - len(clean) < 576


def test_joined_mp3_files_are_both_read():
    assert 4 <= len(decode_reference(MP3 + MP3, RATE)) / RATE < 4.2


def test_the_longest_clip_is_taken():
    assert len(decode_reference(audio_file(voiced(60, rate=11_025), 11_025), RATE)) == 60 * RATE


def test_channels_are_averaged():
    left, right = voiced(1.5, 100), voiced(1.5, 230)
    samples = decode_reference(audio_file(np.stack([left, right], 1), layout="stereo"), RATE)
    np.testing.assert_allclose(samples, (left + right) / 2, atol=1e-4)


@pytest.mark.parametrize(
    ("problem", "audio"),
    [
        ("not readable", b""),
        ("not readable", b"https://example.invalid/voice.wav"),
        ("not readable", clip(2)[:30]),
        ("shorter than 1 s", clip(0.04)),
        ("longer than 60 s", audio_file(np.zeros(8000 * 600), 8000, "flac", "flac")),
        ("longer than 60 s", audio_file(voiced(2), 1)),
        ("cut short after 3.0 s", audio_file(voiced(3), RATE, "flac", "flac")[:-50]),
        ("changes its sample rate or channels after 2", MP3 + audio_file(voiced(2), 44_100, "mp3", "libmp3lame")),
        ("silent", audio_file(np.zeros(2 * RATE))),
        ("silent", audio_file(np.full(2 * RATE, 0.2))),
        ("not finite", audio_file(np.append(voiced(2), np.nan), codec="pcm_f32le")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(problem, audio):
    with pytest.raises(TritoneError, match=f"^INVALID_ARGUMENT: ref_audio: .*{problem}"):
        decode_reference(audio, RATE)


def test_a_playlist_does_not_open_the_file_it_names(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(clip(2))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TritoneError, match="not readable"):
        decode_reference(b"ffconcat version 1.0\nfile private.wav\n", RATE)
