"""Strict loading for the encoders that transformers implements."""

from collections.abc import Callable, Iterable
from typing import Any

from transformers.initialization import no_init_weights

from tritone.models.weights import Weights


def load_without(build: Callable[[], Any], unused_parts: Iterable[str], weights: Weights) -> Any:
    with no_init_weights():
        model = build().eval()
    for part in unused_parts:
        setattr(model, part, None)
    tensors = {name: weights.take(name, *tensor.shape) for name, tensor in model.state_dict().items()}
    model.load_state_dict(tensors, assign=True)
    return model.to(weights.device)
