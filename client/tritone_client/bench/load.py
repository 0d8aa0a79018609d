"""Sending requests: from a fixed number of streams, or at a Poisson rate."""

import itertools
import math
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from tritone_client.bench.listener import Heard, listen
from tritone_client.connection import Connection
from tritone_client.errors import TritoneError
from tritone_client.request import SpeechRequest

# Past about this much, one Python process delays the chunks that it is timing.
STREAMS_PER_PROCESS, RATE_PER_PROCESS = 32, 20


@dataclass(frozen=True)
class Load:
    url: str
    request: SpeechRequest  # sent with each of the texts
    texts: list[str]
    streams: int = 1
    rate: float | None = None  # requests a second; with it, `streams` is not used

    def split(self) -> list["Load"]:
        wanted = self.rate / RATE_PER_PROCESS if self.rate else self.streams / STREAMS_PER_PROCESS
        count = min(math.ceil(wanted), len(self.texts))
        return [
            replace(
                self,
                texts=self.texts[index::count],
                streams=len(range(index, self.streams, count)),
                rate=self.rate and self.rate / count,  # Poisson processes add up to one
            )
            for index in range(count)
        ]


def drive(load: Load, start: Any) -> tuple[list[Heard], float]:
    """One process's share. Returns what was heard, and how long it took from the common start."""

    def send(text: str, due: float | None = None) -> Heard:
        # At a rate, the clock starts when a request is due: a late sender must not hide a slow server.
        began = time.monotonic() if due is None else due
        chunks = connection.stream(load.request.model_copy(update={"text": text}))
        try:
            return listen((time.monotonic() - began, chunk) for chunk in chunks)
        except TritoneError as error:
            return Heard(error=str(error))

    with (
        Connection(load.url) as connection,
        ThreadPoolExecutor(len(load.texts) if load.rate else load.streams) as pool,
    ):
        start.wait()
        began = due = time.monotonic()
        generator, results = random.Random(load.texts[0]), []
        for text in load.texts:
            if load.rate:
                due += generator.expovariate(load.rate)
                time.sleep(max(due - time.monotonic(), 0))
            results.append(pool.submit(send, text, due if load.rate else None))
        return [result.result() for result in results], time.monotonic() - began


def run(load: Load) -> tuple[list[Heard], float]:
    shares, context = load.split(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(shares), context) as pool:
        results = list(pool.map(drive, shares, itertools.repeat(manager.Barrier(len(shares)))))
    return [one for heard, _ in results for one in heard], max(seconds for _, seconds in results)
