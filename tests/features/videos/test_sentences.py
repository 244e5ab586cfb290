"""The optional sentence encoder, with the real model."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download

from primetime import api
from primetime.features.engine.store import FeatureSet
from primetime.features.videos.encoder import MODEL, MOST_TOKENS, REVISION, encoder
from primetime.features.videos.sentences import Sentences
from primetime.kinds import load_task

TITLES = [
    ["How to cook noodles", "怎么煮面条", "국수 끓이는 방법"],
    ["The best goals of the football season", "本赛季最佳足球进球", "이번 시즌 최고의 축구 골"],
]


@pytest.fixture(scope="module")
def encode():
    try:
        return encoder()
    except api.PrimetimeError:
        if os.getenv("CI"):
            raise
        pytest.skip("The Hugging Face hub cannot be reached")


def test_translations_lie_together_and_other_subjects_apart(encode):
    food, football = map(encode, TITLES)
    assert min((food @ food.T).min(), (football @ football.T).min()) > 0.5
    assert (food @ football.T).max() < 0.3


def test_a_title_s_vector_does_not_depend_on_the_others(encode):
    titles = ["", "word " * 500, *(f"Part {number}" for number in range(20))]
    together = encode(titles)
    encode._known.clear()
    assert np.array_equal(encode(titles[:4]), together[:4])


def test_rows_of_one_title_have_the_same_features(encode, tmp_path):
    task = load_task(api.simulate(tmp_path, users=100, kind="velocity"))
    everyone = task.everyone(task.test.period)
    found = FeatureSet(task, "sentences").of(everyone, everyone.period)
    values, titles = np.stack(list(found.columns.values()), 1), task.history(everyone).rows["title"]
    assert values.shape == (len(titles), 32)
    assert len(np.unique(values, axis=0)) == titles.n_unique() < len(titles)
    assert values[:, 0].var() > values[:, -1].var()


def test_a_long_title_is_read_on_unless_the_state_records_no_limit(encode, tmp_path):
    task = load_task(api.simulate(tmp_path, users=100, kind="velocity"))
    data = task.history(task.everyone(task.test.period))
    data = replace(data, users=data.users[::40])
    titles = pl.lit("word " * 45) + pl.col("title")
    catalogue = replace(data._catalogue, videos=data._catalogue.videos.with_columns(title=titles))
    state = Sentences().fit(data, data.cutoff)

    def meanings(state):
        found = Sentences().transform(state, replace(data, _catalogue=catalogue), data.cutoff)
        return len(np.unique(found.columns["meaning_0"].round(4)))

    assert meanings(state) > 1
    assert meanings({"axes": state["axes"]}) == 1


def test_the_limit_is_that_of_the_pinned_model(encode):
    config = Path(hf_hub_download(MODEL, "sentence_bert_config.json", revision=REVISION))
    assert json.loads(config.read_bytes())["max_seq_length"] == MOST_TOKENS
