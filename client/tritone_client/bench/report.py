"""What a run amounts to."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from rich.table import Table

from tritone_client.bench.listener import Heard

PERCENTILES = 50, 95, 99


def percentiles_ms(seconds: Iterable[float | None]) -> dict[str, float]:
    known = [1000 * value for value in seconds if value is not None]
    return {f"p{p}": round(float(np.percentile(known, p)), 1) for p in PERCENTILES} if known else {}


@dataclass(frozen=True)
class Summary:
    load: float  # streams, or requests a second
    requests: int
    audio_seconds_per_second: float
    first_audio_ms: dict[str, float]
    first_audible_ms: dict[str, float]
    underruns: int
    requests_with_underruns: int
    errors: dict[str, int]

    @classmethod
    def of(cls, load: float, heard: Sequence[Heard], seconds: float) -> Self:
        return cls(
            load,
            len(heard),
            round(sum(one.audio_seconds for one in heard) / seconds, 3),
            percentiles_ms(one.first_audio for one in heard),
            percentiles_ms(one.first_audible for one in heard),
            sum(one.underruns for one in heard),
            sum(one.underruns > 0 for one in heard),
            dict(Counter(one.error for one in heard if one.error)),
        )

    def within(self, first_audible_ms: float, underrun_share: float) -> bool:
        in_time = self.first_audible_ms.get("p95", np.inf) <= first_audible_ms
        return in_time and not self.errors and self.requests_with_underruns <= underrun_share * self.requests


def most_streams(passes: Callable[[int], bool], limit: int) -> int:
    """Doubles until a run fails, then bisects. 0 if one stream is too many."""
    good, bad = 0, limit + 1
    while bad - good > 1:
        streams = (good + bad) // 2 if bad <= limit else min(max(2 * good, 1), limit)
        good, bad = (streams, bad) if passes(streams) else (good, streams)
    return good


def table(summaries: Sequence[Summary], load_name: str) -> Table:
    latency = "\nms, p50/95/99"
    result = Table(load_name, "Audio s/s", f"First audio{latency}", f"First audible{latency}", "Stalled", "Errors")
    for column in result.columns:
        column.overflow = "fold"  # in a narrow terminal, rather than drop digits
    for run in summaries:
        times = ("/".join(f"{ms:.0f}" for ms in p.values()) or "-" for p in (run.first_audio_ms, run.first_audible_ms))
        stalled, errors = f"{run.requests_with_underruns} of {run.requests}", str(sum(run.errors.values()))
        result.add_row(f"{run.load:g}", f"{run.audio_seconds_per_second:.2f}", *times, stalled, errors)
    return result


def plot(summaries: Sequence[Summary], load_name: str, path: Path) -> None:
    from matplotlib.figure import Figure  # the bench extra

    figure = Figure(figsize=(12, 3.6), layout="constrained")
    speed, latency, stalls = figure.subplots(1, 3, subplot_kw={"xlabel": load_name})
    loads = [run.load for run in summaries]
    speed.plot(loads, [run.audio_seconds_per_second for run in summaries], "o-")
    for key in (f"p{p}" for p in PERCENTILES):
        latency.plot(loads, [run.first_audible_ms.get(key, np.nan) for run in summaries], "o-", label=key)
    latency.legend()
    stalls.plot(loads, [100 * run.requests_with_underruns / run.requests for run in summaries], "o-")
    for axes, title in [
        (speed, "Audio seconds a second"),
        (latency, "First audible, ms"),
        (stalls, "Requests that stall, %"),
    ]:
        axes.set(title=title, ylim=(0, None))
    figure.savefig(path)
