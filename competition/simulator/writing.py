"""Write blocks of users under the names, headers and spellings of the real downloads."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from primetime.competition.simulator.arrays import Bools
from primetime.competition.simulator.blocks import Block, World, divide, draw_blocks
from primetime.competition.simulator.editions import SECOND, WEEK_SLOTS
from primetime.competition.simulator.events import CONNECTIONS, PLATFORMS, TRIGGERS

TRAIN_SHARDS = 45
TEST_SHARDS = 30


def write_ntu(folder: Path, world: World, advance: Callable[[int], None] | None) -> None:
    """Write the NTU 111-2 files, which keep the label week's events apart."""
    train, test = world.edition.split(world.users)
    past = pl.col("time") < world.edition.cutoff
    for side, ids in (("train", train), ("test", test)):
        for block in draw_blocks(world, ids, advance):
            append_rows(folder / f"{side}_source_events.csv", ntu_rows(block.events.filter(past)))
            _append_cells(folder / f"light_{side}_source_labels.csv", block, block.history, b".0")
            if side == "train":
                append_rows(
                    folder / "train_target_events.csv", ntu_rows(block.events.filter(~past))
                )
                _append_cells(folder / "light_train_target_labels.csv", block, block.labels, b".0")
            else:
                _append_sample_and_answers(folder, block)


def write_data_game(folder: Path, world: World, advance: Callable[[int], None] | None) -> None:
    """Write the Data Game 17.11 files, whose train shards include the label week's events."""
    edition = world.edition
    train, test = edition.split(world.users)
    train_shards = _shards(train, TRAIN_SHARDS, edition.train_users)
    test_shards = _shards(test, TEST_SHARDS, edition.test_users)
    columns = edition.history_slots + WEEK_SLOTS
    public = folder / "public"
    public.mkdir()

    with zipfile.ZipFile(folder / "v0_eigens.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z:
        with _open_array(z, "train_eigens", (len(train), columns)) as eigens:
            for number, ids in enumerate(train_shards, 1):
                for block in draw_blocks(world, ids, advance):
                    append_rows(public / f"data-{number:03}.csv", _data_game_rows(block.events))
                    _append_cells(public / f"label-{number:03}.csv", block, block.labels)
                    eigens.write(_eigen_rows(block.history, block.labels))
        with _open_array(z, "issue_eigens", (len(test), columns)) as eigens:
            for number, ids in enumerate(test_shards, len(train_shards) + 1):
                for block in draw_blocks(world, ids, advance):
                    past = block.events.filter(pl.col("time") < edition.cutoff)
                    append_rows(public / f"data-{number:03}.csv", _data_game_rows(past))
                    _append_sample_and_answers(folder, block)
                    eigens.write(_eigen_rows(block.history, np.zeros_like(block.labels)))


def _shards(ids: range, real_shards: int, real_users: int) -> list[range]:
    return divide(ids, min(real_shards, max(2, round(real_shards * len(ids) / real_users))))


def ntu_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Return events with the columns of the NTU edition."""
    return events.select(
        "user_id",
        "device_id",
        "session_id",
        "title_id",
        (pl.col("time") / SECOND).alias("event_time"),
        "played_duration",
        "action_trigger",
        "platform",
        "title_in_simulcast",
        "internet_connection_type",
    )


def _data_game_rows(events: pl.DataFrame) -> pl.DataFrame:
    # This edition had no television app.
    platforms = ["Web" if name == "TV" else name for name in PLATFORMS]
    return events.select(
        "user_id",
        "device_id",
        "session_id",
        "title_id",
        pl.col("time").cast(pl.Datetime("ms")).alias("event_time"),
        "played_duration",
        _named(events["action_trigger"], TRIGGERS),
        _named(events["platform"], platforms),
        "episode_number",
        "series_total_episodes_count",
        _named(events["internet_connection_type"], CONNECTIONS),
        pl.lit("False").alias("is_trailer"),
    )


def _named(codes: pl.Series, names: Iterable[str]) -> pl.Series:
    return pl.Series(codes.name, list(names)).gather(codes)


def append_rows(path: Path, rows: pl.DataFrame) -> None:
    """Add rows to a CSV file, after a header if the file is new."""
    is_new = not path.exists()
    with path.open("ab") as file:
        rows.write_csv(
            file, include_header=is_new, float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S%.3f"
        )


def _append_cells(path: Path, block: Block, cells: Bools, suffix: bytes = b"") -> None:
    """Append `(users, slots)` cells as 0 and 1, each followed by `suffix`.

    Cells have one width, so a block's text is laid out as one array instead of being formatted.
    """
    text = np.tile(np.frombuffer(b",0" + suffix, dtype=np.uint8), (*cells.shape, 1))
    text[:, :, 1] += cells
    is_new = not path.exists()
    with path.open("ab") as file:
        if is_new:
            slots = b"".join(b",time_slot_%d" % slot for slot in range(cells.shape[1]))
            file.write(b"user_id%s\n" % slots)
        for user, row in zip(block.ids, text, strict=True):
            file.write(b"%d%s\n" % (user, row.tobytes()))


def _append_sample_and_answers(folder: Path, block: Block) -> None:
    _append_cells(folder / "sample.csv", block, np.zeros_like(block.labels))
    _append_cells(folder / "answers.csv", block, block.labels)


@contextmanager
def _open_array(archive: zipfile.ZipFile, name: str, shape: tuple[int, int]) -> Iterator[IO[bytes]]:
    """Start a float32 member of an `.npz`, to be filled row by row: `np.savez` needs it whole."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        yield member


def _eigen_rows(history: Bools, labels: Bools) -> bytes:
    return np.hstack([history, labels]).astype("<f4").tobytes()
