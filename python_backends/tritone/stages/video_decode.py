"""Video stage 3: latents in, a file out. Every clip ends here, however it ends."""

import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from tritone.speech.messages import Describe
from tritone.stages.exchange import Responder, message_input, message_tensor
from tritone.stages.identity import names
from tritone.stages.metrics import Histogram, Metric, outcome_counter
from tritone.stages.stub import log_request
from tritone.stages.video_messages import READER, SILENCE_SECONDS, Denoised, Ending, Heartbeat, Opening, Progress
from tritone.stages.video_stage import VideoStage, logged
from tritone.video.jobs import Job
from tritone.video.output import pieces
from tritone.video.team import Team
from tritone_client.control import AbortAction
from tritone_client.errors import TritoneError

NO_VIDEO = {"video": np.empty(0, np.uint8)}
OUTCOMES = "stop", "abort", "error", "deadline"
LATENCIES = 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000


@dataclass
class Clip:
    opening: Opening
    responder: Responder  # the opening's, through which every response goes, so that they keep their order
    heard: float = field(default_factory=time.monotonic)
    usage: dict[str, int] = field(default_factory=dict)
    sigmas: dict[str, list[float]] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)

    def mark(self, moment: str) -> None:
        self.timings.setdefault(f"{moment}_s", round(time.monotonic() - self.opening.received, 4))


class DecodeStage(VideoStage):
    def load(self, arguments: Mapping[str, str]) -> None:
        self.decoder = Team("decoder", self.recipe, self.settings)
        self.clips: dict[str, Clip] = {}
        self.outcomes = {outcome: outcome_counter(arguments, outcome) for outcome in OUTCOMES}
        self.open_requests = Metric(arguments, "requests_open")
        self.waiting = Metric(arguments, "videos_waiting")
        self.first_frame = Histogram(arguments, "first_frame_seconds", LATENCIES)

    def receive(self, request: Any, responder: Responder) -> None:
        message = READER.decode(message_input(request))
        if isinstance(message, Describe):
            return responder.respond(NO_VIDEO, message.info)
        if isinstance(message, Opening):
            return self.open(message, responder)
        if not (clip := self.clips.get(message.id)):
            if not isinstance(message, Ending):
                self.release(message.id)
        elif responder.cancelled:
            self.end(message.id, "abort")
        else:
            self.follow(clip, message)
        responder.skip()

    def open(self, opening: Opening, responder: Responder) -> None:
        plan = opening.plan
        facts = {name: getattr(plan, name) for name in ("width", "height", "num_frames", "steps", "seed")}
        responder.respond(NO_VIDEO, {"id": opening.id, "fps": self.recipe.fps} | facts, final=False)
        self.clips[opening.id] = Clip(opening, responder)
        self.open_requests.set(len(self.clips))

    def follow(self, clip: Clip, message: Any) -> None:
        match message:
            case Heartbeat():
                clip.heard = time.monotonic()
            case Progress():
                clip.mark("started")
                clip.usage |= message.usage
                clip.responder.respond(NO_VIDEO, {"step": message.step}, final=False)
            case Denoised():
                clip.mark("denoised")
                clip.sigmas = message.sigmas
                self.jobs.add(message.id, Job(self.decode(clip, message), partial(self.finish, message.id)))
            case Ending(error=str(error)):
                self.end(message.id, "error", TritoneError.from_triton(error))
            case Ending():
                self.end(message.id, "abort")

    def decode(self, clip: Clip, message: Denoised) -> Generator[None, None, None]:
        for piece, frames in pieces(clip.opening.plan, self.recipe.fps, self.decoder, message.latents):
            with self.lock:
                if len(piece) and message.id in self.clips:
                    clip.mark("first_frame")
                    clip.responder.respond({"video": piece}, {"frames": frames}, final=False)
            yield

    def finish(self, clip_id: str, error: Exception | None) -> None:
        if error:
            self.end(clip_id, "error", logged(error))
        else:  # a job that was dropped has ended already, unless the stage is closing
            self.end(clip_id, "abort" if self.closing.is_set() else "stop")

    def end(self, clip_id: str, outcome: str, error: TritoneError | None = None) -> None:
        with self.lock:
            if not (clip := self.clips.pop(clip_id, None)):
                return
            clip.mark("total")
            self.jobs.drop(clip_id)
            self.release(clip_id)
            self.outcomes[outcome].add()
            self.open_requests.set(len(self.clips))
            if "first_frame_s" in clip.timings:
                self.first_frame.observe(clip.timings["first_frame_s"])
            log_request(self.ensemble, clip_id, finish_reason=outcome, **clip.usage, **clip.timings)
            if error:
                return clip.responder.fail(error)
            summary = {"finish_reason": outcome, "seed": clip.opening.plan.seed, "sigmas": clip.sigmas}
            summary |= {"usage": clip.usage, "timings": clip.timings} | names(self.settings)
            clip.responder.respond(NO_VIDEO, summary)

    def release(self, clip_id: str) -> None:
        """Triton ends a request, and passes on its error, only when the earlier stages have let go of it."""
        abort = AbortAction(id=clip_id).model_dump_json().encode()
        self.neighbours.tell("denoise", message_tensor(Ending(clip_id)))
        self.neighbours.tell("encode", backend.Tensor("options", np.array([abort], object)))

    def keep_house(self) -> None:
        now = time.monotonic()
        for clip_id, clip in list(self.clips.items()):
            if (clip.opening.deadline or now) < now:
                late = TritoneError("DEADLINE_EXCEEDED", "the video did not end within the request's timeout")
                self.end(clip_id, "deadline", late)
            elif clip.heard < now - SILENCE_SECONDS:
                self.end(clip_id, "abort", TritoneError("UNAVAILABLE", "the first stage has fallen silent"))
        self.decoder.check()
        self.waiting.set(len(self.jobs.waiting))

    def finalize(self) -> None:
        super().finalize()
        self.decoder.close()
