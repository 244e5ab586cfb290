"""Every conversion between UTC and a clock goes by one table of time zones."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from primetime.competition.calendar import HOUR, SECOND, clock, instant
from primetime.competition.clocks import to_clocks, to_iso, to_moments
from primetime.competition.reading.values.times import TimeReader
from primetime.competition.videos.catalogue import with_days
from primetime.runtime.errors import PrimetimeError
from primetime.submissions.push_times import _minute_of_day
from support import ROOT

VANCOUVER = "America/Vancouver"
ZONES = [VANCOUVER, "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kathmandu", "UTC"]


def test_vancouver_keeps_summer_time_in_december_2026():
    shown = datetime(2026, 12, 15, 0, 30)
    moment = instant(shown + timedelta(hours=7), "UTC")
    assert instant(shown, VANCOUVER) == moment
    assert clock(moment, VANCOUVER) == shown
    read = TimeReader(VANCOUVER, ",", lambda: True)
    assert read(pl.Series(["2026-12-15 00:30:00", "15/12/2026 0:30"])).to_list() == [moment] * 2
    assert to_iso(pl.Series([moment]), VANCOUVER).to_list() == ["2026-12-15T00:30:00-07:00"]
    assert _minute_of_day(np.array([moment]), VANCOUVER).tolist() == [30]
    videos = pl.DataFrame({"video": [0], "id": ["a"], "published": [moment - HOUR]})
    counts = pl.DataFrame({"video": [0, 0], "observed": [moment, None]})
    assert with_days(counts, videos, VANCOUVER)["days"].to_list() == [2, None]


@pytest.mark.parametrize("zone", ZONES)
def test_columns_agree_with_single_times_on_both_sides_of_every_change(zone):
    halves = instant(datetime(2025, 9, 1), "UTC") + np.arange(24_000) * 1800 * SECOND
    strays = [instant(datetime(year, 7, 1), "UTC") for year in (1900, 1969, 8999)]
    moments = [*halves.tolist(), *(halves - SECOND).tolist(), *strays]
    assert to_clocks(pl.Series(moments), zone).to_list() == [clock(at, zone) for at in moments]
    shown = [clock(at, "UTC") for at in moments]
    assert to_moments(pl.Series(shown), zone).to_list() == [instant(at, zone) for at in shown]


def test_missing_times_stay_missing_and_no_times_give_none():
    assert to_clocks(pl.Series([None], dtype=pl.Int64), VANCOUVER).to_list() == [None]
    assert to_moments(pl.Series([None], dtype=pl.Datetime), VANCOUVER).to_list() == [None]
    assert to_iso(pl.Series([], dtype=pl.Int64), VANCOUVER).to_list() == []


def test_a_name_that_only_the_system_knows_is_refused():
    with pytest.raises(PrimetimeError, match="Asia/Taipei"):
        clock(0, "localtime")


def test_no_module_converts_by_the_table_of_polars():
    files = ROOT.glob("[!.]*/**/*.py")
    sources = [
        file
        for file in files
        if file.relative_to(ROOT).parts[0] not in ("tests", "build", "benchmarks")
    ]
    assert sources
    # Marking times as UTC, or dropping the mark, needs no table.
    converts = re.compile(r'_time_zone\((?!None\)|"UTC"\))')
    assert [file for file in sources if converts.search(file.read_text("utf-8"))] == []
