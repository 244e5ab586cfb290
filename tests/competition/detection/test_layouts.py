"""Both KKTV editions are recognised, as raw events or as light data alone."""

import shutil
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task
from support import CUTOFF, WEEK, random_events

EDITIONS = {
    "ntu": (CUTOFF, 37, "*_events.csv"),
    "17.11": (datetime(2017, 8, 14, 1), 32, "public/*"),
}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return {
        name: api.simulate(tmp_path_factory.mktemp("kktv"), users=80, layout=name)
        for name in EDITIONS
    }


@pytest.mark.slow
@pytest.mark.parametrize("edition", EDITIONS)
def test_events_and_light_data_tell_the_same_story(downloads, tmp_path, edition):
    cutoff, weeks, raw_files = EDITIONS[edition]
    raw, light = (shutil.copytree(downloads[edition], tmp_path / name) for name in ("raw", "light"))
    for file in light.glob(raw_files):
        file.unlink()
    # The events of 17.11 begin 25 hours before its light data, which adds a week to the history.
    more = int(edition == "17.11")
    tables = api.export(raw, "light").to_numpy(), api.export(light, "light").to_numpy()
    assert np.array_equal(np.delete(tables[0], np.s_[1 : 1 + 28 * more], axis=1), tables[1])
    from_events, from_light = load_task(raw), load_task(light)
    assert (from_events.calendar.cutoff, from_events.weeks) == (cutoff, weeks + more)
    assert np.array_equal(from_events.labels, from_light.labels)
    assert any("labels agree 100.0%" in line for line in from_events.describe())
    assert api.submit(light, run="decay").users == pl.read_csv(light / "sample.csv").height


def test_single_zipped_downloads_in_a_subfolder(downloads, tmp_path):
    (inner := tmp_path / "ntu-111-2").mkdir()
    for file in downloads["ntu"].glob("*.csv"):
        with zipfile.ZipFile(inner / f"{file.name}.zip", "w") as archive:
            archive.write(file, file.name)
    assert '"ntu-111-2/train_source_events.csv.zip"' in api.init(tmp_path).read_text()
    assert load_task(tmp_path).calendar.cutoff == CUTOFF


def test_another_course_edition_has_its_own_calendar(downloads, tmp_path):
    folder = shutil.copytree(downloads["ntu"], tmp_path / "later")
    for file in folder.glob("*_events.csv"):
        later = pl.col("event_time") + 20 * WEEK + 2 * 86400
        pl.read_csv(file).with_columns(later, title_type=pl.lit("series")).write_csv(file)
    api.init(folder)
    assert load_task(folder).calendar.cutoff == datetime(2023, 2, 6, 1)


def test_half_a_download_names_what_is_missing(downloads, tmp_path):
    shutil.copy(downloads["ntu"] / "train_source_events.csv", tmp_path)
    with pytest.raises(api.PrimetimeError, match=r"lacks test_source_events\.csv"):
        api.init(tmp_path)


def test_a_plain_log_needs_no_spec_and_one_without_times_gets_an_example(tmp_path):
    random_events().drop("event_time").write_csv(tmp_path / "log.csv")
    with pytest.raises(api.PrimetimeError, match=r"(?s)no column of users with.*\[columns\]"):
        api.init(tmp_path)
    random_events().write_csv(tmp_path / "log.csv")
    assert "cutoff" not in api.init(tmp_path).read_text()


def test_init_and_simulate_overwrite_nothing(folder):
    before = (folder / "competition.toml").read_text()
    assert api.init(folder).read_text() == before
    with pytest.raises(api.PrimetimeError, match="is not empty"):
        api.simulate(folder, users=20)
