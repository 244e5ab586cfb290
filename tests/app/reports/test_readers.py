"""Each kind's report does its reader's job, in a real browser."""

import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import KINDS, kind_named, load_task
from primetime.kinds.base import kind_of_task
from primetime.reports import opening
from primetime.reports.html.document import write_report
from primetime.reports.sections import title_lists, top_list
from primetime.reports.submitted import submitted_run
from support import CUTOFF, DAY, END, FEW_TREES, WEEK, write_log

pytestmark = pytest.mark.slow
USER, TIME = pl.col("user_id"), pl.col("event_time")
KEYS = f'cutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nfolds = 2\n'


def drawn(users, size):
    """Five weeks of events, in which users with higher numbers come more often."""
    random = np.random.default_rng(0)
    user = (users * np.sqrt(random.random(size))).astype(int)
    columns = {
        "user_id": user,
        "event_time": END - random.integers(1, 5 * WEEK, size),
        "title_id": user % 2 * 8 + random.integers(8, size=size),
    }
    return pl.DataFrame(columns)


def look_up(page, text):
    """Return the cells of the first match, and the lines of its details."""
    page.fill(".lookup input", str(text))
    cells = page.locator(".found tr:first-child td").all_inner_texts()
    return cells, page.locator(".details li").all_inner_texts()


def opening_page(folder):
    """Write only the sections that open the report, which spares its charts and its title map."""
    task = load_task(folder)
    sections = kind_of_task(task).list_sections(task, submitted_run(task))
    write_report(task, sections, path := folder / "opening.html")
    return path


LOG = drawn(450, 2500).drop("title_id")


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    """A folder whose submission is of the trees, though a later fit has made a blend."""
    keys = f'kind = "binary"\nactive_within = "3w"\n{KEYS}'
    folder = write_log(tmp_path_factory.mktemp("churn"), LOG, keys)
    api.oof(folder, "lgbm", params={**FEW_TREES, "l2": 1.0}, name="trees")
    api.submit(folder, details=folder / "list.csv")
    api.oof(folder, "baseline")
    api.report(folder)
    return folder


@pytest.mark.parametrize("width", [360, 1280])
def test_churn_opens_with_whom_to_contact_and_why(opened, cut_off, churn, width):
    page, listed = opened(churn / "report.html", width), pl.read_csv(churn / "list.csv")
    assert page.locator("h2").first.inner_text() == "The users likeliest to leave"
    assert page.locator(".found button").all_inner_texts() == list(map(str, listed[:10, 0]))
    user, chance, rank, seen, *reasons = listed.row(7)
    assert look_up(page, user) == (
        [f"{user}\nlast seen {seen}", f"{chance:.1%}\nrank {rank}", reasons[0]],
        list(filter(None, reasons)),
    )
    assert cut_off(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "a yes" not in page.inner_text("body")


def test_it_says_why_a_user_has_less_or_is_absent(opened, churn):
    page, listed = opened(churn / "report.html"), pl.read_csv(churn / "list.csv")
    cells, reasons = look_up(page, listed[-1, 0])
    assert (cells[1], reasons) == (f"{listed[-1, 'prediction']:.1%}\nrank {len(listed)}", [])
    assert "The top 300 have reasons here. primetime explain" in page.inner_text(".details")
    assert page.inner_text(".details code") == "primetime explain DIR ID"
    look_up(page, LOG.join(listed, "user_id", "anti")[0, "user_id"])
    assert "leaves them out" in page.inner_text(".tally")
    look_up(page, 99999)
    assert "No user before the cutoff has this id" in page.inner_text(".tally")


def test_the_first_lines_judge_the_top_and_the_gain_over_the_naive_rule(opened, churn):
    top, gain, *_ = opened(churn / "report.html").locator("#summary li").all_inner_texts()
    came = set(LOG.filter(TIME >= END - WEEK)["user_id"])
    held = api.export(churn, "backtest:trees").with_columns(left=~USER.is_in(came))
    size = len(held) // 4
    # Rows may tie for the last place.
    fewest, most = (
        held.sort("churn", "left", descending=[True, way])[:size, "left"].sum()
        for way in (False, True)
    )
    words = rf"Of the top {size} in the backtest, (\d+) left, against (\d+) of any {size} users and"
    left, usual = map(int, re.match(words, top).groups())
    assert fewest <= left <= most
    assert usual == round(size * held["left"].mean()) < fewest
    assert "--run trees --details" in top
    scores = {entry.name: entry.score for entry in api.leaderboard(churn)}
    own, naive = scores["trees"], scores["baseline"]
    size = f"{abs(own - naive):.4f} {'better' if own > naive else 'worse'}"
    assert f"trees scores AUC {own:.4f}, against {naive:.4f} for the naive rule" in gain
    assert size in gain
    assert "is a simple one: it goes by one figure alone, " in gain
    assert "0.5 is a guess" in gain


def test_the_page_and_explain_describe_the_submission_or_say_not(opened, churn, capsys):
    file = churn / "submission.csv"
    summary = opened(churn / "report.html").inner_text("#summary")
    assert "predictions of trees, which submission.csv holds. primetime submit DIR would" in summary
    user, chance = pl.read_csv(file).row(0)
    assert api.explain(churn, user).answers.item() == pytest.approx(chance)
    api.explain(churn, user, run="baseline")
    assert "not those in submission.csv, which holds trees" in capsys.readouterr().err
    task, content = load_task(churn), file.read_bytes()
    run = submitted_run(task)
    file.write_bytes(content + b"\n")
    said = opening.files(task, run, submitted_run(task), run)
    file.write_bytes(content)
    assert "not those in submission.csv, which is from other data or was changed" in said


def test_a_users_recent_titles_stand_beside_their_list_by_name(opened, tmp_path, monkeypatch):
    log = drawn(60, 700)
    names = pl.DataFrame({"title_id": range(16), "name": [f"<b>Film {n}" for n in range(16)]})
    names.write_csv(tmp_path / "titles.csv")
    table = '[tables.titles]\nfiles = "titles.csv"\nname = "name"'
    folder = write_log(tmp_path, log, f'kind = "titles"\nmetric = "map@3"\n{KEYS}{table}')
    api.submit(folder, run="baseline", details=folder / "list.csv")
    monkeypatch.setattr(title_lists, "_LISTED", 3 * 40)
    page = opened(opening_page(folder))
    last = log.group_by(USER).agg(TIME.max()).sort(TIME)["user_id"]
    own = log.filter(user_id=last[-1]).join(names, "title_id").sort(TIME, descending=True)
    recent = own.unique("name", keep="first", maintain_order=True).head(5)
    days = pl.from_epoch(recent["event_time"].cast(int)).dt.date()
    lines = [f"{name} ({day})" for name, day in zip(recent["name"], days, strict=True)]
    assert look_up(page, last[-1])[1] == lines
    listed = pl.read_csv(folder / "list.csv").filter(user_id=last[-1])
    assert page.locator(".details tbody tr").all_inner_texts() == [
        f"{rank}. {name}\t{why}" for rank, name, why in listed["rank", "name", "reason"].rows()
    ]
    look_up(page, last[0])
    assert "room only for the 40 who were active last" in page.inner_text(".tally")
    came = log.filter(TIME >= END - WEEK, TIME.min().over(USER) < END - WEEK)["user_id"].n_unique()
    assert f"of the {came} users who watched anything" in page.inner_text("#summary")


def test_listed_pairs_are_found_by_their_user_and_use_the_labels_words(opened, tmp_path):
    rows = pl.DataFrame({"row": [f"r{n}" for n in range(120)], "user_id": np.arange(120) // 2})
    rows = rows.with_columns(title_id=pl.int_range(120) % 5, asked=datetime(2022, 9, 10))
    plan = pl.when(USER % 10 < 4).then(pl.lit("free")).otherwise(pl.lit("paid"))
    rows.filter(USER % 3 > 0).with_columns(plan=plan).write_csv(tmp_path / "train.csv")
    rows.filter(USER % 3 == 0).write_csv(tmp_path / "test.csv")
    keys = (
        'kind = "classes"\nlabels = "train.csv"\ntest = "test.csv"\nfolds = 2\n[rows]\nid = "row"'
    )
    log = drawn(60, 700).filter(TIME < END - 8 * DAY).drop("title_id")
    folder = write_log(tmp_path, log, f'{keys}\ncutoff = "asked"\nitem = "title_id"')
    api.submit(folder, run="baseline", details=folder / "list.csv")
    page = opened(opening_page(folder))
    assert page.locator("h2").first.inner_text() == "Each row's plan, the surest first"
    _, answer, chance, rank, *_ = pl.read_csv(folder / "list.csv").filter(row="r66").row(0)
    cells, _ = look_up(page, "r66")
    assert cells[0].startswith("r66\nuser 33\ntitle 1")
    assert cells[1] == f"{answer}\n{chance:.1%} sure\nrank {rank}"
    look_up(page, 33)
    assert sorted(page.locator(".found button").all_inner_texts()) == ["r66", "r67"]
    look_up(page, "r2")
    assert "not among the rows to predict" in page.inner_text(".tally")


def test_rows_that_tie_for_the_top_share_its_places(churn):
    task = load_task(churn)
    left, level = np.arange(len(task.labels)) % 2, np.zeros(len(task.labels))
    _, share, _ = top_list._at_the_top(task, submitted_run(task), lambda _: (level, np.sort(left)))
    assert share == pytest.approx(left.mean())


def test_every_built_in_metric_is_explained():
    answers = (kind_named(name).answer for name in KINDS)
    names = {
        metric.name for answer in answers for metric in getattr(answer, "metrics", {}).values()
    }
    assert len(names) > 7
    assert names <= opening._MEANINGS.keys()
