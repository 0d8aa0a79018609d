"""The codec stage's streams: messages from the decoder in, responses to the client out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from tritone.speech.messages import Abort, Answer, CodecMessage, Frames, Opening
from tritone.speech.pacing import HEARTBEAT_SECONDS, IDLE_LIMIT_SECONDS
from tritone.speech.silence import LeadingSilence
from tritone.speech.vocoder import Track, Vocoder
from tritone_client.errors import TritoneError


class Reply(Protocol):
    """The answer to one message: exactly one of send, fail and skip is called."""

    @property
    def cancelled(self) -> bool: ...

    def send(self, audio: np.ndarray, sample_rate: int, info: dict[str, Any]) -> None: ...

    def fail(self, error: TritoneError) -> None: ...

    def skip(self) -> None: ...


@dataclass
class Stream:
    id: str
    codes: list[np.ndarray] | None  # if the client wants them
    samples_to_skip: int  # what a codec that looks ahead yields before the first frame
    silence: LeadingSilence | None
    track: Track = field(default_factory=Track)
    last_message: float = field(default_factory=time.monotonic)
    frames: int = 0  # delivered, or trimmed
    last_reply: float = field(default_factory=time.monotonic)
    introduced: bool = False
    playing: bool = False
    aborted: bool = False


class Playback:
    def __init__(self, vocoder: Vocoder, abort_decoder: Callable[[str], Any]) -> None:
        self.vocoder, self.abort_decoder = vocoder, abort_decoder
        self.streams: dict[str, Stream] = {}

    def receive(self, message: CodecMessage, reply: Reply) -> None:
        codec = self.vocoder.codec
        if isinstance(message, Answer):
            return reply.send(np.zeros(0, np.int16), codec.sample_rate, message.info)
        if isinstance(message, Frames) and message.opening:
            self.open(message.id, message.opening)
        if message.id not in self.streams:
            return reply.skip()
        stream = self.streams[message.id]
        stream.last_message = time.monotonic()
        if isinstance(message, Abort):
            self.mute(stream)
            reply.skip()
        else:
            codes = message.codes
            if stream.codes is not None:
                stream.codes.append(codes)
            if message.ending:
                codes = np.pad(codes, [(0, codec.lookahead), (0, 0)], constant_values=-1)
            self.vocoder.add(
                stream.track, codes[:0] if stream.aborted else codes, partial(self.deliver, stream, message, reply)
            )

    def open(self, stream_id: str, opening: Opening) -> None:
        codec = self.vocoder.codec
        stream = self.streams[stream_id] = Stream(
            stream_id,
            codes=[] if opening.return_codes else None,
            samples_to_skip=codec.lookahead * codec.frame_samples,
            silence=LeadingSilence(codec.sample_rate) if opening.trim_silence else None,
        )
        if opening.primer is not None:
            self.vocoder.prime(stream.track, opening.primer)

    def for_listener(self, stream: Stream, samples: np.ndarray) -> np.ndarray:
        codec = self.vocoder.codec
        skipped = min(stream.samples_to_skip, len(samples))
        samples = samples[skipped:]
        stream.samples_to_skip -= skipped
        stream.frames += len(samples) // codec.frame_samples
        if stream.silence:
            samples = stream.silence.trim(samples)
        stream.track.deadline += len(samples) / codec.sample_rate
        stream.playing |= len(samples) > 0
        return np.rint(samples * 32767).astype(np.int16)

    def deliver(self, stream: Stream, message: Frames, reply: Reply, samples: np.ndarray) -> None:
        if stream.id not in self.streams:
            return reply.skip()
        if reply.cancelled:  # asking is a round trip to the server, so it is done once for a chunk
            self.drop(stream)
            return reply.skip()
        if stream.track.failed:
            self.drop(stream)
            return reply.fail(TritoneError("INTERNAL", "the codec failed on this stream"))
        audio, now = self.for_listener(stream, samples), time.monotonic()
        # An empty chunk gives a waiting client the stream's id, and shows Triton whether an HTTP client has left.
        is_heartbeat = not len(message.codes) or now - stream.last_reply >= HEARTBEAT_SECONDS
        if not (len(audio) or message.ending or (is_heartbeat and not stream.playing)):
            return reply.skip()
        info: dict[str, Any] = {} if stream.introduced else {"id": stream.id}
        stream.introduced, stream.last_reply = True, now
        if message.ending:
            del self.streams[stream.id]
            self.vocoder.release(stream.track)
            if message.ending.error:
                return reply.fail(TritoneError("INTERNAL", message.ending.error))
            info |= self.summary(stream, message.ending.info)
        reply.send(audio, self.vocoder.codec.sample_rate, info)

    def summary(self, stream: Stream, from_decoder: dict[str, Any]) -> dict[str, Any]:
        info = from_decoder | {"usage": from_decoder["usage"] | {"completion_tokens": stream.frames}}
        if stream.silence:
            info["trimmed_samples"] = stream.silence.trimmed
        if stream.aborted:
            info["finish_reason"] = "abort"
        if stream.codes is not None:
            info["codes"] = np.concatenate(stream.codes)[: stream.frames].tolist()
        return info

    def mute(self, stream: Stream) -> None:
        """No more audio, but the client still gets the stream's ending."""
        stream.aborted = True
        self.vocoder.release(stream.track)

    def drop(self, stream: Stream) -> None:
        """Nobody is listening any more."""
        del self.streams[stream.id]
        self.vocoder.release(stream.track)
        self.abort_decoder(stream.id)

    def expire(self) -> None:
        """Forget streams whose decoder has gone."""
        limit = time.monotonic() - IDLE_LIMIT_SECONDS
        for stream in [s for s in self.streams.values() if s.last_message < limit and not s.track.chunks]:
            self.drop(stream)
