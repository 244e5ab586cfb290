"""Simulated KKTV data in the real file formats, with the answers that Kaggle withholds."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from primetime.competition.simulator.blocks import World
from primetime.competition.simulator.catalogue import draw_catalogue
from primetime.competition.simulator.editions import EDITIONS
from primetime.competition.simulator.oddities import choose_odd_users
from primetime.competition.simulator.writing import write_data_game, write_ntu

__all__ = ["EDITIONS", "simulate"]


def simulate(
    folder: Path,
    *,
    users: int = 2000,
    layout: Literal["ntu", "17.11"] = "ntu",
    seed: int = 0,
    advance: Callable[[int], None] | None = None,
) -> None:
    """Fill the empty `folder` with one edition's files. The same arguments give the same bytes.

    `users` counts train and test users together, and is at least 20. `advance(n)` is called after
    each block of `n` users is written.

    Two files have no real counterpart. `answers.csv` is the test users' label week.
    `simulation.json` records the arguments and each title's taste group; it is written last, so
    an interrupted simulation lacks it.
    """
    edition = EDITIONS[layout]
    rng = np.random.default_rng(seed)
    catalogue = draw_catalogue(rng, edition)
    world = World(edition, catalogue, choose_odd_users(rng, edition, users), users, seed)
    write = write_ntu if layout == "ntu" else write_data_game
    write(folder, world, advance)

    record = {
        "format": 1,
        "layout": layout,
        "users": users,
        "seed": seed,
        "title_groups": catalogue.group.tolist(),
    }
    (folder / "simulation.json").write_bytes(json.dumps(record).encode() + b"\n")
