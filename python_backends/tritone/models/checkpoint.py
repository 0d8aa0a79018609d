"""A checkpoint's folders and JSON files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class CheckpointError(Exception):
    """The checkpoint cannot be served. The message names the file, key or tensor at fault."""


class ConfigSection(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise CheckpointError(f"the checkpoint's configuration has no {key!r}")


def read_config(path: Path) -> ConfigSection:
    try:
        return json.loads(path.read_bytes(), object_hook=ConfigSection)
    except (OSError, ValueError) as error:
        raise CheckpointError(f"cannot read {path}: {error}") from error


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    codec_folder: Path

    @property
    def config(self) -> ConfigSection:
        return read_config(self.folder / "config.json")

    @property
    def codec_config(self) -> ConfigSection:
        return read_config(self.codec_folder / "config.json")
