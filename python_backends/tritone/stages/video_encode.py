"""Video stage 1: admit the request, and turn its prompts into text states."""

import secrets
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import Struct

from tritone.speech.messages import Describe
from tritone.speech.pacing import HEARTBEAT_SECONDS, ROUND_SECONDS
from tritone.stages.admission import admit
from tritone.stages.exchange import Responder, message_tensor, text_inputs, timeout_seconds
from tritone.stages.identity import identity
from tritone.stages.metrics import outcome_counter
from tritone.stages.stub import announce
from tritone.stages.video_messages import SILENCE_SECONDS, Encoded, Ending, Heartbeat, Inquiry, Opening
from tritone.stages.video_stage import VideoStage, logged
from tritone.video.jobs import Job
from tritone.video.plan import Plan, plan_clip
from tritone.video.text import TextStates, Tokens
from tritone_client.control import AbortAction, DescribeAction
from tritone_client.video_request import VideoRequest, parse_video_tensors

AT_WORK = 2  # the oldest clips: one is being decoded while the next is denoised


@dataclass
class Admitted:
    responder: Responder
    rounds: int = 0

    def is_due(self, every_seconds: float) -> bool:
        return self.rounds % round(every_seconds / ROUND_SECONDS) == 0


class EncodeStage(VideoStage):
    def load(self, arguments: Mapping[str, str]) -> None:
        if self.recipe.notice:
            announce(self.recipe.notice)
        self.text = TextStates(self.recipe, self.settings)
        self.clips: dict[str, Admitted] = {}
        self.refusals = outcome_counter(arguments, "refused")

    def receive(self, request: Any, responder: Responder) -> None:
        match parsed := parse_video_tensors(text_inputs(request)):
            case VideoRequest():
                self.open(parsed, responder, timeout_seconds(request))
            case AbortAction():  # from a client, or from the last stage once the clip has ended
                if clip := self.clips.pop(parsed.id, None):
                    clip.responder.skip()
                self.jobs.drop(parsed.id)
                responder.forward(Ending(parsed.id))
            case DescribeAction():
                own = {"kind": "video", "device": self.device.type, "open_requests": len(self.clips)}
                responder.forward(Describe(own | identity(self.settings) | self.recipe.abilities()))

    def open(self, request: VideoRequest, responder: Responder, timeout: float | None) -> None:
        received, plan = time.monotonic(), plan_clip(request, self.recipe)
        admit(self.settings, len(self.clips), AT_WORK + self.settings.max_waiting, self.refusals)
        texts = {"prompt": request.prompt} | ({"negative_prompt": request.negative_prompt or ""} if plan.guided else {})
        prompts, clip_id = [self.text.tokenize(*text) for text in texts.items()], secrets.token_hex(16)
        responder.forward(Opening(clip_id, plan, received, timeout and received + timeout), final=False)
        self.clips[clip_id] = Admitted(responder)
        self.jobs.add(clip_id, Job(self.encode(clip_id, plan, prompts), partial(self.report, clip_id)))

    def encode(self, clip_id: str, plan: Plan, prompts: list[Tokens]) -> Generator[None, None, None]:
        cached = sum(len(tokens) for tokens in prompts if tokens in self.text.cache)
        usage, states = {"prompt_tokens": sum(map(len, prompts)), "cached_tokens": cached}, []
        for tokens in prompts:
            states.append(self.text(tokens))
            yield
        self.send(clip_id, Encoded(clip_id, plan, states[0], states[1] if plan.guided else None, usage))

    def report(self, clip_id: str, error: Exception | None) -> None:
        if error:
            self.send(clip_id, Ending(clip_id, str(logged(error))))

    def send(self, clip_id: str, message: Struct) -> None:
        with self.lock:
            if clip := self.clips.get(clip_id):
                clip.responder.forward(message, final=False)

    def keep_house(self) -> None:
        for place, (clip_id, clip) in enumerate(self.clips.items()):
            clip.rounds += 1
            if place < AT_WORK or clip.is_due(HEARTBEAT_SECONDS):
                self.send(clip_id, Heartbeat(clip_id))
            if clip.is_due(SILENCE_SECONDS):
                self.neighbours.tell("decode", message_tensor(Inquiry(clip_id)))
