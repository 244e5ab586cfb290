"""The SQLite file of snapshots that `primetime collect` keeps: one for a video and UTC date."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from primetime.runtime.errors import PrimetimeError, disk_fault
from primetime.runtime.files import FORMAT, check_format

COLLECTED = "collected.sqlite"
COUNTS = ("view_count", "like_count", "dislike_count", "comment_count")
TEXTS = (
    *("video_id", "fetched_at", "published_at", "title", "description", "tags", "channel_id"),
    *("channel_title", "category_id", "duration", "audio_language", "is_live", "licensed_content"),
    *("caption_available", "made_for_kids", "chart"),
)
TIME = "%Y-%m-%dT%H:%M:%SZ"
Snapshot = Mapping[str, str | int | None]
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS snapshots (
        {" TEXT, ".join(TEXTS)} TEXT, {" INTEGER, ".join(COUNTS)} INTEGER
    );
    CREATE UNIQUE INDEX IF NOT EXISTS once_a_day ON snapshots (substr(fetched_at, 1, 10), video_id);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


def snapshot(video_id: str, **known: str | int | None) -> Snapshot:
    """Return a video's snapshot, fetched now. The columns that are not given are unknown."""
    now = f"{datetime.now(UTC):{TIME}}"
    return {**dict.fromkeys((*TEXTS, *COUNTS)), "video_id": video_id, "fetched_at": now, **known}


class Collected:
    """An open SQLite file of collected snapshots."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def add(self, snapshots: Sequence[Snapshot]) -> int:
        """Store the snapshots straight away, and return how many were new."""
        names = (*TEXTS, *COUNTS)
        insert = (
            f"INSERT OR IGNORE INTO snapshots ({', '.join(names)}) VALUES (:{', :'.join(names)})"
        )
        with self._connection:
            return max(self._connection.executemany(insert, snapshots).rowcount, 0)

    def forget(self, days: float) -> int:
        """Delete the snapshots that were fetched more than `days` ago, and return how many."""
        query = "DELETE FROM snapshots WHERE julianday('now') - julianday(fetched_at) > ?"
        # Without this, deleted rows stay readable in the file's free pages.
        self._connection.execute("PRAGMA secure_delete = ON")
        with self._connection:
            return self._connection.execute(query, [days]).rowcount

    def last_fetched(self) -> dict[str, str]:
        query = "SELECT video_id, max(fetched_at) FROM snapshots GROUP BY 1"
        return dict(self._connection.execute(query))

    def has(self, count: str) -> bool:
        """Return whether any snapshot has this one of the `COUNTS`."""
        query = f"SELECT 1 FROM snapshots WHERE {count} IS NOT NULL"
        return bool(self._connection.execute(query).fetchone())

    def published_since(self, date: str) -> list[str]:
        query = "SELECT DISTINCT video_id FROM snapshots WHERE published_at >= ? ORDER BY 1"
        return [video for (video,) in self._connection.execute(query, [date])]

    def table(self) -> pl.DataFrame:
        rows = self._connection.execute(f"SELECT {', '.join((*TEXTS, *COUNTS))} FROM snapshots")
        parts = [as_table(some) for some in iter(lambda: rows.fetchmany(50_000), [])]
        return pl.concat([as_table([]), *parts])


def as_table(snapshots: Sequence[Snapshot] | Sequence[Sequence[object]]) -> pl.DataFrame:
    """Return the snapshots as a frame."""
    schema = {**dict.fromkeys(TEXTS, pl.String), **dict.fromkeys(COUNTS, pl.Int64)}
    return pl.DataFrame(snapshots, schema, orient="row")


@contextmanager
def collected(path: Path, create: bool = False) -> Iterator[Collected]:
    """Open the SQLite file of snapshots for the length of a `with` block."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            check_format(path, version)
            if create and not version:
                connection.executescript(_SCHEMA)
            yield Collected(connection)
    except sqlite3.DatabaseError as error:
        fault = PrimetimeError(f"{path} is not a whole file of `primetime collect`: {error}.")
        raise disk_fault(error) or fault from None


def is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
