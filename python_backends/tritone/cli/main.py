"""The entry point, and the one place where errors become messages."""

import gc
import signal
import sys

import typer

from tritone.cli.bench import bench
from tritone.cli.check import check
from tritone.cli.gateway import gateway
from tritone.cli.repository import repository
from tritone.cli.serve import serve
from tritone.cli.speak import speak
from tritone.cli.video import video
from tritone.cli.voices import voices
from tritone.models.checkpoint import CheckpointError
from tritone.server.errors import ServerError
from tritone_client.errors import TritoneError

app = typer.Typer(
    help="Streaming speech and video from NVIDIA Triton.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in speak, serve, gateway, video, repository, bench, check:
    app.command()(command)
app.add_typer(voices, name="voices")


def main() -> None:
    # Unwind as for Ctrl-C, so that the server is removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)
    try:
        app()
    except (CheckpointError, ServerError, TritoneError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        role, extra = ("the gateway", "gateway") if sys.argv[1] == "gateway" else ("a server", "triton")
        sys.exit(f"error: {error}. To run {role}, install Tritone with its [{extra}] extra.")
    finally:
        gc.freeze()  # or leaving walks all that was imported, which takes a sixth of a short command's time
