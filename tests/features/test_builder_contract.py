"""What every registered builder must do."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest

from primetime.competition.log import store
from primetime.features.engine.store import FeatureSet, joined
from primetime.features.glossary import meaning
from primetime.kinds import kind_named, load_task
from primetime.kinds.slots import Slots
from primetime.models.layout import long_names
from support import CUTOFF, END, OF_LISTED_ROWS, WEEK, random_events, write_log

# The builders of the other kinds get the same events, under a spec of their own kind.
OTHER_KINDS = {"activity": "binary", "past_target": "regression", "candidates": "titles"}
OTHER_KINDS |= {"tastes": "binary"}
OF_THEIR_OWN_COLUMNS = ("columns", "user_table", "title_table")
every_builder = pytest.mark.parametrize(
    "name", [name for name in (*Slots.builders, *OTHER_KINDS) if name not in OF_LISTED_ROWS]
)


def test_no_builder_of_a_log_is_left_out():
    found = {name for kind in OTHER_KINDS.values() for name in kind_named(kind).builders}
    assert found == {*Slots.builders, *OTHER_KINDS, *OF_LISTED_ROWS}


class Tasks(dict):
    """One log, with a task for each builder."""

    def __init__(self, factory, events):
        events = events.with_columns(
            price=pl.col("played_duration") % 50, via=pl.format("v{}", "platform")
        )
        tasks = {}
        for kind in ("slots", *OTHER_KINDS.values()):
            keys = f'kind = "{kind}"\ncutoff = {CUTOFF.isoformat()}\n'
            keys += 'horizon = "1w"\ntarget = "count(*) > 5"\n' * (kind in ("binary", "regression"))
            keys += '[tables]\nusers = "users.csv"\ntitles = "titles.csv"'
            folder = write_log(factory.mktemp("log"), events, keys)
            ids = pl.DataFrame({"id": range(70)}).with_columns(size=pl.col("id") % 7)
            ids.rename({"id": "user_id"}).write_csv(folder / "users.csv")
            ids.rename({"id": "title_id"}).write_csv(folder / "titles.csv")
            tasks[kind] = load_task(folder)
        builders = dict.fromkeys(Slots.builders, "slots") | OTHER_KINDS
        super().__init__({name: tasks[kind] for name, kind in builders.items()})


def built(tasks, name, week=0, fitted=None):
    return FeatureSet(tasks[name], name).at(week, week if fitted is None else fitted)


def with_another_future(factory, week):
    """Other events from `week` on, with new users, titles and platforms among them."""
    later = pl.col("event_time") >= END + week * WEEK
    future = (
        random_events(users=70, seed=1)
        .filter(later)
        .with_columns(pl.col("title_id", "platform") + 5)
    )
    return Tasks(factory, pl.concat([random_events().filter(~later), future]))


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Tasks(tmp_path_factory, random_events())


@pytest.fixture(scope="module")
def futures(tmp_path_factory):
    return {week: with_another_future(tmp_path_factory, week) for week in (0, -3)}


def assert_same(one, other, exact=True):
    assert list(one.columns) == list(other.columns) != []
    # The codes of titles depend on which other titles the log has.
    for name, values in joined({"": one}).columns.items():
        name = name[1:]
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
    both = task[name], futures[week][name]
    ours, theirs = (FeatureSet(each, name) for each in both)
    users = task[name].known(week).rows
    assert_same(ours.at(week, week).of(users), theirs.at(week, week).of(users))
    if week:
        assert_same(*(FeatureSet(t, name).features_at_cutoffs([t.known(week)], week) for t in both))


@every_builder
def test_events_before_it_do(task, futures, name):
    ours, theirs = (built(t, name).of(task[name].known(-3).rows) for t in (task, futures[-3]))
    with nullcontext() if name == "user_table" else pytest.raises(AssertionError):
        assert_same(ours, theirs)


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    return Tasks(tmp_path_factory, random_events().sample(fraction=1, shuffle=True, seed=1))


@every_builder
def test_the_order_of_rows_changes_nothing(task, shuffled, name):
    assert_same(built(task, name), built(shuffled, name))


@pytest.fixture(scope="module")
def in_blocks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "BLOCK_EVENTS", 500)
        tasks = Tasks(tmp_path_factory, random_events())
        assert all(tasks[name].store.kinds for name in ("columns", "tastes"))
        return tasks


@every_builder
def test_blocks_of_users_change_nothing(task, in_blocks, name):
    assert len(list(in_blocks[name].history(in_blocks[name].everyone(0)).blocks())) > 3
    assert_same(built(task, name), built(in_blocks, name), exact=False)


@every_builder
def test_new_users_and_titles_fit_an_earlier_state(futures, name):
    before, after = built(futures[-3], name, -3), built(futures[-3], name, 0, -3)
    assert {n: v.shape for n, v in before.columns.items()} == {
        n: v.shape for n, v in after.columns.items()
    }


@pytest.mark.parametrize("name", sorted({*Slots.builders, *OTHER_KINDS} - {*OF_THEIR_OWN_COLUMNS}))
def test_every_column_has_words_of_its_own(task, name):
    for column in long_names(joined({name: built(task, name)})):
        assert not meaning(column).endswith(f"({name.replace('_', ' ')})"), column
