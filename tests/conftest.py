import os

import pytest
from hypothesis import settings
from kaggle_stand_in import StandIn

from primetime import api
from primetime.kinds import load_task
from support import edit, write_competition

# Tests run side by side on tiny data, where more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder(tmp_path):
    return write_competition(tmp_path / "competition")


@pytest.fixture
def kaggle(tmp_path, monkeypatch):
    """Commands started in this test find a stand-in for Kaggle, and made-up credentials."""
    for name in [name for name in os.environ if name.startswith("KAGGLE")]:
        monkeypatch.delenv(name)
    with StandIn(tmp_path / "home") as site:
        for name, value in site.environment.items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture(scope="session")
def tasks(tmp_path_factory):
    found = {}
    for kind in ("views", "velocity", "dislikes"):
        folder = api.simulate(tmp_path_factory.mktemp(kind), users=500, kind=kind)
        edit(folder / "competition.toml", "videos =", "folds = 2\nvideos =")
        found[kind] = load_task(folder)
    return found
