"""Many small files give what they would one by one, whether or not they are read as one table."""

import gzip

import pytest

from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.reading.cells import id_keys
from primetime.competition.reading.overlap import read_logs
from primetime.competition.reading.small_files import read_together
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

HEADER = "user_id,played_duration,how,event_time"


def day(number, user="{}", played="60", time="2024-03-{day:02} 10:{minute:02}:00", rows=25):
    lines = (
        f"{user.format(n % 3)},{played},way {n % 2},{time.format(day=number + 1, minute=n)}"
        for n in range(rows)
    )
    return "\n".join([HEADER, *lines, ""])


def outcome(read, paths, spec, capsys):
    """Return the number of logs, and what a reader gives and says, or else its refusal."""
    try:
        logs = read(paths, spec, Cache(paths[0].parent / "cache"), True)
    except PrimetimeError as error:
        return 0, str(error)
    rows = []
    for log, keys in zip(logs, id_keys([log.codes("user")["label"] for log in logs]), strict=True):
        users, ways = dict(zip(log.codes("user")["code"], keys, strict=True)), log.texts("+how")
        for part in log.parts():
            columns = part["user"], part["time"], part["duration"], ways.gather(part["place"])
            rows += [(users[user], *rest) for user, *rest in zip(*columns, strict=True)]
    said = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Skipped")]
    return len(logs), (rows, [log.name for log in logs if log.bad_rows], said)


SEMICOLONS = {n: day(n, played="1200").replace(",", ";") for n in range(5)}
EPOCHS = {n: day(n, time="17093{day:02}0{minute:02}", rows=40) for n in range(5)}
CASES = {
    "plain": ({}, {}, True),
    "packed": ({3: gzip.compress(day(3).encode())}, {}, True),
    "empty": ({0: "", 3: f"{HEADER}\n", 4: day(4).replace("\n", "\n\n", 3)}, {}, True),
    "where": ({}, {"where": "how = 'way 1'"}, True),
    "a bad cell": ({2: day(2).replace("2024-03-03 10:04:00", "soon")}, {}, False),
    "a dropped row": ({2: day(2) + "1,2,x,soon\n"}, {"bad_rows": "drop"}, False),
    "cut off": ({2: day(2)[:-8]}, {}, False),
    "another column": ({2: day(2).replace("how", "why")}, {}, False),
    "a copy": ({2: day(1)}, {}, False),
    "padded ids": ({2: day(2, user="00{}")}, {}, False),
    "milliseconds": ({2: day(2, played="600000")}, {}, False),
    "days": ({2: day(2, played="0.01")}, {}, False),
    "dates": ({2: day(2, time="2024-03-03")}, {}, False),
    "digits": (EPOCHS | {2: day(2, time="2024030710")}, {}, False),
    "serial days": (EPOCHS | {2: day(2, time="45358.{minute}1", rows=5)}, {}, False),
    "day or month": (
        {1: day(1, time="13/3/2024 10:00"), 2: day(2, time="7/3/2024 10:00")},
        {},
        False,
    ),
    "thousands": (SEMICOLONS | {2: day(2).replace(",", ";").replace("60", "1.283", 1)}, {}, False),
}


@pytest.mark.parametrize(("odd", "keys", "is_one"), CASES.values(), ids=CASES)
def test_the_events_and_messages_are_those_of_each_file(tmp_path, capsys, odd, keys, is_one):
    paths = [tmp_path / f"{number}.csv" for number in range(5)]
    for number, path in enumerate(paths):
        content = odd.get(number, day(number))
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    spec = HorizonSpec(events="any", **keys)
    logs, together = outcome(read_together, paths, spec, capsys)
    assert together == outcome(read_logs, paths, spec, capsys)[1]
    assert (logs == 1) == is_one
