"""The memory that streaming layers keep between chunks."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from tritone.models.weights import Weights

Layer = Callable[[Tensor, Tensor], Tensor]  # (activations, slots) to activations


class Arena:
    """Every layer's state for every slot, allocated once. All zeros is a stream that has not begun."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.tensors: list[Tensor] = []  # each [slots, ...]

    def allocate(self, *shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
        self.tensors.append(torch.zeros(self.slots, *shape, dtype=dtype, device=device))
        return self.tensors[-1]

    def reset(self, slot: int) -> None:
        torch._foreach_zero_([tensor[slot] for tensor in self.tensors])

    def save(self, slot: int) -> list[Tensor]:
        return [tensor[slot].clone() for tensor in self.tensors]

    def restore(self, slot: int, saved: list[Tensor]) -> None:
        torch._foreach_copy_([tensor[slot] for tensor in self.tensors], saved)


class History:
    """Puts each slot's last `length` steps in front of its new ones."""

    def __init__(self, weights: Weights, arena: Arena, length: int, *step_shape: int) -> None:
        self.length = length
        self.past = arena.allocate(length, *step_shape, dtype=weights.dtype, device=weights.device)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        if not self.length:
            return x
        x = torch.cat([self.past.index_select(0, slots).transpose(0, 1), x])
        self.past.index_copy_(0, slots, x[-self.length :].transpose(0, 1))
        return x


def chain(layers: Iterable[Layer]) -> Layer:
    layers = list(layers)

    def run(x: Tensor, slots: Tensor) -> Tensor:
        for layer in layers:
            x = layer(x, slots)
        return x

    return run


def residual(*layers: Layer) -> Layer:
    branch = chain(layers)
    return lambda x, slots: branch(x, slots).add_(x)


def stateless(function: Callable[[Tensor], Tensor]) -> Layer:
    return lambda x, _slots: function(x)
