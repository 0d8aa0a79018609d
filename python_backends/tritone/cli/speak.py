"""tritone speak"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tritone.cli import request_flags as flags
from tritone.cli.connecting import server_url
from tritone.cli.flags import with_settings
from tritone.cli.text_files import lines_of, read_text
from tritone.settings import LaunchSettings
from tritone_client.schema import is_blank

OUTPUT = "A file, whose extension is its format; a folder/ for one file a line; or - for standard output."
SUFFIX_FORMATS = {"ogg": "opus", "raw": "pcm", "ulaw": "mulaw"}


@with_settings(LaunchSettings)
def speak(
    context: typer.Context,
    settings: LaunchSettings,
    output: Annotated[str, typer.Option("--output", "-o", help=OUTPUT)],
    text: Annotated[str | None, typer.Argument(help="What to say. Default: --file, or standard input.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", exists=True, dir_okay=False, help="A text.")] = None,
    format: Annotated[str | None, typer.Option(help="wav, mp3, opus, aac, flac, pcm or mulaw.")] = None,
    subtitles: Annotated[Path | None, typer.Option(callback=flags.writable, help="An .srt or .vtt to write.")] = None,
    streams: Annotated[int, typer.Option(min=1, max=256, help="Lines at once, into a folder.")] = 16,
    url: flags.Url = None,
    voice: flags.Voice = None,
    language: flags.Language = None,
    instructions: flags.Instructions = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    options: flags.Options = None,
) -> None:
    """Speak a sentence, a book or a list of lines. Run it again to resume."""
    from tritone.cli.narration import Narration  # slow to import, and --help has no use for them
    from tritone_client.client import Client
    from tritone_client.encoding import FORMATS
    from tritone_client.recording.subtitles import SUFFIXES

    flags.refuse_model_beside_url(context)
    path = Path(output)
    to_folder = output.endswith("/") or path.is_dir()
    to_stream = output == "-" or (path.exists() and not to_folder and not path.is_file())
    suffix = "wav" if to_folder or to_stream else path.suffix.lower().removeprefix(".")
    if (format := format or SUFFIX_FORMATS.get(suffix, suffix)) not in FORMATS:
        raise typer.BadParameter(f"{format!r} is not one of {', '.join(FORMATS)}", param_hint="--output or --format")
    if subtitles and (to_folder or subtitles.suffix.lower() not in SUFFIXES):
        raise typer.BadParameter("must end in .srt or .vtt, and goes with one audio file", param_hint="--subtitles")
    if output == "-" and sys.stdout.isatty():
        raise typer.BadParameter("is a terminal; pipe it to a player, such as: | ffplay -", param_hint="--output")
    if not (to_folder or to_stream):
        flags.writable(path)
    inputs = {"voice": voice, "language": language, "instructions": instructions, "ref_text": ref_text}
    request = flags.build_request(ref_audio, text="checked later", options=options, **inputs)
    text = text_to_speak(text, file)

    with server_url(settings, url) as address, Client(address) as client:
        narration = Narration(client, request, format)
        if to_folder:
            narration.into_folder(lines_of(text), path, streams)
        else:
            narration.into_file(text, None if output == "-" else path, to_stream, subtitles)


def text_to_speak(text: str | None, file: Path | None) -> str:
    if text is not None and file:
        raise typer.BadParameter("cannot be used with a text on the command line", param_hint="--file")
    if text is None and not file and sys.stdin.isatty():
        raise typer.BadParameter("give a text, --file, or pipe the text in", param_hint="TEXT")
    if text in (None, "-"):
        return read_text(file, "--file" if file else "standard input")
    try:
        text = os.fsencode(text).decode()
    except UnicodeDecodeError:
        raise typer.BadParameter("is not UTF-8", param_hint="TEXT") from None
    if is_blank(text):
        raise typer.BadParameter("is blank", param_hint="TEXT")
    return text
