"""Reading and checking a trainer's weights, before anything that is serving is touched."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from tritone.models.checkpoint import Checkpoint, CheckpointError, read_config
from tritone.models.frame_model import FrameModel
from tritone.models.weights import TensorCopies, Weights
from tritone.speech.family import family_of
from tritone_client.errors import TritoneError, invalid

BOOKKEEPING = {"_name_or_path", "transformers_version", "dtype", "torch_dtype", "use_cache"}


def read_new_weights(
    serving: Checkpoint, like: Weights, allowed: Path | None, path: str
) -> tuple[FrameModel, list[tuple[str, Tensor]]]:
    """The frame model and the backbone's tensors, all in memory: the trainer may go on to reuse the folder."""
    if allowed is None:
        raise TritoneError("PERMISSION_DENIED", "loading weights is off; start the server with --weights-dir")
    try:
        folder = (allowed / path).resolve()
        if not folder.is_relative_to(allowed.resolve()):
            raise TritoneError("PERMISSION_DENIED", "options.path: is outside the server's --weights-dir")
        if (folder / "config.json").exists():
            for key in differences(serving.config, read_config(folder / "config.json")):
                raise CheckpointError(f"{key} in its config.json is not what is being served; that takes a restart")
        model = family_of(serving).build_frame_model(replace(like, source=TensorCopies(folder)), serving.config)
        return model, list(model.backbone_weights())
    except (CheckpointError, OSError, ValueError) as error:
        raise invalid("options.path", str(error)) from error


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Only shared keys count: saving a config adds and drops defaults."""
    for key in sorted(old.keys() & new.keys() - BOOKKEEPING):
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            yield from (f"{key}.{inner}" for inner in differences(old[key], new[key]))
        elif old[key] != new[key]:
            yield key
