"""tritone video"""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from tritone.cli import request_flags as flags
from tritone.cli.connecting import console, server_url
from tritone.cli.flags import with_settings
from tritone.settings import LaunchSettings
from tritone_client.schema import read_options
from tritone_client.settings import Several
from tritone_client.video_request import VideoOptions, VideoRequest

DEFAULT_CHECKPOINT = "Wan-AI/Wan2.1-T2V-1.3B-Diffusers"
Count = Annotated[int | None, typer.Option(help="Default: the checkpoint's.")]


class VideoLaunchSettings(LaunchSettings):
    model: Several = Field([DEFAULT_CHECKPOINT], description="A hub name with an optional @revision, or a folder.")


@with_settings(VideoLaunchSettings)
def video(
    context: typer.Context,
    settings: VideoLaunchSettings,
    prompt: Annotated[str, typer.Argument(help="What to show.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, callback=flags.writable, help="The MP4 file to write.")
    ],
    url: flags.Url = None,
    negative_prompt: Annotated[str | None, typer.Option(help="What to steer away from.")] = None,
    width: Count = None,
    height: Count = None,
    num_frames: Count = None,
    num_inference_steps: Count = None,
    seed: Annotated[int | None, typer.Option(help="Default: random.")] = None,
    options: Annotated[str | None, typer.Option(help="""A JSON object, such as '{"cfg_gate": 0.5}'.""")] = None,
) -> None:
    """Write a video to a file."""
    from tritone_client.client import Client  # slow to import, and --help has no use for it
    from tritone_client.recording.files import replacing

    flags.refuse_model_beside_url(context)
    if not isinstance(given := read_options({"options": os.fsencode(options or "")}), dict):
        raise typer.BadParameter("must be a JSON object", param_hint="--options")
    given |= {name: value for name in VideoOptions.model_fields if (value := context.params.get(name)) is not None}
    request = VideoRequest.checked({"prompt": prompt, "negative_prompt": negative_prompt, "options": given})
    if output.suffix.lower() != (suffix := ".npz" if request.options.output_format == "latents" else ".mp4"):
        raise typer.BadParameter(f"must end in {suffix}", param_hint="--output")
    if not url:
        check_locally(request, settings)

    with (
        replacing(output) as file,
        server_url(settings, url) as address,
        Client(address, "video") as client,
        closing(client.stream_video(prompt, negative_prompt, **given)) as stream,
        Progress("{task.description}", BarColumn(), TimeElapsedColumn(), console=console, transient=True) as bar,
    ):
        task = bar.add_task("Waiting", total=1)
        for piece in stream:
            file.write(piece.data)
            bar.update(task, completed=piece.progress, description=activity(piece.info))
        piece.check_complete()
    info = piece.info
    console.print(
        f"Wrote {info['num_frames']} frames of {info['width']}x{info['height']} to {output}, seed {info['seed']}"
    )


def activity(info: dict[str, Any]) -> str:
    if info.get("step") == info["steps"]:
        return f"Decoding {info.get('frames', 0)}/{info['num_frames']}"
    return f"Denoising {info['step']}/{info['steps']}" if "step" in info else "Waiting"


def check_locally(request: VideoRequest, settings: LaunchSettings) -> None:
    """Before the model is loaded, which takes minutes."""
    from tritone.locate import checkpoint_folder  # these need the server extra
    from tritone.server.repository import split_name
    from tritone.video.plan import plan_clip
    from tritone.video.recipe import read_recipe

    _, checkpoint = split_name(settings.model[0])
    plan_clip(request, read_recipe(checkpoint_folder(checkpoint), settings.video_ranks))
