"""The codec stage's streams: messages from the decoder in, responses to the client out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from tritone.speech.messages import Abort, Answer, CodecMessage, Frames
from tritone.speech.pacing import SILENCE_LIMIT_SECONDS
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
    track: Track = field(default_factory=Track)
    last_message: float = field(default_factory=time.monotonic)
    frames: int = 0  # delivered
    introduced: bool = False
    aborted: bool = False
    spoiled: bool = False  # the codec failed on its primer


class Playback:
    def __init__(self, vocoder: Vocoder, abort_decoder: Callable[[str], Any]) -> None:
        self.vocoder, self.abort_decoder = vocoder, abort_decoder
        self.streams: dict[str, Stream] = {}

    def receive(self, message: CodecMessage, reply: Reply) -> None:
        codec = self.vocoder.codec
        if isinstance(message, Answer):
            return reply.send(np.zeros(0, np.int16), codec.sample_rate, message.info)
        if isinstance(message, Frames) and message.opening:
            stream = Stream(
                message.id, [] if message.opening.return_codes else None, codec.lookahead * codec.frame_samples
            )
            self.streams[message.id] = stream
            if message.opening.primer is not None:
                self.vocoder.add(stream.track, message.opening.primer, deliver=partial(self.primed, stream))
        if message.id not in self.streams:
            return reply.skip()
        stream = self.streams[message.id]
        stream.last_message = time.monotonic()
        if isinstance(message, Abort):
            self.silence(stream)
            reply.skip()
        elif reply.cancelled:
            self.drop(stream)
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

    def primed(self, stream: Stream, samples: np.ndarray) -> None:
        stream.spoiled = not np.isfinite(samples).all()

    def deliver(self, stream: Stream, message: Frames, reply: Reply, samples: np.ndarray) -> None:
        if stream.id not in self.streams:
            return reply.skip()
        if reply.cancelled:
            self.drop(stream)
            return reply.skip()
        if stream.spoiled or not np.isfinite(samples).all():
            self.drop(stream)
            return reply.fail(TritoneError("INTERNAL", "the codec failed on this stream"))
        skipped = min(stream.samples_to_skip, len(samples))
        samples = samples[skipped:]
        stream.samples_to_skip -= skipped
        stream.frames += len(samples) // self.vocoder.codec.frame_samples
        info: dict[str, Any] = {} if stream.introduced else {"id": stream.id}
        stream.introduced = True
        if message.ending:
            del self.streams[stream.id]
            self.vocoder.release(stream.track)
            if message.ending.error:
                return reply.fail(TritoneError("INTERNAL", message.ending.error))
            info |= self.summary(stream, message.ending.info)
        elif not len(samples) and stream.frames:
            return reply.skip()  # a heartbeat is of use only to a client that is still waiting for audio
        reply.send(np.rint(samples * 32767).astype(np.int16), self.vocoder.codec.sample_rate, info)

    def summary(self, stream: Stream, from_decoder: dict[str, Any]) -> dict[str, Any]:
        info = from_decoder | {"usage": from_decoder["usage"] | {"completion_tokens": stream.frames}}
        if stream.aborted:
            info["finish_reason"] = "abort"
        if stream.codes is not None:
            info["codes"] = np.concatenate(stream.codes)[: stream.frames].tolist()
        return info

    def silence(self, stream: Stream) -> None:
        """No more audio, but the client still gets the stream's ending."""
        stream.aborted = True
        self.vocoder.release(stream.track)

    def drop(self, stream: Stream) -> None:
        """Nobody is listening any more."""
        del self.streams[stream.id]
        self.vocoder.release(stream.track)
        self.abort_decoder(stream.id)

    def advance(self) -> None:
        """Decode one batch, if there is one, and forget streams whose decoder has gone."""
        if self.vocoder.has_work:
            self.vocoder.step()
        limit = time.monotonic() - SILENCE_LIMIT_SECONDS
        for stream in [s for s in self.streams.values() if s.last_message < limit and not s.track.chunks]:
            self.drop(stream)
