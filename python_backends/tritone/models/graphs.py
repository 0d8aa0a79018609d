"""CUDA graphs for functions whose only varying dimension is the batch."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Capture = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]  # a computation to its replay


def cuda_graph_capture() -> Capture:
    pool = torch.cuda.graph_pool_handle()

    def capture(compute: Callable[[], Tensor]) -> Callable[[], Tensor]:
        compute()  # libraries pick kernels and allocate workspaces on first use
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            output = compute()

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay

    return capture


class GraphedBySlots:
    """function(inputs, slots), captured at power-of-two batch sizes. Padding rows run on slot 0, which no one owns.

    A result is valid until the next call.
    """

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor], largest_input: Tensor, capture: Capture) -> None:
        limit = len(largest_input)
        self.inputs = torch.zeros_like(largest_input)
        self.slots = torch.zeros(limit, dtype=torch.long, device=largest_input.device)
        self.sizes: Sequence[int] = sorted({min(2**power, limit) for power in range(limit.bit_length() + 1)})
        # Largest first, so that the smaller graphs fit in the memory it leaves in the pool.
        self.replays = {size: capture(self.bind(function, size)) for size in reversed(self.sizes)}

    def bind(self, function: Callable[[Tensor, Tensor], Tensor], size: int) -> Callable[[], Tensor]:
        return lambda: function(self.inputs[:size], self.slots[:size])

    def __call__(self, inputs: Tensor, slots: Tensor) -> Tensor:
        count = len(slots)
        self.inputs[:count] = inputs
        self.slots[:count] = slots
        self.slots[count:].zero_()
        return self.replays[self.sizes[bisect_left(self.sizes, count)]]()[:count]
