"""Further columns of logs, tables of any columns, and exports that overlap."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from primetime.competition.reading.frames import read_frame
from primetime.competition.reading.logs import read_log
from primetime.competition.spec import Spec
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

SPEC = Spec(events="log.csv", timezone="Asia/Taipei", bad_rows="drop")
NOON = datetime(2024, 3, 25, 4, tzinfo=UTC)


def whole(log):
    return pl.concat((pl.DataFrame(part) for part in log.parts()), how="vertical_relaxed")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "NA", "2.5"], [1.0, None, None, 2.5]),
        (["$1.50", "-$2", "#DIV/0!", "$\uff15"], [1.5, -2.0, None, 5.0]),
        (["$1", "€1"], None),
        (["45376"], [date(2024, 3, 25)]),
        (["True", "false"], [1.0, 0.0]),
        (["1"] * 60 + [str(n) for n in range(60)] + ["many"], None),
        (["01234", "99999"], None),
        (["9007199254740993", "1"], None),
        (["NA", "DE"], None),
        (["2024-03-25", "soon"], None),
        (["1.2.3", "1.2.10"], None),
        (["1:00:05", "0:00:01"], [3605.0, 1.0]),
        (["2024-03-25", ""], [date(2024, 3, 25), None]),
        (["20240325"], [date(2024, 3, 25)]),
        (["25/03/2024", "1/2/2024"], [date(2024, 3, 25), date(2024, 2, 1)]),
        (["2024-03-25 12:00", "2024-03-25T04:00:00Z"], [NOON, NOON]),
        (["1711339200"], [NOON]),
    ],
)
def test_all_of_a_columns_cells_decide_its_type(tmp_path, cells, values):
    rows = "".join(f"00{n},{cell}\n" for n, cell in enumerate(cells))
    (file := tmp_path / "users.csv").write_text(f"User ID, joined_at\n{rows}")
    frame = read_frame(file, SPEC, "user_id")
    assert frame.columns == ["user_id", "joined_at"]
    assert frame["user_id"][0] == "000"
    assert frame["joined_at"].to_list() == (values or cells)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n1,b", 'line 3: id is "1". That id is also on line 2'),
        ("1,1/2/2024", 'line 2: x is "1/2/2024".*day_first'),
    ],
)
def test_a_table_stops_on_a_repeated_id_or_an_ambiguous_date(tmp_path, rows, message):
    (file := tmp_path / "users.csv").write_text(f"id,x\n{rows}\n")
    with pytest.raises(PrimetimeError, match=message):
        read_frame(file, SPEC, "id")


@pytest.mark.parametrize("other", ["07", "+7", "-7", "7.5", "x", "99999999999"])
def test_an_id_among_small_integers_keeps_its_spelling(tmp_path, other):
    (file := tmp_path / "log.csv").write_text(
        f"user_id,event_time\n7,1700000000\n{other},1700000000\n"
    )
    assert set(read_log(file, SPEC, Cache(tmp_path / "cache")).distinct("user")) == {"7", other}


def test_further_columns_stay_beside_their_events(tmp_path):
    (file := tmp_path / "log.csv").write_text(
        ",User_ID,event_time,price,how,paid\n0,1,1700000000,2.5,tap,2024-03-25 12:00\n\n"
        "1,1,never,free,lost,x\n2,2,1700000001,,,\n3,2,1700000002,4,auto,\n4,,,x,y,z\n"
    )
    plain, log = (read_log(file, SPEC, Cache(tmp_path / "cache"), more) for more in (False, True))
    assert plain.names == {"user": "User_ID", "time": "event_time"}
    assert plain.extra_names == ("price", "how", "paid")
    assert log.extra_columns == {"price": "number", "how": "text", "paid": "time"}
    events, codes = whole(log), log.codes("+how")
    assert events.select("user", "time").equals(whole(plain))
    np.testing.assert_array_equal(events["+price"], [2.5, np.nan, 4])
    np.testing.assert_array_equal(events["+paid"], [NOON.timestamp() * 1e6, np.nan, np.nan])
    labels = events["+how"].replace_strict(codes["code"], codes["label"])
    assert labels.to_list() == ["tap", None, "auto"]
