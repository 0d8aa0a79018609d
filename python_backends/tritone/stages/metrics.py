"""The stages' metrics, on Triton's own endpoint and labelled with the stage."""

import ctypes
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import triton_python_backend_utils as backend

Kept = TypeVar("Kept")
GAUGES: list["Metric"] = []
# Stages that share a name must describe it alike.
DESCRIPTIONS = {
    "requests_total": "Requests, by how they ended",
    "requests_open": "Requests that have not ended",
    "first_audio_seconds": "From a request to its first audio",
    "real_time_factor": "A request's time over its audio's",
    "underruns_total": "Chunks that came after the earlier ones had played",
    "audio_seconds_total": "Audio sent",
    "slots": "Generations that can run at once",
    "slots_used": "Streams that hold a slot",
    "streams_waiting": "Streams that wait for a slot",
    "batch_size": "Generations in the latest step",
    "steps_total": "Forward passes",
    "kv_positions": "The size of the KV cache",
    "kv_positions_used": "KV cache positions that streams hold",
    "prompt_rows_total": "Rows of prompts",
    "cached_rows_total": "Rows of prompts that came from the prefix cache",
    "runaways_total": "Generations that a guard stopped",
    "retries_total": "Segments that were made again",
    "build_info": "The build and the weights",
    "scheduler_cpu_seconds_total": "CPU time of the scheduler's thread",
    "model_cpu_seconds_total": "CPU time of the thread that runs the model, inside it",
    "first_frame_seconds": "From a request to its first frame",
    "video_steps_total": "Denoising steps",
    "videos_waiting": "Clips that wait for the stage",
}


def never_deleted(handle: Kept) -> Kept:
    """On a reload the old stub and the new share each series, and deleting the old one's handle crashes Triton."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(handle))
    return handle


@cache
def family(name: str, kind: str) -> Any:
    kind = getattr(backend.MetricFamily, kind)
    return never_deleted(backend.MetricFamily(f"tritone_{name}", DESCRIPTIONS[name], kind))


class Metric:
    """A name that ends in _total is a counter."""

    def __init__(self, arguments: Mapping[str, str], name: str, **labels: str) -> None:
        kind = "COUNTER" if name.endswith("_total") else "GAUGE"
        self.series = never_deleted(family(name, kind).Metric({"model": arguments["model_name"]} | labels))
        self.value = 0.0
        if kind == "GAUGE":
            GAUGES.append(self)

    def add(self, amount: float = 1) -> None:
        self.set(self.value + amount)

    def set(self, value: float) -> None:
        if value != self.value:  # each update is a round trip to the server's process
            self.series.increment(value - self.value)
            self.value = value


class Histogram:
    def __init__(self, arguments: Mapping[str, str], name: str, buckets: Sequence[float]) -> None:
        labels = {"model": arguments["model_name"]}
        self.series = never_deleted(family(name, "HISTOGRAM").Metric(labels, buckets=list(buckets)))

    def observe(self, value: float) -> None:
        self.series.observe(value)


def outcome_counter(arguments: Mapping[str, str], outcome: str) -> Metric:
    return Metric(arguments, "requests_total", finish_reason=outcome)


def close_metrics() -> None:
    """For `finalize`."""
    for gauge in GAUGES:
        gauge.set(0)
