import os

import pytest
import youtube_stand_in
from hypothesis import settings
from kaggle_stand_in import StandIn

from primetime import api
from primetime.kinds import load_task
from support import edit, write_competition

# Tests run side by side on tiny data, where more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# No test, nor a command that it starts, can reach a video site: no client can open this scheme.
os.environ["PRIMETIME_YOUTUBE_API"] = os.environ["PRIMETIME_BILIBILI_SITE"] = "offline://tests"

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


@pytest.fixture
def youtube_site(monkeypatch):
    """Commands started in this test find a stand-in for YouTube, and a made-up key."""
    with youtube_stand_in.StandIn() as server:
        monkeypatch.setenv("PRIMETIME_YOUTUBE_API", server.address)
        monkeypatch.setenv("YOUTUBE_API_KEY", youtube_stand_in.KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tasks(tmp_path_factory):
    found = {}
    for kind in ("views", "velocity", "dislikes"):
        folder = api.simulate(tmp_path_factory.mktemp(kind), users=500, kind=kind)
        edit(folder / "competition.toml", "videos =", "folds = 2\nvideos =")
        found[kind] = load_task(folder)
    return found


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every test that opens a browser is a slow one."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
