"""Mono 16-bit samples to an audio format, piece by piece."""

from dataclasses import dataclass, field
from typing import BinaryIO, Literal, cast

import numpy as np

FormatName = Literal["wav", "pcm", "mp3", "opus", "aac", "flac", "mulaw"]


@dataclass(frozen=True)
class Format:
    media_type: str
    container: str
    codec: str
    bits_per_sample: int | None = None  # of a lossy codec
    options: dict[str, str] = field(default_factory=dict)
    codec_options: dict[str, str] = field(default_factory=dict)


FORMATS: dict[str, Format] = {
    "wav": Format("audio/wav", "wav", "pcm_s16le"),
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le"),
    "mulaw": Format("audio/basic", "mulaw", "pcm_mulaw"),
    "flac": Format("audio/flac", "flac", "flac", options={"metadata_header_padding": "0"}),
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame", 4, {"id3v2_version": "0"}),
    "aac": Format("audio/aac", "adts", "aac", 3, codec_options={"aac_coder": "fast"}),  # as exact at this rate
    "opus": Format("audio/ogg", "ogg", "libopus", 2, {"page_duration": "20000"}),  # by default, a page waits for 1 s
}


class Pipe:
    """It cannot seek, so FFmpeg writes headers that leave the length open."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, piece: bytes) -> None:
        self.pieces.append(piece)

    def take(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


class Encoder:
    """Returns bytes as they are made. Given a seekable `file`, writes there instead, and finish() adds the length."""

    def __init__(self, format: str, sample_rate: int, file: BinaryIO | None = None) -> None:
        import av  # here, a command loads it while the server is at work

        spec = FORMATS[format]
        self.sample_rate, self.samples, self.pipe = sample_rate, 0, Pipe()
        options = {"fflags": "+bitexact", "flush_packets": "1"} | spec.options
        self.container = av.open(file or self.pipe, "w", format=spec.container, container_options=options)
        rates = av.Codec(spec.codec, "w").audio_rates or [sample_rate]
        rate = min(rate for rate in rates if rate >= sample_rate)  # Opus has no 22.05 or 44.1 kHz
        stream = self.container.add_stream(spec.codec, rate=rate, options=spec.codec_options, layout="mono")
        self.stream = cast(av.AudioStream, stream)
        if spec.bits_per_sample:
            self.stream.bit_rate = spec.bits_per_sample * sample_rate
        self.container.start_encoding()

    def encode(self, pcm: np.ndarray) -> bytes:
        import av

        if len(pcm):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(pcm)[None], format="s16", layout="mono")
            frame.sample_rate, frame.pts = self.sample_rate, self.samples
            self.samples += len(pcm)
            self.container.mux(self.stream.encode(frame))
        return self.pipe.take()

    def finish(self) -> bytes:
        self.container.mux(self.stream.encode(None))
        self.container.close()
        return self.pipe.take()
