"""What is being served."""

from functools import cache
from importlib.metadata import version
from typing import Any

from tritone.settings import StageSettings
from tritone.stages.admission import is_draining
from tritone.stages.stub import printable

build = cache(lambda: version("tritone"))


def names(settings: StageSettings) -> dict[str, str]:
    return {"build": build(), "weights": printable(settings.weights_name or settings.model)}


def identity(settings: StageSettings) -> dict[str, Any]:
    return names(settings) | {"draining": is_draining(settings)}
