"""Small competitions, and the installed command, for tests."""

import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from primetime.kinds import load_task

ROOT = Path(__file__).resolve().parent.parent
PRIMETIME = Path(sys.executable).with_name("primetime")
CUTOFF = datetime(2022, 9, 17, 1)
END = CUTOFF.replace(tzinfo=UTC).timestamp()
HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
SLOTS = [f"time_slot_{slot}" for slot in range(28)]
# The builders whose contract is tested on listed rows, in tests/competition/tasks/test_listed.py.
OF_LISTED_ROWS = ("memories", "logs", "row_columns", "pairs", "item_history", "item_table")
# Enough to exercise the trees, and quick.
FEW_TREES = {"rounds": 15, "learning_rate": 0.3, "min_child_weight": 1.0}
_SPY = """
import os, pathlib, time
from primetime.models import lgbm

class Spy(lgbm.Lgbm):
    defaults = {**lgbm.Lgbm.defaults, "rounds": 15, "pretrain_rows": 120}

    def fit(self, data):
        fits, hang = (pathlib.Path(__file__).with_name(name) for name in ("fits", "hang"))
        hangs = hang.exists() and len(fits.read_text().split()) >= int(hang.read_text())
        if hangs:
            hang.rename(hang.with_name(f"hung-{os.getpid()}"))
        with fits.open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(600 * hangs)
        super().fit(data)
"""


def primetime(*arguments, ok=True, **options):
    done = subprocess.run(
        [PRIMETIME, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(*arguments):
    """The command, under way, and able to hear Ctrl-C even from a shell's background job."""
    return subprocess.Popen(
        [PRIMETIME, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(condition, command=None):
    for _ in range(2400):
        if found := condition():
            return found
        assert not command or command.poll() is None, command.stderr.read()
        time.sleep(0.05)
    raise TimeoutError


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def write_spy(folder):
    """A model that writes each fit's process to "fits", and hangs once after "hang" many fits."""
    (folder / "fits").touch()
    (folder / "spy.py").write_text(_SPY)
    return folder / "spy.py"


def spied(folder):
    return list(map(int, (folder / "fits").read_text().split()))


def naive_slot(seconds):
    """KKTV's slot of a time, counted from the cutoff."""
    day, rest = divmod(seconds - END, DAY)
    return int(day) * 4 + sum(rest >= hours * HOUR for hours in (8, 16, 20))


def random_events(users=60, weeks=6, seed=0):
    """Users with a favourite hour and their own pace, up to a week after the cutoff."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        hour, pace = random.integers(24), random.uniform(0.1, 0.7)
        for day in range(-7 * weeks, 7):
            for _ in range(random.integers(1, 4) * (random.random() < pace or day == -7 * weeks)):
                at = END + day * DAY + round((hour + random.normal(0, 1.5)) % 24 * HOUR)
                title = user % 3 * 10 + int(random.integers(10))
                rows.append(
                    (
                        user,
                        title,
                        at,
                        int(random.integers(1, 9000)),
                        day,
                        user % 2,
                        title % 3,
                        day % 3,
                    )
                )
    names = ["user_id", "title_id", "event_time", "played_duration", "session_id", "platform"]
    return pl.DataFrame(
        rows, [*names, "title_in_simulcast", "internet_connection_type"], orient="row"
    )


def weekly_viewers(users=200, weeks=12):
    """Users with a favourite weekday and hour, up to a week after the cutoff."""
    random, size = np.random.default_rng(0), users * (weeks + 1) * 5
    user = random.integers(users, size=size)
    day = np.where(random.random(size) < 0.6, user % 7, random.integers(7, size=size))
    hour = np.where(random.random(size) < 0.7, user * 5 % 24, random.integers(24, size=size))
    since = random.integers(-weeks, 1, size) * WEEK + day * DAY + hour * HOUR
    times = END + since + random.integers(HOUR, size=size)
    return pl.DataFrame({"user_id": user, "event_time": times}).sort("event_time", "user_id")


def labels_of(events, users):
    cells = {(user, naive_slot(at)) for user, at in events.select("user_id", "event_time").rows()}
    rows = [(user, *(int((user, slot) in cells) for slot in range(28))) for user in users]
    return pl.DataFrame(rows, ["user_id", *SLOTS], orient="row")


def write_competition(folder, events=None, train=range(45), test=range(45, 60), extra=""):
    """The log is written whole, so whatever follows the cutoff is in it."""
    events = random_events() if events is None else events
    folder.mkdir(parents=True, exist_ok=True)
    events.write_csv(folder / "log.csv")
    labels_of(events, train).write_csv(folder / "labels.csv")
    labels_of(events.clear(), test).write_csv(folder / "sample.csv")
    keys = 'events = ["log.csv"]\nlabels = "labels.csv"\nsample = "sample.csv"\n'
    (folder / "competition.toml").write_text(f"{keys}cutoff = {CUTOFF.isoformat()}\n{extra}")
    return folder


def write_log(folder, events, extra=""):
    """A competition without labels."""
    folder.mkdir(parents=True, exist_ok=True)
    events.write_csv(folder / "log.csv")
    (folder / "competition.toml").write_text(f'events = "log.csv"\n{extra}')
    return folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def stored_events(folder):
    task = load_task(folder)
    data = task.history(task.everyone(0))
    events = data.events("user", "time", "duration", *sorted(task.has & {"item"}))
    return events.with_columns(user=task.ids(events["user"].to_numpy()))


def as_clock(seconds):
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)
