"""Measurements on a running server, for `tritone check`."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tritone_client.connection import Connection
from tritone_client.request import SpeechRequest

Trace = dict[str, Any]


def variant(request: SpeechRequest, text: str, **options: Any) -> SpeechRequest:
    return request.model_copy(update={"text": text, "options": request.options.model_copy(update=options)})


def speak_all(
    connection: Connection, request: SpeechRequest, texts: Sequence[str], streams: int
) -> tuple[list[np.ndarray], float]:
    """The clips, and audio seconds a second."""
    began = time.monotonic()
    with ThreadPoolExecutor(streams) as pool:
        results = list(pool.map(lambda text: list(connection.stream(variant(request, text))), texts))
    clips = [np.concatenate([chunk.audio for chunk in chunks]) for chunks in results]
    return clips, sum(map(len, clips)) / results[0][0].sample_rate / (time.monotonic() - began)


def greedy_traces(connection: Connection, request: SpeechRequest, texts: Sequence[str]) -> list[Trace]:
    """Sent together, so that the batch is padded."""

    def trace(text: str) -> Trace:
        *_, last = connection.stream(variant(request, text, do_sample=False, max_new_tokens=12, return_logprob=True))
        return last.info["omni_rollout"]["action_streams"][0]

    with ThreadPoolExecutor(len(texts)) as pool:
        return list(pool.map(trace, texts))


def logprob_gaps(first: Trace, second: Trace) -> np.ndarray:
    """Up to and including the first code that differs; after it, the two models have different inputs."""
    pairs = [zip(*(np.ravel(trace[key]) for trace in (first, second)), strict=False) for key in ("actions", "logprobs")]
    gaps = []
    for (code, other_code), (logprob, other_logprob) in zip(*pairs, strict=True):
        gaps.append(abs(logprob - other_logprob))
        if code != other_code:
            break
    return np.array(gaps)
