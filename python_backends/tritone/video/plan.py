"""A request with every default filled in and every value checked against the checkpoint."""

from dataclasses import dataclass

from tritone.video.recipe import Recipe
from tritone_client import limits
from tritone_client.errors import invalid
from tritone_client.joins import random_seed
from tritone_client.video_description import Sizes
from tritone_client.video_request import OutputFormat, VideoRequest


@dataclass(frozen=True)
class Plan:
    width: int
    height: int
    num_frames: int
    steps: int
    guidance_scales: tuple[float, float]  # of the first expert and of the second; 1 is no guidance
    cfg_gate: float
    seed: int
    output_format: OutputFormat

    @property
    def guided(self) -> bool:
        return max(self.guidance_scales) > 1


def size(name: str, wanted: int | None, sizes: Sizes) -> int:
    if wanted is None or wanted in sizes.values:
        return wanted or sizes.default
    nearest = " or ".join(map(str, sorted(sizes.nearest(wanted))))
    raise invalid(f"options.{name}", f"this model cannot make {wanted}; the nearest it can is {nearest}")


def plan_clip(request: VideoRequest, recipe: Recipe) -> Plan:
    options = request.options
    width, height, frames = (
        size(name, getattr(options, name), getattr(recipe, name)) for name in ("width", "height", "num_frames")
    )
    if width * height * frames > limits.MAX_VIDEO_PIXELS:
        raise invalid("options", f"width x height x num_frames is more than {limits.MAX_VIDEO_PIXELS:,}")
    steps = options.num_inference_steps or recipe.steps
    if recipe.schedule.pinned_steps not in (None, steps):
        raise invalid("options.num_inference_steps", f"this checkpoint was distilled for exactly {recipe.steps}")
    if options.guidance_scale_2 and recipe.boundary is None:
        raise invalid("options.guidance_scale_2", "this checkpoint has no second expert")
    scale = options.guidance_scale or recipe.guidance_scale or 1.0
    seed = random_seed() if options.seed is None else options.seed
    scales = scale, options.guidance_scale_2 or scale
    plan = Plan(width, height, frames, steps, scales, options.cfg_gate, seed, options.output_format)
    if plan.guided and recipe.guidance_scale is None:
        raise invalid("options.guidance_scale", "must be 1: this checkpoint has its guidance distilled in")
    if not plan.guided and (request.negative_prompt or plan.cfg_gate < 1):
        name = "negative_prompt" if request.negative_prompt else "options.cfg_gate"
        raise invalid(name, "needs a guidance_scale above 1" if recipe.guidance_scale else "this model has no guidance")
    return plan
