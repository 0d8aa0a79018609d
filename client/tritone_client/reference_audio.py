"""A reference clip, in whatever form it was saved, to mono samples."""

import io
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from tritone_client.errors import invalid
from tritone_client.limits import MAX_REFERENCE_SECONDS, MIN_REFERENCE_SECONDS

# FFmpeg also reads playlists and the like, which would have it open other files and addresses.
CONTAINERS = "wav,w64,aiff,caf,au,flac,mp3,aac,ogg,mov,matroska,asf,amr"
SILENCE = 1e-3  # -60 dB


def decode_reference(audio_file: bytes, sample_rate: int) -> np.ndarray:
    try:
        samples = np.concatenate([np.zeros(0, np.float32), *mono_pieces(audio_file, sample_rate)])
    except (av.FFmpegError, ValueError, IndexError, OSError) as error:
        expected = "send the bytes of a WAV, FLAC, MP3, Ogg, M4A or WebM file, or a base64 data: URI"
        raise invalid("ref_audio", f"is not readable audio; {expected}") from error
    if (seconds := len(samples) / sample_rate) < MIN_REFERENCE_SECONDS:
        raise invalid("ref_audio", f"lasts {seconds:.2f} s, shorter than {MIN_REFERENCE_SECONDS} s")
    if not np.isfinite(samples).all():
        raise invalid("ref_audio", "has samples that are not finite")
    if np.ptp(samples) < 2 * SILENCE:
        raise invalid("ref_audio", "is silent")
    return samples


def mono_pieces(audio_file: bytes, sample_rate: int) -> Iterator[np.ndarray]:
    # Channels are averaged here, as the model's makers do. FFmpeg's own downmix is 3 dB louder.
    resampler = av.AudioResampler(format="flt", rate=sample_rate, frame_size=sample_rate)  # few pieces cost less
    # FFmpeg would otherwise spend 11 ms searching a WAV's samples for surround sound in disguise.
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none", "max_probe_packets": "1"}
    with av.open(io.BytesIO(audio_file), "r", container_options=options, metadata_errors="replace") as container:
        for frame in checked_frames(container):
            for resampled in resampler.resample(frame):
                yield resampled.to_ndarray().reshape(resampled.samples, -1).mean(1)


def checked_frames(container: InputContainer) -> Iterator[av.AudioFrame | None]:
    """And then None, which empties a resampler."""
    seconds, form = 0.0, None
    try:
        for frame in decoded(container):
            if form and form != (frame.sample_rate, frame.layout.name):
                raise invalid("ref_audio", f"changes its sample rate or channels after {seconds:.1f} s; save it again")
            # Before resampling, which multiplies the samples of a clip at a very low rate.
            seconds, form = seconds + frame.samples / frame.sample_rate, (frame.sample_rate, frame.layout.name)
            if round(seconds, 6) > MAX_REFERENCE_SECONDS:
                raise invalid("ref_audio", f"is longer than {MAX_REFERENCE_SECONDS} s")
            yield frame
    except av.FFmpegError as error:
        if form:
            raise invalid("ref_audio", f"is damaged or cut short after {seconds:.1f} s") from error
        raise
    yield None


def decoded(container: InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(audio=0):
        # An MP3 has no container, so tags and padding between or after its frames reach the decoder.
        with suppress(av.InvalidDataError) if container.format.name == "mp3" else nullcontext():
            yield from cast(list[av.AudioFrame], packet.decode())
