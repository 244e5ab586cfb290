"""The builder `tastes`, against scikit-learn's TF-IDF of each user's words."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from primetime.competition.rows import Rows
from primetime.competition.scoring.objectives import Objective
from primetime.features.tastes import Tastes
from primetime.kinds import load_task
from primetime.models.base import Batch, Features
from primetime.models.layout import wide
from primetime.models.taste import Taste
from primetime.models.training.config import RunConfig
from support import CUTOFF, END, random_events, write_log

USER, TITLE = pl.col("user_id"), pl.col("title_id")
TITLES = pl.DataFrame({"title_id": range(25)}).with_columns(
    genre=pl.format("a{}|b{}", TITLE % 4, TITLE % 3), secret=pl.format("s{}", TITLE % 2)
)


@pytest.fixture(scope="module")
def events():
    rows = random_events(users=40, weeks=3).filter(pl.col("event_time") < END)
    rare = pl.when((USER < 2) & (TITLE % 2 == 0)).then(99).otherwise(TITLE)
    return rows.select(USER, "event_time", title_id=rare, via=pl.format("v{}", TITLE % 5))


@pytest.fixture(scope="module")
def data(tmp_path_factory, events):
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\nignore = ["secret"]\n'
    keys += 'target = "count(*) > 5"\nknown_ahead = ["titles"]\n[tables]\ntitles = "titles.csv"'
    folder = write_log(tmp_path_factory.mktemp("log"), events, keys)
    TITLES.write_csv(folder / "titles.csv")
    task = load_task(folder)
    return task.history(task.everyone(0))


def test_users_are_as_alike_as_their_tf_idf_weights(events, data):
    rows, parts = events.join(TITLES, "title_id", "left"), []
    for column in ("title_id", "via", "genre"):
        texts = rows.group_by(USER).agg(pl.col(column).cast(str).str.join("|")).sort(USER)[column]
        counter = TfidfVectorizer(token_pattern=r"\w+", min_df=5, sublinear_tf=True)
        parts.append(counter.fit_transform(texts).toarray())
    found = wide(Tastes().transform(Tastes().fit(data, data.cutoff), data, data.cutoff))
    np.testing.assert_allclose(found @ found.T, sum(p @ p.T for p in parts), atol=1e-5)


def test_rows_that_repeat_a_user_count_once(data):
    owners = np.sort(np.r_[data.users, [3] * 9, 7]).astype(np.int32)
    rows = Rows(pl.int_range(50, eager=True), owners, [0, 50])
    pairs = replace(data, users=np.arange(50, dtype=np.int32), _listed=rows)
    plain, repeated = (
        wide(Tastes().transform(Tastes().fit(each, data.cutoff), each, data.cutoff))
        for each in (data, pairs)
    )
    np.testing.assert_array_equal(repeated, plain[owners])


@pytest.mark.parametrize(
    ("labelled", "dropped", "expected"),
    [(True, (), True), (False, (), False), (True, "title_id", False)],
)
def test_run_learns_tastes_from_labels_and_titles(tmp_path, events, labelled, dropped, expected):
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nhorizon = "1w"\n'
    keys += 'labels = "train.csv"' if labelled else 'target = "count(*) > 5"'
    folder = write_log(tmp_path, events.drop(dropped), keys)
    pl.DataFrame({"user_id": range(30), "y": [0, 1] * 15}).write_csv(folder / "train.csv")
    task = load_task(folder)
    planned = [step.model for step in task.kind.plan_for(task)]
    assert ("taste" in planned) == ("walks" in planned) == expected
    assert ("tastes" in RunConfig.of(task, "lgbm").features) == expected


def test_run_leaves_out_walks_where_rows_repeat_users(tmp_path, events):
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nlabels = "train.csv"\n'
    folder = write_log(tmp_path, events, f'{keys}test = "test.csv"\nrows.id = "row"')
    rows = pl.DataFrame({"row": range(80), "user_id": [*range(40)] * 2, "y": [0, 1] * 40})
    rows[:70].write_csv(folder / "train.csv")
    rows[70:, :2].write_csv(folder / "test.csv")
    task = load_task(folder)
    assert {"taste", "walks"} & {step.model for step in task.kind.plan_for(task)} == {"taste"}


def test_taste_penalises_noise_more_than_a_signal():
    random = np.random.default_rng(0)
    values, spreads = random.normal(size=(300, 20)), []
    features = Features(np.arange(300), {str(at): values[:, at] for at in range(20)})
    for labels in (values[:, :1] > 0, random.random((300, 1)) > 0.5):
        model = Taste(Taste.defaults, 0, Objective("binary", (0, 1)))
        model.fit(Batch(features, labels.astype(np.uint8), np.zeros(300)))
        spreads.append(model.predict(features).std())
    assert spreads[0] > 0.3
    assert spreads[1] < 0.05
