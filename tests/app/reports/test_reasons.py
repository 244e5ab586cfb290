"""Reasons are true of their row, follow the model, and agree with the prediction."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.competition.predictions import TitleScores
from primetime.kinds import load_task
from primetime.reports.explain import topics
from primetime.reports.explain.facts import Facts, shown
from primetime.reports.explain.reasons import _chosen
from primetime.reports.explain.title_reasons import listed_titles
from primetime.submissions.tables import write_table
from support import CUTOFF, END, WEEK, random_events, write_log

START, DAY = datetime(2020, 1, 1), timedelta(1)
USER, TIME = pl.col("user_id"), pl.col("event_time")
KEYS = """kind = "binary"
timezone = "America/New_York"
labels = "train.csv"
test = "test.csv"
folds = 2
[rows]
id = "row"
cutoff = "asked_at"
item = "title_id"
"""

COLUMNS = frozenset(
    {"price", "unit_price", "device", "paid", "time", "price_less_tax", "a_share_b"}
)


def topic_of(feature):
    return topics.topic_of(feature, COLUMNS)


def drawn(seed, size, users):
    random = np.random.default_rng(seed)
    # No time lies in the hour that New York's clocks skip.
    hours = 24 * random.integers(0, 200, size) + random.integers(4, 24, size)
    columns = {
        "user_id": random.integers(0, users, size),
        "event_time": [START + timedelta(hours=int(hour)) for hour in hours],
        "title_id": random.integers(0, 3, size),
        "unit_price": random.integers(1, 50, size),
        "device": random.choice(["tv", "phone"], size),
    }
    return pl.DataFrame(columns)


LOG = drawn(0, 900, 10).with_columns(paid=TIME + pl.col("unit_price") * DAY)
ROWS = drawn(1, 90, 12).select(USER, "title_id", asked_at=TIME).with_row_index("row")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = write_log(tmp_path_factory.mktemp("rows"), LOG, KEYS)
    ROWS[:50].with_columns(took=pl.col("row") % 2).write_csv(folder / "train.csv")
    ROWS[50:].write_csv(folder / "test.csv")
    task = load_task(folder)
    return task.history(task.test)


def days(number):
    return f"{number:g} day{'' if number == 1 else 's'}"


def last_seen(own, cutoff):
    ago = (cutoff.date() - own["event_time"].max().date()).days
    return f"last seen {days(ago)} ago" if ago else "last seen on the day itself"


def lately(own, cutoff):
    four, eight = (
        own.filter(cutoff - n * DAY <= TIME)["event_time"].dt.date().n_unique() for n in (28, 56)
    )
    rest = "4 weeks" if four == eight else f"8 weeks, {four} in the last 4"
    is_news = eight and own["event_time"].dt.date().n_unique() > 1
    return f"active on {days(eight)} in the last {rest}" if is_news else None


def paid(own, cutoff):
    late = own.filter(pl.col("paid") < cutoff)["unit_price"].mean()
    return late and f"on average their paid is {days(np.round(late, 1))} after the event"


NAIVE = {
    "memories.days_since_last": last_seen,
    "pairs.days_since_last": last_seen,
    "memories.days_10d": lately,
    "pairs.days_30d": lately,
    "activity.rate_200d": lambda own, _: (
        f"active on {days(own['event_time'].dt.date().n_unique())} in all"
    ),
    "activity.tenure": lambda own, cutoff: (
        f"first seen {days((cutoff.date() - own['event_time'].min().date()).days)} ago"
    ),
    "columns.unit_price_sum": lambda own, _: f"their total unit price is {own['unit_price'].sum()}",
    "memories.unit_price_mean_30d": lambda own, _: (
        f"their average unit price is {np.round(own['unit_price'].mean(), 2):g}"
    ),
    "memories.device_share_tv_120d": lambda own, _: (
        f"device is tv in {100 * (own['device'] == 'tv').mean():.2g}% of their events"
    ),
    "memories.paid_less_time_last": paid,
}


@pytest.mark.parametrize("feature", NAIVE)
def test_a_fact_is_what_the_log_shows_before_the_rows_cutoff(data, feature):
    topic, expected = topic_of(feature), []
    for _, user, title, cutoff in ROWS[data.ids].rows():
        own = LOG.filter(user == USER, cutoff > TIME)
        own = own.filter(title_id=title) if feature.startswith("pairs") else own
        unseen = "never seen before" if topic.fact == "silence" else None
        expected.append(NAIVE[feature](own, cutoff) if len(own) else unseen)
    assert getattr(Facts.of(data, topic.log), topic.fact)(topic).words.to_list() == expected


@pytest.mark.parametrize("column", ["price_less_tax", "a_share_b"])
def test_a_columns_name_may_hold_the_words_of_a_features(column):
    for feature in (f"memories.{column}_mean_30d", f"columns.{column}_mean"):
        assert topic_of(feature)[1:4] == ("mean", "", column)
    assert topic_of(f"memories.{column}_last").words == f"their latest {topics.plain(column)} is <>"


def test_a_silence_stands_beside_the_users_own_gap(tmp_path):
    ago = pl.Series([25, 22, 19, 19, 9, 1])
    log = pl.DataFrame({"user_id": [1, 1, 1, 1, 2, 2], "event_time": START - ago * DAY})
    log = pl.concat(log.with_columns(USER + 2 * copy) for copy in range(6))
    task = load_task(
        write_log(tmp_path, log, 'kind = "binary"\ncutoff = 2020-01-01\nhorizon = "1w"')
    )
    facts = Facts(
        task.history(task.test).of_rows(task.ids(task.test.rows).is_in(["1", "2"]).to_numpy())
    )
    silent = facts.silence(topic_of("activity.days_since_1")).if_high
    assert silent.to_list() == ["silent for 19 days, where 3 is usual for them", None]
    assert facts.last_seen.cast(pl.String).to_list() == ["2019-12-13", "2019-12-31"]


@pytest.mark.parametrize(
    ("feature", "values", "words"),
    [
        ("user_table.birth_year", [1984, None], ["birth year is 1984", "birth year is not known"]),
        ("row_columns.due_days_ago", [1, -3], ["due was 1 day ago", "due is 3 days ahead"]),
        ("mine.night_share", [0.12345, 0], ["night share is 0.123", "night share is 0"]),
        ("columns.device_last:category=2", ["tv", None], ["their latest device is tv", None]),
    ],
)
def test_a_value_of_the_users_own_is_shown_as_it_is(data, feature, values, words):
    values = pl.Series(values, dtype=pl.String if ":" in feature else pl.Float64)
    assert shown(topic_of(feature), values, data).words.to_list() == words


def test_the_first_reason_agrees_and_the_others_are_of_other_subjects():
    sizes = {
        "activity.days_since_1": [0.5, 0.1],
        "activity.days": [-0.9, -0.2],
        "columns.price_sum": [0.4, 0.3],
        "columns.price_mean": [0.3, 0],
        "activity.tenure": [0.2, 0],
    }
    effects = {topic_of(name): np.array(size) for name, size in sizes.items()}
    words = {topic: pl.Series([topic.fact] * 2) for topic in effects}
    words[topic_of("columns.price_sum")] = pl.Series(["sum", None])
    found = _chosen(effects, words, np.array([True, False]), 4)
    assert found.filter(row=0)["words"].to_list() == ["silence", "days", "sum", "tenure"]
    assert found.filter(row=1).select("words", "effect").rows() == [
        ("days", -0.2),
        ("silence", 0.4),
    ]


def test_a_titles_reason_is_what_lifts_it_in_that_users_scores(tmp_path):
    fans = [(u, t, 20 - u % 15) for u in range(30) for t in ("part 1", "part 2")[: 1 + (u > 0)]]
    others = [(u, f"film {(u + n) % 9}", 1 + u % 20) for u in range(30, 150) for n in (0, 4)]
    others += [(u, "hit", 1 + u % 14) for u in range(30, 142)]
    others += [(u, "premiere", 2) for u in range(30, 36)]
    others += [(u, "sleeper", 3 if u > 40 else 10) for u in range(40, 50)]
    log = pl.DataFrame(fans + others, ["user_id", "title_id", "event_time"], orient="row")
    keys = 'kind = "titles"\ncutoff = 2020-01-01\n[tables.titles]\nfiles = "t.csv"\nname = "name"'
    folder = write_log(tmp_path, log.with_columns(event_time=START - TIME * DAY), keys)
    (folder / "t.csv").write_text("title_id,name\npart 1,Dune\npart 2,Dune II\n")
    task = load_task(folder)
    data, ids = task.history(task.test).of_rows(slice(1)), pl.Series(["0"])

    def reasons(sequel):
        scores = {f"film {n}": 0.01 for n in range(8)}
        scores |= {"hit": 0.04, "premiere": 0.03, "sleeper": 0.02, "part 2": sequel}
        cells = pl.DataFrame({"row": 0, "title": list(scores), "score": list(scores.values())})
        found = listed_titles(task, data, ids, TitleScores.from_cells(ids, cells), True)
        return dict(found.select("name", "reason").rows())

    assert list(reasons(0.5).items())[:4] == [
        ("Dune II", "you watched Dune"),
        ("hit", "popular: 56 viewers this week"),
        ("premiere", "new this week: 6 viewers"),
        ("sleeper", "rising this week: 9 viewers, up from 1"),
    ]
    assert "you watched" not in reasons(0.002)["Dune II"]


@pytest.fixture(scope="module")
def leavers(tmp_path_factory):
    """Some users stop for good, and user 120 has no event at all."""
    events = random_events(users=120, weeks=8).filter(
        TIME < END - (USER % 9 - 4) * WEEK, TIME < END
    )
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nsample = "ids.csv"'
    folder = write_log(tmp_path_factory.mktemp("leavers"), events.select(USER, TIME), keys)
    pl.DataFrame({"user_id": range(121), "churn": 0}).write_csv(folder / "ids.csv")
    api.oof(folder, "baseline")
    api.oof(folder, "linear", features={"visits": pl.len()})
    return folder


@pytest.mark.slow
def test_the_list_is_the_submission_ranked_and_with_reasons_that_follow_the_run(leavers):
    written = api.submit(leavers, run="baseline", details=leavers / "list.csv")
    listed = pl.read_csv(written.details)
    both = listed.join(pl.read_csv(written.path), "user_id")
    assert both["prediction"].to_list() == both["churn"].to_list()
    assert listed["rank"].to_list() == list(range(1, 122))
    assert listed["prediction"].is_sorted(descending=True)
    # The baseline goes by one figure alone.
    assert listed["reason_2"].is_null().all()
    assert listed.filter(user_id=120).row(0)[3:5] == (
        None,
        "never seen before (more likely to leave)",
    )

    assert "never seen before" in str(api.explain(leavers, 120, run="baseline"))

    blend = api.ensemble(leavers, weights={run.name: 1 for run in api.leaderboard(leavers)})
    listed = pl.read_csv(api.submit(leavers, run=blend, details=leavers / "list.csv").details)
    assert listed["reason_1"].head(20).str.ends_with("(more likely to leave)").all()
    assert listed["reason_1"].tail(20).str.ends_with("(more likely to stay)").all()
    visits = dict(pl.read_csv(leavers / "log.csv")["user_id"].value_counts().rows())
    mine = listed.unpivot(pl.selectors.starts_with("reason"), index="user_id")
    mine = mine.select(USER, pl.col("value").str.extract(r"^visits is (\d+)").cast(int))
    assert mine["value"].count()
    assert all(visits.get(user, 0) == number for user, number in mine.drop_nulls().rows())
    user, *_, first, _, _ = listed.row(5)
    assert first in str(api.explain(leavers, user, run=blend.name))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("log.csv", "among the input files.*--details"),
        ("submission.csv", "would pass for a submission"),
        ("out.csv", "is the submission itself"),
        ("notes.csv", "Primetime did not write it"),
        ("list.txt", "ends in .csv or .parquet"),
    ],
)
def test_the_list_replaces_nothing_of_the_users(leavers, name, message):
    (leavers / "notes.csv").write_text("mine")
    with pytest.raises(api.PrimetimeError, match=message):
        api.submit(leavers, out=leavers / "out.csv", details=leavers / name)
    assert not (leavers / "out.csv").exists()


def test_a_reason_or_a_name_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1 is 3", " @SUM(A1)", "-2\n+cmd", "-2"]
    write_table(pl.DataFrame({"name": texts}), tmp_path / "list.csv", "user_id")
    assert pl.read_csv(tmp_path / "list.csv")["name"].to_list() == [f"'{t}" for t in texts[:3]] + [
        "-2"
    ]


def test_slots_have_no_list_and_say_so_before_any_fit(folder):
    with pytest.raises(api.PrimetimeError, match="slots competition has no list with reasons"):
        api.submit(folder, details=folder / "list.csv")
    assert not api.leaderboard(folder)
