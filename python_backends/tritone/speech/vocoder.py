"""Turns the chunks of many streams into audio, in shared calls of one codec."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tritone.models.device import upload
from tritone.models.streaming.codec import Codec
from tritone_client.limits import MAX_CHUNK_FRAMES

# A CPU is fastest while the activations of a call stay near its caches.
FRAMES_PER_CALL = {"cpu": MAX_CHUNK_FRAMES, "cuda": 64 * MAX_CHUNK_FRAMES}


@dataclass
class Chunk:
    codes: np.ndarray  # the frames not yet decoded
    deliver: Callable[[np.ndarray], None]  # given the chunk's float samples, which hold NaN if the codec failed
    decoded: list[np.ndarray] = field(default_factory=list)


@dataclass(eq=False)
class Track:
    """One stream's place in the codec."""

    chunks: deque[Chunk] = field(default_factory=deque)
    slot: int | None = None


class Vocoder:
    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.free_slots = list(range(codec.arena.slots))
        self.busy: dict[Track, None] = {}  # the tracks that have chunks, longest waiting first

    @property
    def slots_in_use(self) -> int:
        return self.codec.arena.slots - len(self.free_slots)

    @property
    def has_work(self) -> bool:
        return any(track.slot is not None or self.free_slots for track in self.busy)

    def warm_up(self) -> None:
        self.decode(np.zeros((1, 1, self.codec.codebooks), np.int64), np.array([0]))

    def add(self, track: Track, codes: np.ndarray, deliver: Callable[[np.ndarray], None]) -> None:
        """A track's chunks are delivered in order, empty ones too."""
        track.chunks.append(Chunk(codes, deliver))
        self.busy.setdefault(track)
        self.deliver_finished(track)

    def release(self, track: Track) -> None:
        """Free the track's slot. Chunks that are still waiting are delivered without audio."""
        self.busy.pop(track, None)
        if track.slot is not None:
            self.free_slots.append(track.slot)
            track.slot = None
        while track.chunks:
            track.chunks.popleft().deliver(np.zeros(0, np.float32))

    def next_batch(self) -> tuple[list[Track], int]:
        """The longest-waiting track, and those that can advance by as many frames with it."""
        batch: list[Track] = []
        frames = 0
        for track in self.busy:
            waiting = len(track.chunks[0].codes)
            if waiting < frames or (track.slot is None and not self.free_slots):
                continue
            if track.slot is None:
                track.slot = self.free_slots.pop()
                self.codec.arena.reset(track.slot)
            frames = frames or min(waiting, MAX_CHUNK_FRAMES)
            batch.append(track)
            if (len(batch) + 1) * frames > FRAMES_PER_CALL[self.codec.weights.device.type]:
                break
        return batch, frames

    def decode(self, codes: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return self.codec(**upload({"codes": codes, "slots": slots}, self.codec.weights.device)).cpu().numpy()

    def step(self) -> None:
        batch, frames = self.next_batch()
        codes = np.stack([track.chunks[0].codes[:frames] for track in batch])
        try:
            audio = self.decode(codes, np.array([track.slot for track in batch]))
        except Exception:  # such as running out of memory; it ends this batch's streams and no others
            logging.getLogger(__name__).exception("The codec failed")
            audio = np.full((len(batch), 1), np.nan, np.float32)
        for track, samples in zip(batch, audio, strict=True):
            chunk = track.chunks[0]
            chunk.codes = chunk.codes[frames:]
            chunk.decoded.append(samples)
            self.busy[track] = self.busy.pop(track)  # to the back of the line
            self.deliver_finished(track)

    def deliver_finished(self, track: Track) -> None:
        while track.chunks and not len(track.chunks[0].codes):
            chunk = track.chunks.popleft()
            chunk.deliver(np.concatenate([np.zeros(0, np.float32), *chunk.decoded]))
        if not track.chunks:
            self.busy.pop(track, None)
