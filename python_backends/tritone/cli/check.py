"""tritone check"""

from typing import Annotated

import typer

from tritone.cli import request_flags as flags
from tritone.cli.connecting import console, server_url
from tritone.cli.flags import with_settings
from tritone.settings import LaunchSettings

# bf16 has 8 bits, so one rounding of a logit near 16 is already 0.06. A broken graph is off by whole units.
LOGPROB_TOLERANCE = 0.25
WORD_ERROR_LIMIT = 0.15


@with_settings(LaunchSettings)
def check(
    settings: LaunchSettings,
    streams: Annotated[int, typer.Option(min=2, help="How many make the load.")] = 16,
    voice: flags.Voice = None,
    instructions: flags.Instructions = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    options: flags.Options = None,
) -> None:
    """Test this machine with a checkpoint. Exits with 1 if anything fails."""
    from tritone.server import machine, trial  # these need the server extra
    from tritone.speech.listening import transcribe, word_error_rate
    from tritone_client.bench.texts import sentences
    from tritone_client.connection import Connection

    failures = []

    def report(subject: str, finding: str, passed: bool) -> None:
        print(f"{'ok' if passed else 'FAILED':7}{subject}: {finding}", flush=True)
        failures.append(not passed)

    for finding in machine.findings():
        report(*finding)
    if any(failures):
        raise typer.Exit(1)

    texts, alone = sentences(seed=0)[:streams], min(streams, 4)
    inputs = {"voice": voice, "instructions": instructions, "ref_text": ref_text, "options": options}
    request = flags.build_request(ref_audio, text=texts[0], **inputs)
    with server_url(settings) as url, Connection(url) as connection:
        tuned = trial.greedy_traces(connection, request, texts[:5])
        runs = {
            "Alone": trial.speak_all(connection, request, texts[:alone], streams=1),
            f"{streams} streams": trial.speak_all(connection, request, texts, streams),
        }
    untuned = settings.model_copy(update={"eager": True, "quantize": None})
    with server_url(untuned) as url, Connection(url) as connection:
        plain = trial.greedy_traces(connection, request, texts[:5])

    gaps = [gap for pair in zip(tuned, plain, strict=True) for gap in trial.logprob_gaps(*pair)]
    agreement = (
        f"logprobs differ by {sum(gaps) / len(gaps):.4f} on average and {max(gaps):.4f} at most, over {len(gaps)} codes"
    )
    report("Against eager, unquantized", agreement, max(gaps) <= LOGPROB_TOLERANCE or bool(settings.quantize))
    for name, (clips, speed) in runs.items():
        with console.status("Listening with whisper-base"):
            errors = word_error_rate(texts[: len(clips)], transcribe(clips))
        report(name, f"{speed:.2f} audio s/s, {errors:.1%} word errors", errors <= WORD_ERROR_LIMIT)
    raise typer.Exit(any(failures))
