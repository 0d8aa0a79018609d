"""Separates a model's arithmetic from the serving around it."""

import time


class Stopwatch:
    """Adds up the calling thread's CPU time inside `with` blocks."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __enter__(self) -> None:
        self.began = time.thread_time()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.thread_time() - self.began
