"""Keeping the codec's heap from spreading."""

import psutil

from tritone.models.cpu import trim_heap

SLACK_BYTES = 300e6  # more than the activations of one call, whose pages are then reused and not faulted in again


class Heap:
    """oneDNN keeps a little for each shape that it has seen. That splits the gaps between large activations, so later
    ones take fresh pages: a gigabyte over all shapes, most of it free.
    """

    def __init__(self) -> None:
        self.process = psutil.Process()
        self.trimmed_size = self.process.memory_info().rss

    def trim_if_spread(self) -> None:
        if self.process.memory_info().rss > self.trimmed_size + SLACK_BYTES:
            trim_heap()
            self.trimmed_size = self.process.memory_info().rss
