"""Why a run predicts what it does for each row, in words that can be pasted into an email.

The run's models say how far each topic moves a row, and the log says what the row's value is.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.loading import reopened
from primetime.competition.log.history import History
from primetime.competition.task import Task
from primetime.features.base import Array
from primetime.models.training.effects import Asked, block_effects, usual_rows
from primetime.models.training.finding import named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import library_of
from primetime.models.training.shap import member_weights
from primetime.reports.explain.facts import Fact, Facts, figure, first_of, sentence, shown
from primetime.reports.explain.topics import THIS_TITLE, Topic, column_names, plain, topic_of
from primetime.runtime import progress
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import Job

# A blend's lightest members are left out, up to this share of its weight.
_LEFT_OUT = 0.1
# An effect below this share of a row's largest is no reason.
_SLIGHT = 0.03


def explained_members(task: Task, run: Run) -> dict[str, float]:
    """Return the saved models that reasons come from, each with its share of the run's weight."""
    weights = member_weights(task, run)
    whole, covered, shares = sum(map(abs, weights.values())), 0.0, {}
    for name in sorted(weights, key=lambda name: (-abs(weights[name]), name)):
        if covered < 1 - _LEFT_OUT and named_run(task, name).origin.kind == "model":
            shares[name] = weights[name] / whole
            covered += abs(shares[name])
    return shares


def reasons(
    task: Task, run: Run, asked: Asked, outputs: Array, is_high: Array, most: int
) -> pl.DataFrame:
    """Return each asked row's `most` largest reasons, as `row`, `place`, `words` and `effect`.

    They are those of one of the row's `outputs`. Its first raises the prediction if the row
    `is_high`, and otherwise lowers it. A row may have fewer reasons, or none.
    """
    shares, log = explained_members(task, run), task.home / "logs" / "explain.log"
    schema = pl.Schema({"row": int, "place": int, "words": str, "effect": float})
    found = [pl.DataFrame(schema=schema)]
    if not shares or not most:
        return found[0]
    with (
        tempfile.TemporaryDirectory(dir=task.cache.root) as scratch,
        progress.step("Finding the reasons", len(shares), quiet=len(outputs) == 1),
    ):
        for name in progress.counted(shares):
            job = task.address, name, asdict(asked), scratch
            in_process(_write_here, *job, log=log, library=library_of(task, named_run(task, name)))
        stored = (_read(Path(scratch), shares, number) for number in range(2**31))
        of_usual, values = next(stored)
        usual = dict(_facts(usual_rows(task).history(task)[0], of_usual, values))
        start = 0
        for block in asked.history(task)[0].blocks():
            (effects, values), rows = next(stored), np.arange(len(block.users))
            output = outputs[start + rows]
            own = {topic: each[rows, output] for topic, each in effects.items()}
            words = {}
            for topic, fact in _facts(block, effects, values):
                slopes = _slopes(usual[topic], of_usual.get(topic), outputs.max() + 1)
                words[topic] = _words(topic, fact, usual[topic], own.get(topic, 0) * slopes[output])
            chosen = _chosen(own, words, is_high[start + rows], most)
            found.append(chosen.with_columns(pl.col("row") + start).cast(schema))
            start += len(rows)
    return pl.concat(found)


def _write_here(address: Job, name: str, asked: dict[str, Any], scratch: str) -> None:
    task = reopened(*address)
    topic = partial(topic_of, columns=column_names(usual_rows(task).history(task)[0]))
    blocks = block_effects(
        task, named_run(task, name), Asked(**asked), lambda feature: json.dumps(topic(feature))
    )
    for number, (effects, values) in enumerate(blocks):
        file = Path(scratch) / f"{name}-{number}"
        sizes = np.array(list(effects.values()), np.float32)
        np.savez(f"{file}.npz", topics=np.array(list(effects)), effects=sizes)
        wanted = {topic(feature).feature for feature in values.columns}
        values.select(c for c in values if c.name in wanted).write_parquet(f"{file}.parquet")


def _read(
    scratch: Path, shares: dict[str, float], number: int
) -> tuple[dict[Topic, Array], dict[str, pl.Series]]:
    """Return a block's (rows, outputs) effects over all the members, and its features' values."""
    effects: dict[Topic, Array] = {}
    values: dict[str, pl.Series] = {}
    for name, share in shares.items():
        with np.load(scratch / f"{name}-{number}.npz") as stored:
            for text, effect in zip(stored["topics"], stored["effects"], strict=True):
                topic = Topic(*json.loads(text))
                effects[topic] = effects.get(topic, 0) + share * effect
        values |= pl.read_parquet(scratch / f"{name}-{number}.parquet", glob=False).to_dict()
    return effects, values


def _facts(
    data: History, effects: dict[Topic, Array], values: dict[str, pl.Series]
) -> Iterator[tuple[Topic, Fact]]:
    """Yield the fact of each topic that has one, and the silence in each of the logs."""
    of_log = cache(partial(Facts.of, data))
    for topic in dict.fromkeys([*effects, *map(_silence, effects)]):
        if topic.fact:
            yield topic, getattr(of_log(topic.log), topic.fact)(topic)
        elif topic.feature in values:
            yield topic, shown(topic, values[topic.feature], data)


def _silence(topic: Topic) -> Topic:
    return Topic(f"{topic.log}:silence", "silence", topic.log)


def _slopes(usual: Fact, effects: Array | None, outputs: int) -> Array:
    """Return for each output whether higher values raise it (1), lower it (-1) or neither (0)."""
    if usual.value is None or effects is None or not usual.value.count():
        return np.zeros(outputs)
    ranks = usual.value.rank()
    return np.asarray(np.sign((ranks - ranks.mean()).fill_null(0).to_numpy() @ effects))


def _words(topic: Topic, fact: Fact, usual: Fact, height: Array) -> pl.Series:
    """Return a fact's words, with the log that they are of and with what is typical of others.

    `height` is above 0 where the model takes a row's value as a high one. What is typical is
    only said where it shows the same, or "more than is typical" could stand for "too few".
    """
    where = {"": "", THIS_TITLE: "with this title: "}.get(topic.log, f"in {plain(topic.log)}: ")
    words = [sentence(where, pl.lit(fact.words))]
    if fact.value is not None and usual.value is not None and usual.value.count():
        typical = first_of(figure([usual.value.quantile(0.5)]))[0]
        above = first_of(figure(fact.value)).cast(pl.Float64).to_numpy() - float(typical)
        compared = f", where about {typical}{fact.unit} is typical"
        words.insert(0, sentence(words[0], compared, only=above * height > 0))
    if fact.if_high is not None:
        words.insert(0, sentence(where, pl.lit(fact.if_high), only=height > 0))
    return first_of(*words)


def _chosen(
    effects: dict[Topic, Array], words: dict[Topic, pl.Series], is_high: Array, most: int
) -> pl.DataFrame:
    """Return each row's largest effects, one of each subject, and first one that agrees with it."""
    topics = list(words)
    sizes = np.zeros((len(topics), len(is_high)))
    for topic, effect in effects.items():
        if topic in words:
            # Where there is nothing to say, it is for want of events, so that is the reason.
            unsaid = words[topic].is_null().to_numpy()
            sizes[topics.index(topic)] += effect * ~unsaid
            sizes[topics.index(_silence(topic))] += effect * unsaid
    subjects = np.unique([topic.subject for topic in topics], return_inverse=True)[1]
    rows, left = np.arange(len(is_high)), np.abs(sizes)
    left[left < np.maximum(_SLIGHT * left.max(axis=0), 1e-6)] = 0
    texts, parts = pl.concat(words.values()), []
    for place in range(most):
        allowed = left if place else left * ((sizes > 0) == is_high)
        best = allowed.argmax(axis=0)
        exists = allowed[best, rows] > 0
        left[(subjects[:, None] == subjects[best]) & exists] = 0
        left[:, ~exists] = 0
        text = texts.gather(best * len(rows) + rows)
        table = {"row": rows, "place": place, "words": text, "effect": sizes[best, rows]}
        parts.append(pl.DataFrame(table).filter(exists))
    return pl.concat(parts).sort("row", "place")
