"""The request's inputs as flags, for each command that sends one."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tritone_client.request import SpeechRequest, parse_tensors

Url = Annotated[str | None, typer.Option(help="HOST:GRPC_PORT[/NAME] of a running server. Without it, one is started.")]
Voice = Annotated[str | None, typer.Option(help="A preset or a stored voice.")]
Language = Annotated[str | None, typer.Option(help="Such as english. Default: auto.")]
Instructions = Annotated[str | None, typer.Option(help="How to speak, or the voice to design.")]
RefAudio = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A clip to clone.")]
RefText = Annotated[str | None, typer.Option(help="What is said in that clip.")]
Options = Annotated[str | None, typer.Option(help="""A JSON object, such as '{"seed": 7}'.""")]


def build_request(ref_audio: Path | None, **inputs: str | None) -> SpeechRequest:
    tensors = {name: os.fsencode(value) for name, value in inputs.items() if value is not None}
    request = parse_tensors(tensors | ({"ref_audio": ref_audio.read_bytes()} if ref_audio else {}))
    if not isinstance(request, SpeechRequest):
        raise typer.BadParameter("an action is not an option of speech", param_hint="--options")
    return request


def refuse_model_beside_url(context: typer.Context) -> None:
    if context.params["url"] and context.params["model"]:
        raise typer.BadParameter("cannot be used with --url: that server has its model", param_hint="--model")


def writable(path: Path | None) -> Path | None:
    """Checked before the work, which can take minutes."""
    if path and not os.access(path.parent, os.W_OK):
        raise typer.BadParameter(f"cannot write to the folder {path.parent}")
    return path
