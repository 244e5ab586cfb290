"""A row sees only what was known before its cutoff: of tables, of dates and of its labels."""

from datetime import timedelta

import polars as pl
import pytest

from primetime import api
from primetime.competition.folds import Sample
from primetime.kinds import load_task
from support import CUTOFF, DAY, END, WEEK, weekly_viewers, write_log

TIME, USER = pl.col("event_time"), pl.col("user_id")
# Each user keeps another share of their events, so that some stay away for weeks.
LOG = weekly_viewers().filter(pl.int_range(pl.len()) % (1 + USER % 10 * 3) == 0)
LOG = LOG.with_columns(price=TIME % 23)
PAST = LOG.filter(TIME < END)
DATED, LABELS = f"cutoff = {CUTOFF.isoformat()}\n", 'labels = "labels.csv"\n'
LATER = CUTOFF + timedelta(3)


def members(folder, keys):
    write_log(folder, PAST, f'kind = "binary"\n{DATED}{keys}\n[tables]\nusers = "members.csv"')
    users = pl.DataFrame({"user_id": range(200)})
    users.with_columns(age=USER, orders=1, expires=LATER).write_csv(folder / "members.csv")
    users.head(150).with_columns(left=USER * 7 % 5 // 3).write_csv(folder / "labels.csv")
    return load_task(folder)


def row_of_7(task, period):
    return task.history(Sample(period, task.known(0).rows[7:8])).user_table().to_dicts()


def test_answers_from_the_log_get_only_the_columns_known_ahead(tmp_path):
    task = members(tmp_path, 'horizon = "1w"\nknown_ahead = ["Age", "expires"]')
    assert row_of_7(task, 0) == row_of_7(task, -3) == [{"age": 7, "orders": None, "expires": LATER}]
    assert "Not used from the table of users: orders." in " ".join(task.describe())
    whole = members(tmp_path, 'horizon = "1w"\nknown_ahead = "users"')
    assert row_of_7(whole, -3) == [{"age": 7, "orders": 1, "expires": LATER}]


def test_rows_of_a_labels_file_get_the_table_as_it_is(tmp_path):
    task = members(tmp_path, f'{LABELS}target = "churn"\nknown_ahead = "age"')
    assert row_of_7(task, 0) == [{"age": 7, "orders": 1, "expires": None}]
    assert row_of_7(task, -4) == [{"age": 7, "orders": None, "expires": None}]


def test_an_unknown_name_is_refused(tmp_path):
    with pytest.raises(api.PrimetimeError, match=r'known_ahead: .*"agee"'):
        members(tmp_path, 'known_ahead = "agee"')


@pytest.mark.parametrize("known", [True, False])
def test_a_logs_later_dates_are_hidden_unless_known_ahead(tmp_path, known):
    log = PAST.with_columns(due=pl.from_epoch(TIME + 3 * WEEK))
    folder = write_log(tmp_path, log, DATED + 'known_ahead = "due"' * known)
    visible = len(log) if known else len(log.filter(TIME + 3 * WEEK < END))
    assert api.export(folder, "events")["due"].count() == visible
    assert api.export(folder, pl.col("due").count().alias("n"))["n"].sum() == visible
    assert (api.export(folder, "columns")["due_last_days_ago"].min() < 0) == known


def labelled(folder, kind, answer, days_ago, days, keys=""):
    start = END - days_ago * DAY
    inside = TIME.is_between(start, start + days * DAY, "left")
    keys = f'kind = "{kind}"\nslot_starts = ["01:00"]\n{LABELS}{keys}'
    write_log(folder, PAST, keys)
    labels = LOG.filter(USER < 150).group_by("user_id").agg(answer=answer(inside).cast(int))
    labels.write_csv(folder / "labels.csv")
    return folder


ANSWERS = {
    "left": ("binary", lambda inside: ~inside.any()),
    "loyal": ("binary", lambda inside: inside.sum() >= 3),
    "spent": ("regression", lambda inside: pl.col("price").filter(inside).sum()),
}


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize(("days_ago", "days"), [(14, 14), (31, 31), (40, 14)])
def test_labels_of_a_period_inside_the_log_stop_a_guessed_cutoff(tmp_path, name, days_ago, days):
    starts = "|".join((CUTOFF - timedelta(days_ago + n)).isoformat() for n in (0, 1))
    with pytest.raises(api.PrimetimeError, match=f"Set cutoff = ({starts})"):
        load_task(labelled(tmp_path, *ANSWERS[name], days_ago, days))


def test_rare_leavers_inside_the_log_stop_it_too(tmp_path):
    user, week = pl.int_range(8 * 4000) // 8, pl.int_range(8 * 4000) % 8
    log = pl.select(user_id=user, event_time=END - week * WEEK - user % 7 * DAY - 60)
    has_left = USER % 301 == 7
    write_log(
        tmp_path, log.filter(~has_left | (TIME < END - 4 * WEEK)), f'kind = "binary"\n{LABELS}'
    )
    log.select(USER.unique().sort()).with_columns(left=has_left)[9:].write_csv(
        tmp_path / "labels.csv"
    )
    with pytest.raises(api.PrimetimeError, match="would see the answers"):
        load_task(tmp_path)


def test_labels_of_a_period_that_began_inside_the_log_stop_it_too(tmp_path):
    with pytest.raises(api.PrimetimeError, match="Set cutoff = 2022-09-12T01:00:00"):
        load_task(labelled(tmp_path, *ANSWERS["left"], 5, 12))


@pytest.mark.parametrize("name", ANSWERS)
def test_labels_that_follow_the_log_pass(tmp_path, name):
    assert load_task(labelled(tmp_path, *ANSWERS[name], 0, 7)).calendar.cutoff == CUTOFF


def test_a_given_cutoff_is_refused_for_a_copy_of_an_earlier_horizon(tmp_path):
    keys = f'{DATED}target = "churn"\nhorizon = "10d"'
    with pytest.raises(api.PrimetimeError, match="Set cutoff = 2022-09-07T01:00:00"):
        load_task(labelled(tmp_path, *ANSWERS["left"], 10, 10, keys))


@pytest.mark.parametrize("days_ago", [0, 14])
def test_titles_that_were_watched_inside_the_log_stop_a_guessed_cutoff(tmp_path, days_ago):
    log = LOG.with_columns(title_id=TIME.cast(int) % 40)
    write_log(tmp_path, log.filter(TIME < END), f'kind = "titles"\n{LABELS}')
    later = log.filter(TIME.is_between(END - days_ago * DAY, END + (days_ago == 0) * WEEK))
    first = later.filter(USER < 150).group_by("user_id").agg(pl.col("title_id").first())
    first.write_csv(tmp_path / "labels.csv")
    if days_ago:
        with pytest.raises(api.PrimetimeError, match="lists titles that its users watched"):
            load_task(tmp_path)
    else:
        assert len(load_task(tmp_path).train.rows) == len(first)
