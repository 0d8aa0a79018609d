"""tritone bench"""

import importlib.util
import itertools
import json
import secrets
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from tritone.cli import request_flags as flags
from tritone.cli.text_files import lines_of, read_text


def bench(
    url: Annotated[str, typer.Option(help="HOST:GRPC_PORT[/NAME] of a running server.")] = "localhost:8001",
    streams: Annotated[list[int] | None, typer.Option(min=1, help="Keep this many requests open. Repeatable.")] = None,
    rate: Annotated[list[float] | None, typer.Option(min=0.001, help="Poisson requests a second. Repeatable.")] = None,
    search: Annotated[
        int | None, typer.Option(min=1, help="Find the most streams within the limits, up to this.")
    ] = None,
    max_first_audible_ms: Annotated[float, typer.Option(help="The search's limit at p95.")] = 500,
    max_stalled: Annotated[float, typer.Option(min=0, max=1, help="The share of requests that may stall.")] = 0.01,
    requests: Annotated[
        int | None, typer.Option(min=1, help="In each run. Default: 4 a stream, or 30 s of a rate.")
    ] = None,
    texts: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="One text a line, used in turn.")
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", callback=flags.writable, help="Write the results.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(callback=flags.writable, help="Draw them to a PNG, SVG or PDF.")] = None,
    voice: flags.Voice = None,
    language: flags.Language = None,
    instructions: flags.Instructions = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    options: flags.Options = None,
) -> None:
    """Measure a running server under load."""
    from tritone_client.bench import load, report  # slow to import, and --help has no use for them
    from tritone_client.bench.texts import sentences
    from tritone_client.connection import Connection

    if sum(map(bool, (streams, rate, search))) > 1:
        raise typer.BadParameter("choose one of --streams, --rate and --search")
    if plot:
        require_plotting(plot)
    lines = itertools.cycle(lines_of(read_text(texts, "--texts")) if texts else sentences(secrets.randbits(32)))
    inputs = {"voice": voice, "language": language, "instructions": instructions, "ref_text": ref_text}
    request = flags.build_request(ref_audio, text=next(lines), options=options, **inputs)
    console, summaries = Console(markup=False, highlight=False), []

    def measure(streams: int = 1, rate: float | None = None) -> report.Summary:
        count = requests or max(round(30 * rate) if rate else 4 * streams, 8)
        with console.status(f"{count} requests at {rate or streams:g}"):
            heard, seconds = load.run(load.Load(url, request, list(itertools.islice(lines, count)), streams, rate))
        summaries.append(report.Summary.of(rate or streams, heard, seconds))
        return summaries[-1]

    with Connection(url) as connection:
        list(connection.stream(request))  # warms the voice up, and fails early on a request that cannot work
    most = None
    if search:
        most = report.most_streams(lambda count: measure(count).within(max_first_audible_ms, max_stalled), search)
    elif rate:
        for value in rate:
            measure(rate=value)
    else:
        for count in streams or [1]:
            measure(count)

    summaries.sort(key=lambda summary: summary.load)
    load_name = "Requests/s" if rate else "Streams"
    console.print(report.table(summaries, load_name))
    for error in sorted({error for summary in summaries for error in summary.errors})[:5]:
        console.print(error)
    if most is not None:
        console.print(f"Most streams within the limits: {most}")
    if json_file:
        results = {"load": load_name.lower(), "most_streams": most, "runs": list(map(asdict, summaries))}
        json_file.write_text(json.dumps(results, indent=2) + "\n")
    if plot:
        report.plot(summaries, load_name, plot)


def require_plotting(path: Path) -> None:
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("must end in .png, .svg or .pdf", param_hint="--plot")
    if not importlib.util.find_spec("matplotlib"):
        raise typer.BadParameter("needs Tritone's [bench] extra", param_hint="--plot")
