"""Giving a running model new weights without moving its tensors, which CUDA graphs know by address."""

from dataclasses import is_dataclass
from inspect import isfunction
from typing import Any

import torch


def overwrite(old: Any, new: Any) -> Any:
    """Returns what now stands for `old`: itself, updated from `new`, wherever it holds tensors."""
    if torch.is_tensor(old) and torch.is_tensor(new) and old.dtype == new.dtype:
        return old.copy_(new)
    if isinstance(old, list):
        return [overwrite(*pair) for pair in zip(old, new, strict=True)]
    if isinstance(old, tuple) or isfunction(old):  # constants and code, which do not depend on the weights
        return old
    if type(old).__module__.startswith("tritone.") and not is_dataclass(old):
        vars(old).update({name: overwrite(part, vars(new)[name]) for name, part in vars(old).items()})
        return old
    return new  # sizes, and a CPU's packed or differently stored weights
