from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.checkpoints import write_named
from tests.support.server import serve

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Looks up a tiny checkpoint by name. The folders' names are not ASCII, as users' often are not."""
    return cache(lambda name: write_named(tmp_path_factory.mktemp("声 é") / name, name))


@pytest.fixture(scope="session")
def published():
    """Configs, tensor lists and the vocabulary of the published checkpoints, which are not ours to ship."""
    folder = Path(__file__).parents[2] / "shared/checkpoints"
    if not folder.is_dir():
        pytest.skip("the published checkpoints' metadata is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def custom_voice(checkpoints):
    with serve(checkpoints("custom_voice-1b7").folder) as server:
        yield server


@pytest.fixture(scope="session")
def base(checkpoints):
    """It has two slots, so that a third request waits."""
    with serve(checkpoints("base-0b6").folder, "--max-streams=2") as server:
        yield server


@pytest.fixture(scope="session")
def small_cache(checkpoints):
    with serve(checkpoints("custom_voice-0b6").folder, "--kv-positions=700") as server:
        yield server


@pytest.fixture(scope="session")
def demo():
    with serve("demo") as server:
        yield server
