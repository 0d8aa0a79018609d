"""One request in the decoder stage."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tritone.engine.job import Job, Outcome
from tritone.models.frame_model import FrameModel
from tritone.speech.messages import Ending, Frames, Opening, Start
from tritone.speech.pacing import chunk_ends
from tritone.speech.preparation import frame_budget
from tritone.speech.rollout import rollout_trace
from tritone.stages.triton import Responder

Due = tuple["Stream", int, Outcome | None]  # a stream, how many frames it has, and its end if it has ended


class Stream:
    """As the engine's listener it only posts what is due: sending would hold up the scheduler."""

    def __init__(
        self, start: Start, model: FrameModel, context: int, responder: Responder, post: Callable[[Due], None]
    ) -> None:
        self.start, self.model, self.responder, self.post = start, model, responder, post
        self.job = Job(start.utterance.prompt, frame_budget(start, context, model.delay) + model.delay, listener=self)
        self.chunk_ends = chunk_ends(start.first_chunk_frames, start.utterance.lookahead)
        self.chunk_end = next(self.chunk_ends)
        self.opening: Opening | None = Opening(start.utterance.primer, start.return_codes, start.trim_silence)
        self.frames_sent = 0
        self.began = self.last_sent = time.monotonic()

    @property
    def frames(self) -> int:
        return max(len(self.job.rows) - self.model.delay, 0)

    def on_row(self, job: Job) -> None:
        if self.frames == self.chunk_end and len(job.rows) < job.max_rows:
            self.chunk_end = next(self.chunk_ends)
            self.post((self, self.frames, None))

    def on_end(self, job: Job, outcome: Outcome) -> None:
        self.post((self, self.frames, outcome))

    def send(self, frames: int, outcome: Outcome | None) -> None:
        codes = self.model.frames(self.job.generated(self.frames_sent, frames + self.model.delay))
        message = Frames(self.start.id, codes, self.opening, self.ending(outcome) if outcome else None)
        self.opening, self.frames_sent, self.last_sent = None, frames, time.monotonic()
        self.responder.forward(message, final=outcome is not None)

    def ending(self, outcome: Outcome) -> Ending:
        job = self.job
        info: dict[str, Any] = {
            "finish_reason": outcome.reason,
            "seed": job.prompt.seed,
            "usage": {"prompt_tokens": len(job.prompt.rows), "cached_tokens": outcome.cached_rows},
            "engine_time_s": round(time.monotonic() - self.began, 4),
            "preemptions": outcome.preemptions,
            "weight_version": job.weight_version,
        }
        if warnings := self.start.utterance.warnings:
            info["warnings"] = warnings
        if self.start.return_trace:
            logprobs = np.array(job.logprobs) if self.start.return_logprob else None
            info["omni_rollout"] = rollout_trace(self.model, job.generated(), logprobs)
        return Ending(info, outcome.error)
