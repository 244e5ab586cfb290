"""What every registered builder must do."""

import numpy as np
import polars as pl
import pytest

from primetime.competition import store
from primetime.features.glossary import meaning
from primetime.features.store import FeatureSet, joined
from primetime.kinds import load_task
from primetime.kinds.slots import Slots
from primetime.models.layout import long_names
from support import CUTOFF, END, WEEK, random_events, write_log

every_builder = pytest.mark.parametrize("name", Slots.builders)


def task_of(factory, events):
    return load_task(write_log(factory.mktemp("log"), events, f"cutoff = {CUTOFF.isoformat()}"))


def with_another_future(factory, week):
    """Other events from `week` on, with new users, titles and platforms among them."""
    later = pl.col("event_time") >= END + week * WEEK
    future = (
        random_events(users=70, seed=1)
        .filter(later)
        .with_columns(pl.col("title_id", "platform") + 5)
    )
    return task_of(factory, pl.concat([random_events().filter(~later), future]))


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return task_of(tmp_path_factory, random_events())


@pytest.fixture(scope="module")
def futures(tmp_path_factory):
    return {week: with_another_future(tmp_path_factory, week) for week in (0, -3)}


def assert_same(one, other, exact=True):
    assert list(one.columns) == list(other.columns) != []
    for name, values in one.columns.items():
        np.testing.assert_allclose(
            values,
            other.columns[name],
            rtol=0 if exact else 1e-5,
            atol=0 if exact else 1e-6,
            err_msg=name,
        )


@every_builder
@pytest.mark.parametrize("week", [0, -3])
def test_events_after_a_cutoff_change_no_feature(task, futures, name, week):
    users = task.known(week).rows
    ours, theirs = FeatureSet(task, name), FeatureSet(futures[week], name)
    assert_same(ours.at(week, week).of(users), theirs.at(week, week).of(users))
    if week:
        assert_same(ours.earlier([task.known(week)]), theirs.earlier([futures[week].known(week)]))


@every_builder
def test_events_before_it_do(task, futures, name):
    ours, theirs = (
        FeatureSet(t, name).at(0, 0).of(task.known(-3).rows) for t in (task, futures[-3])
    )
    with pytest.raises(AssertionError):
        assert_same(ours, theirs)


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    return task_of(tmp_path_factory, random_events().sample(fraction=1, shuffle=True, seed=1))


@every_builder
def test_the_order_of_rows_changes_nothing(task, shuffled, name):
    assert_same(FeatureSet(task, name).at(0, 0), FeatureSet(shuffled, name).at(0, 0))


@pytest.fixture(scope="module")
def in_blocks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "BLOCK_EVENTS", 500)
        return task_of(tmp_path_factory, random_events())


@every_builder
def test_blocks_of_users_change_nothing(task, in_blocks, name):
    assert len(list(in_blocks.history(in_blocks.everyone(0)).blocks())) > 3
    assert_same(FeatureSet(task, name).at(0, 0), FeatureSet(in_blocks, name).at(0, 0), exact=False)


@every_builder
def test_new_users_and_titles_fit_an_earlier_state(futures, name):
    found = FeatureSet(futures[-3], name)
    before, after = found.at(-3, -3), found.at(0, -3)
    assert {n: v.shape for n, v in before.columns.items()} == {
        n: v.shape for n, v in after.columns.items()
    }


@every_builder
def test_every_column_has_words_of_its_own(task, name):
    for column in long_names(joined({name: FeatureSet(task, name).at(0, 0)})):
        assert not meaning(column).endswith(f"({name.replace('_', ' ')})"), column
