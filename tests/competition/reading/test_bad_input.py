"""Bad input gets one message that names the file, the place and the fix."""

import gzip

import polars as pl
import pytest

from primetime.api import PrimetimeError
from primetime.kinds import load_task
from support import END, edit, random_events, stored_events, write_log


def refusal(folder):
    with pytest.raises(PrimetimeError) as caught:
        load_task(folder)
    return str(caught.value)


def set_cell(path, line, field, value):
    lines = path.read_text().splitlines()
    cells = lines[line - 1].split(",")
    cells[field] = value
    lines[line - 1] = ",".join(cells)
    path.write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("file", "line", "field", "value", "message"),
    [
        (
            "log.csv",
            1042,
            2,
            "n/a",
            'log.csv, line 1042: event_time is "n/a". Expected epoch seconds or a date and time.',
        ),
        ("log.csv", 9, 0, "", "log.csv, line 9: user_id is empty."),
        ("log.csv", 9, 0, "3.49308E+15", 'user_id holds "3.49308E+15". A spreadsheet has rounded'),
        ("log.csv", 9, 1, "1.2E+11", 'title_id holds "1.2E+11". A spreadsheet has rounded'),
        ("log.csv", 9, 3, "long", 'log.csv, line 9: played_duration is "long". Expected a number'),
        (
            "log.csv",
            9,
            1,
            "Love, Actually",
            "log.csv, line 9: 9 fields, but the header has 8. Put quotes",
        ),
        ("log.csv", 9, 1, '"Love', "log.csv, line 9: a quote is never closed."),
        ("log.csv", 1, 2, "when", 'log.csv: no column "event_time" among user_id, title_id, when,'),
        ("labels.csv", 5, 0, "0", 'labels.csv, line 5: user_id is "0". That id is also on line 2.'),
        ("labels.csv", 5, 3, "2", 'labels.csv, line 5: time_slot_2 is "2". Expected 0 or 1.'),
        ("labels.csv", 5, 3, "", "labels.csv, line 5: time_slot_2 is empty."),
        ("labels.csv", 1, 3, "other", 'labels.csv: no column "time_slot_2"'),
        ("labels.csv", 1, 28, "other", "labels.csv has 27 slot columns"),
        ("sample.csv", 16, 0, "Total", 'sample.csv, line 16: user_id is "Total". That is no user.'),
        ("sample.csv", 3, 0, "45", 'sample.csv, line 3: user_id is "45".'),
    ],
)
def test_a_bad_cell(folder, file, line, field, value, message):
    set_cell(folder / file, line, field, value)
    assert message in refusal(folder)


def test_lines_are_counted_past_titles_empty_rows_and_line_breaks(folder):
    (folder / "log.csv").write_text(
        'Export\n\nuser_id,title_id,event_time\n\n1,"a\nb",1663000000\n1,c,soon\n'
    )
    assert refusal(folder).startswith("log.csv, line 7:")


@pytest.mark.parametrize("file", ["log.csv", "labels.csv", "sample.csv"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-8], "The file looks cut off"),
        (lambda text: "", "is empty. Download or save it again."),
        (lambda text: text.partition("\n")[0] + "\n", "has a header but no"),
    ],
)
def test_a_broken_file(folder, file, change, message):
    (folder / file).write_text(change((folder / file).read_text()))
    assert refusal(folder).startswith(file)
    assert message in refusal(folder)


@pytest.mark.parametrize("last", ["1,16630", "1,2022-09-1", "1,2022-09-10"])
def test_a_file_cut_inside_its_last_time(folder, last):
    first = "1663000000" if "-" not in last else "2022-09-10 10:00:00"
    (folder / "log.csv").write_text(f"user_id,event_time\n1,{first}\n2,{first}\n{last}")
    assert refusal(folder).startswith("log.csv, line 4:")
    assert "cut off" in refusal(folder)


@pytest.mark.parametrize("name", ["log.csv.gz", "log.csv.zip", "log.parquet"])
def test_a_cut_off_download(folder, name):
    whole = (
        gzip.compress((folder / "log.csv").read_bytes()) if "gz" in name else b"PAR1" + bytes(500)
    )
    (folder / name).write_bytes(whole[:-300])
    edit(folder / "competition.toml", "log.csv", name)
    assert refusal(folder).startswith(name)
    assert "cut off" in refusal(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "cutoff",
            "cutof",
            'competition.toml, line 4: Unknown key "cutof". Did you mean "cutoff"?',
        ),
        ("2022-09-17", "2020-01-04", "cutoff 2020-01-04T01:00:00 is before the first event"),
        ("2022-09-17", "2022-10-08", "is over a week after the last event"),
        (
            "T01:00",
            "T02:00",
            "but slots start at 01:00, 09:00, 17:00, 21:00 UTC. Set cutoff = 2022-09-17T01:00:00",
        ),
        ("log.csv", "lgo.csv", 'events names "lgo.csv"'),
        ('"labels.csv"', "labels.csv", "line 2"),
        (
            "cutoff",
            'timezone = "Taipei"\ncutoff',
            'line 4: timezone is "Taipei". Expected a time zone',
        ),
        ("cutoff", "folds = 1\ncutoff", 'line 4: folds is "1".'),
        ("cutoff", "[columns]\ncutoff", "cutoff stands under [columns]. Move it"),
        (":00:00\n", ':00:00\n[columns]\nitem = "show"', 'log.csv: no column "show"'),
        ("2022-09-17", "2022-09-16", "Set cutoff = 2022-09-17T01:00:00 in competition.toml"),
        ("2022-09-17", "2022-09-24", "Set cutoff = 2022-09-17T01:00:00 in competition.toml"),
        ("cutoff", 'timezone = "Asia/Taipei"\ncutoff', 'Set timezone = "UTC" in competition.toml'),
    ],
)
def test_a_bad_spec(folder, old, new, message):
    edit(folder / "competition.toml", old, new)
    assert message in refusal(folder)


def test_labels_that_agree_poorly_with_every_week_only_get_a_note(folder):
    events = random_events()
    events.filter((pl.col("event_time") < END) | (pl.col("user_id") % 2 == 0)).write_csv(
        folder / "log.csv"
    )
    note = next(line for line in load_task(folder).describe() if "agree" in line)
    assert 30 < float(note.split()[3].rstrip("%")) < 70


def test_labels_of_other_users(folder):
    labels = pl.read_csv(folder / "labels.csv")
    labels.with_columns(pl.col("user_id") + 1000).write_csv(folder / "labels.csv")
    assert refusal(folder).startswith('labels.csv: none of its users, such as "1000", has an event')


def test_an_ambiguous_date_names_the_key_that_settles_it(tmp_path):
    rows = [
        (user, f"{day}/{month}/2022 10:00")
        for user in range(12)
        for day in range(1, 13)
        for month in (2, 3)
    ]
    events = pl.DataFrame(rows, ["user_id", "event_time"], orient="row")
    message = refusal(write_log(tmp_path, events))
    assert message.startswith('log.csv, line 2: event_time is "1/2/2022 10:00".')
    assert "Set day_first" in message
    assert stored_events(write_log(tmp_path, events, "day_first = true"))["time"][0] == 1643709600e6


def test_a_history_past_the_limit(tmp_path):
    events = pl.DataFrame(
        {"user_id": 1, "event_time": [END - week * 604800 for week in range(6100)]}
    )
    assert "the limit is 6,000. Set history_weeks" in refusal(write_log(tmp_path, events))
