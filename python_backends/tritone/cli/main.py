"""The entry point, and the one place where errors become messages."""

import signal
import sys

import typer

from tritone.cli.bench import bench
from tritone.cli.check import check
from tritone.cli.serve import serve
from tritone.cli.speak import speak
from tritone.models.checkpoint import CheckpointError
from tritone.server.errors import ServerError
from tritone_client.errors import TritoneError

app = typer.Typer(
    help="Streaming speech from NVIDIA Triton.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(speak)
app.command()(serve)
app.command()(bench)
app.command()(check)


def main() -> None:
    # Unwind as for Ctrl-C, so that the server is removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        app()
    except (CheckpointError, ServerError, TritoneError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. To run a server, install Tritone with its [triton] extra.")
