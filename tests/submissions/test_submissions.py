import json

import numpy as np
import polars as pl
import pytest

from primetime import api
from support import SLOTS, edit, labels_of, random_events, write_log


def test_the_file_has_the_samples_header_ids_and_order(folder):
    header = ["User ID", *(name.upper() for name in reversed(SLOTS))]
    ids = ["059", "45", "1000000000000000", "50.0"]
    (folder / "sample.csv").write_text(
        "\n".join([";".join(header), *(user + ";0" * 28 for user in ids)])
    )
    submission = api.submit(folder, run=api.oof(folder, "logistic").name)
    written = pl.read_csv(submission.path, schema_overrides={"User ID": pl.String})
    assert (written.columns, written["User ID"].to_list()) == (header, ids)
    values = written.select(reversed(header[1:])).to_numpy()
    assert ((values > 0) & (values < 1)).all()
    np.testing.assert_allclose(
        values, submission.run.predictions("test").at(pl.Series(ids)), atol=1e-8
    )


def test_each_submission_is_recorded_once_with_its_runs(folder):
    api.oof(folder, "decay")
    api.oof(folder, "last_week")
    api.ensemble(folder, weights={"decay": 3, "last_week": 1}, name="mix")
    first = api.submit(folder, run="mix")
    record = json.loads((first.record / "submission.json").read_text())
    assert (record["format"], set(record["made_by"])) == (2, {"mix", "decay", "last_week"})
    content = first.path.read_bytes()
    assert (
        api.submit(folder, run="mix").record
        == first.record
        != api.submit(folder, run="decay").record
    )
    assert (first.record / "submission.csv").read_bytes() == content != first.path.read_bytes()


@pytest.mark.parametrize("name", ["sample.csv", "log.csv", "log-2.csv"])
def test_nothing_is_written_among_the_inputs(folder, name):
    edit(folder / "competition.toml", "log.csv", "log*.csv")
    for write in (
        lambda out: api.submit(folder, out=out),
        lambda out: api.export(folder, "folds", out=out),
    ):
        with pytest.raises(api.PrimetimeError, match="among the input files"):
            write(folder / name)


def test_an_input_behind_a_recursive_glob_is_not_overwritten(folder):
    (folder.parent / "logs").mkdir()
    log = (folder / "log.csv").rename(folder.parent / "logs" / "jan.csv")
    edit(folder / "competition.toml", "log.csv", "../logs/**/*.csv")
    with pytest.raises(api.PrimetimeError, match="among the input files"):
        api.export(folder, "folds", out=log)


def test_a_submission_from_elsewhere_is_kept(folder):
    (folder / "submission.csv").write_text("mine")
    for _ in range(2):
        api.submit(folder, run="decay")
    assert [file.read_text() for file in folder.glob(".primetime/submissions/*.csv")] == ["mine"]


def test_exported_ids_still_join(tmp_path):
    ids = pl.format("-N{}", "user_id").replace("-N0", "=1+1")
    folder = write_log(tmp_path / "log", random_events().with_columns(user_id=ids))
    api.export(folder, "folds", out=tmp_path / "folds.csv")
    assert {"-N1", "'=1+1"} < set(pl.read_csv(tmp_path / "folds.csv")["user_id"])


def test_score_joins_by_id(tmp_path):
    answers = labels_of(random_events(), range(20))
    answers[:15].write_csv(tmp_path / "answers.csv")
    answers.reverse().cast(pl.Float64).select(answers.columns[::-1]).write_csv(
        tmp_path / "perfect.csv"
    )
    assert api.score(tmp_path / "perfect.csv", tmp_path / "answers.csv") == 1
    answers[1:].write_csv(tmp_path / "short.csv")
    with pytest.raises(
        api.PrimetimeError, match=r'short\.csv lacks 1 of the ids of answers\.csv, such as "0"'
    ):
        api.score(tmp_path / "short.csv", tmp_path / "answers.csv")


def test_exported_text_is_no_formula(folder):
    random_events().with_columns(title_id=pl.format("=A{}", "title_id")).write_csv(
        folder / "log.csv"
    )
    api.export(folder, "titles:popularity", out=folder.parent / "titles.csv")
    assert pl.read_csv(folder.parent / "titles.csv")["item"][0] == "'=A0"
