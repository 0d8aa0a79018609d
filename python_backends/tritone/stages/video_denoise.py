"""Video stage 2: text states in, latents out. Every other message passes through."""

from collections.abc import Generator, Mapping
from functools import partial
from typing import Any

from tritone.stages.exchange import Responder, message_input
from tritone.stages.metrics import Metric
from tritone.stages.video_messages import READER, Denoised, Encoded, Ending, Progress
from tritone.stages.video_stage import VideoStage, logged
from tritone.video.jobs import Job
from tritone.video.team import Team


class DenoiseStage(VideoStage):
    def load(self, arguments: Mapping[str, str]) -> None:
        self.denoiser = Team("denoiser", self.recipe, self.settings)
        self.steps = Metric(arguments, "video_steps_total")
        self.waiting = Metric(arguments, "videos_waiting")

    def receive(self, request: Any, responder: Responder) -> None:
        match message := READER.decode(message_input(request)):
            case Encoded():
                return self.jobs.add(
                    message.id, Job(self.denoise(message, responder), partial(end, message, responder))
                )
            case Ending():
                self.jobs.drop(message.id)
        responder.forward(message)

    def denoise(self, clip: Encoded, responder: Responder) -> Generator[None, None, None]:
        responder.forward(Progress(clip.id, 0, clip.usage), final=False)
        for number, step in enumerate(self.denoiser(clip.plan, clip.prompt, clip.negative), 1):
            self.steps.add()
            responder.forward(Progress(clip.id, number, {"forward_passes": step.passes}), final=False)
            yield
        latents = {modality: tensor.float().cpu().numpy() for modality, tensor in step.latents.items()}
        responder.forward(Denoised(clip.id, latents, step.sigmas), final=False)

    def keep_house(self) -> None:
        self.denoiser.check()
        self.waiting.set(len(self.jobs.waiting))

    def finalize(self) -> None:
        super().finalize()
        self.denoiser.close()


def end(clip: Encoded, responder: Responder, error: Exception | None) -> None:
    if error:  # in band: an error of this stage's own would never reach the last
        responder.forward(Ending(clip.id, str(logged(error))))
    else:
        responder.skip()
