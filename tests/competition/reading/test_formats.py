"""One small log, in each format, quoting and encoding that programs write."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import uuid
import zipfile
from datetime import datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from backports import zstd

from primetime.competition.reading.finding import find_files
from primetime.competition.reading.formats import documents, json_lines, streaming, workbooks
from primetime.competition.reading.formats.parquet import id_types
from primetime.competition.reading.frames import read_frame
from primetime.competition.reading.overlap import read_logs
from primetime.competition.spec import Spec
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

ROWS = [
    ("7", "想見你", datetime(2024, 3, 25, 13, 30), 90),
    ("8", "Loki", datetime(2024, 3, 26, 0, 0, 5), 3725),
    ("7", "Loki", datetime(2024, 3, 27, 23, 59), 1),
]
LOG = pl.DataFrame(ROWS, ["user_id", "title_id", "event_time", "played_duration"], orient="row")
NUMBERED = LOG.cast({"user_id": pl.Int64})
CSV, LINES = LOG.write_csv().encode(), NUMBERED.write_ndjson().encode()
RECORDS = json.loads(LOG.write_json())


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def logs(folder, content, extras=False, **keys):
    for name, data in (content if isinstance(content, dict) else {"part": content}).items():
        (file := folder / "log" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
    spec, files = Spec(events="log", **keys), find_files(folder, ["log"], "events")
    return read_logs(files, spec, Cache(folder / "cache"), extras)


def read(folder, content, **keys):
    rows = []
    for log in logs(folder, content, **keys):
        user, item = (dict(log.codes(c).select("code", "label").rows()) for c in ("user", "item"))
        for part in log.parts():
            times = pl.Series(part["time"]).cast(pl.Datetime("us"))
            users, items = map(user.get, part["user"]), map(item.get, part["item"])
            rows += zip(users, items, times, part["duration"], strict=True)
    return sorted(rows, key=lambda row: row[2])


def zipped(out, content=LINES):
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", content)


def tarred(out):
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        (member := tarfile.TarInfo("log.csv")).size = len(CSV)
        archive.addfile(member, io.BytesIO(CSV))


def workbook(out, sheets=("Log",), form="[h]:mm:ss", user=None):
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Exported", "today"])
        clock, span = (book.add_format({"num_format": f}) for f in ("d/m/yy h:mm", form))
        for sheet in map(book.add_worksheet, sheets):
            sheet.write(1, 1, "My plays")
            sheet.write_row(3, 1, LOG.columns)
            for row, (own, title, time, seconds) in enumerate(ROWS, 4):
                sheet.write_row(row, 1, [user or int(own), title])
                sheet.write_datetime(row, 3, time, clock)
                sheet.write(row, 4, seconds / 86400, span)


def pandas_json(orient):
    return LOG.to_pandas().to_json(orient=orient, date_format="iso")


def parquet(column=None, values=None, **options):
    table = LOG.to_arrow()
    if column:
        table = table.set_column(LOG.columns.index(column), column, values(table[column]))
    return written(lambda out: pq.write_table(table, out, **options))


SAVED = {
    "JSON Lines": lambda: LINES,
    "JSON Lines from Windows": lambda: b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
    "JSON Lines with NaN": lambda: LINES.replace(b"}", b', "x": NaN}'),
    "JSON Lines of mixed types": lambda: LINES.replace(b":8,", b':"8",').rstrip(),
    "nested JSON": lambda: LINES.replace(b'"user_id":', b'"user":{"id":').replace(
        b',"ti', b'},"ti'
    ),
    "JSON list": lambda: json.dumps(RECORDS),
    "indented JSON": lambda: json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "jq": lambda: "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped JSON": lambda: json.dumps({"links": [{"a": 1}] * 9, "data": {"items": RECORDS}}),
    "pages": lambda: "\n".join(json.dumps({"page": 1, "items": [each]}) for each in RECORDS),
    "JSON rows": lambda: json.dumps([LOG.columns, *(list(r.values()) for r in RECORDS)]),
    **{
        f"pandas' {orient}": lambda orient=orient: pandas_json(orient)
        for orient in ("columns", "index", "split", "table", "records")
    },
    "gzip": lambda: gzip.compress(json.dumps(RECORDS).encode()),
    "bz2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(LINES),
    "zst in two frames": lambda: zstd.compress(CSV[:70]) + zstd.compress(CSV[70:]),
    "zip": lambda: written(zipped),
    "tar": lambda: written(tarred),
    "Polars' workbook": lambda: written(NUMBERED.write_excel),
    "workbook with notes": lambda: written(workbook),
    "workbook with clock times": lambda: written(lambda out: workbook(out, form="h:mm:ss")),
    "lines quoted whole": lambda: b"".join(b'"%s"\n' % line for line in CSV.splitlines()),
    "lines quoted and padded": lambda: b"".join(b'"%s";;\n' % line for line in CSV.splitlines()),
    "one line quoted whole": lambda: CSV.replace(b"8,Loki", b'"8,""Loki""').replace(
        b"3725", b'3725"'
    ),
    "empty parts": lambda: {
        "0.csv": b"",
        "1.csv": CSV,
        "2.csv": CSV.splitlines()[0],
        "3.json": "[]",
        "4.parquet": written(LOG.clear().write_parquet),
        "5.csv.gz": gzip.compress(b""),
    },
    "partitions": lambda: (
        {"_SUCCESS": b"", ".part.crc": b"x"}
        | {
            f"user_id={user}/part-0.parquet": written(part.drop("user_id").write_parquet)
            for (user,), part in LOG.group_by("user_id")
        }
    ),
    "a fixed offset": lambda: parquet("event_time", lambda c: c.cast(pa.timestamp("ms", "+05:30"))),
    "INT96": lambda: parquet(use_deprecated_int96_timestamps=True, store_schema=False),
    "bytes": lambda: parquet("title_id", lambda c: c.cast(pa.binary())),
    "dictionaries": lambda: parquet("title_id", lambda c: c.dictionary_encode()),
    "decimals": lambda: parquet("user_id", lambda c: c.cast(pa.decimal128(9, 2))),
    "long decimals": lambda: parquet("played_duration", lambda c: c.cast(pa.decimal256(50, 2))),
    "durations": lambda: parquet("played_duration", lambda c: c.cast(pa.duration("s"))),
    "times of day": lambda: parquet("played_duration", lambda c: c.cast("int32").cast("time32[s]")),
    "structs": lambda: written(
        LOG.select(pl.exclude("user_id"), user=pl.struct(id="user_id", on=[1])).write_parquet
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_each_format_gives_the_same_events(tmp_path, how):
    assert read(tmp_path, SAVED[how]()) == ROWS


def test_a_databases_intervals_and_uuids(tmp_path):
    one = uuid.UUID(int=2**100)
    duckdb.sql(
        f"copy (select '{one}'::uuid user_id, 1.50 title_id, timestamp '2024-03-25' event_time, "
        f"interval '1 day 90 seconds' played_duration) to '{tmp_path / 'duck.parquet'}'"
    )
    found = read(tmp_path, (tmp_path / "duck.parquet").read_bytes())
    assert found == [(str(one), "1.5", datetime(2024, 3, 25), 86490)]


@pytest.mark.parametrize("encoding", ["big5", "utf-16", "cp932"])
@pytest.mark.parametrize("text", [CSV.decode(), LINES.decode(), LOG.write_json()])
def test_text_is_decoded_strictly(tmp_path, encoding, text):
    content = gzip.compress(text.replace("你", "").encode(encoding))
    assert read(tmp_path, content, encoding=encoding)[0][1] == "想見"
    with pytest.raises(PrimetimeError, match=r"part, line [12]: the bytes '.*set encoding ="):
        read(tmp_path, content)


def test_a_wrong_byte_is_found_far_down_in_an_unused_column(tmp_path):
    rows = b"user_id,event_time,note\n" + b"1,1700000000,a\n" * 9000 + b"1,1700000000,caf\xe9\n"
    with pytest.raises(PrimetimeError, match=r"line 9002: the bytes '\\xe9"):
        logs(tmp_path, rows)


def test_text_as_bytes_in_parquet_needs_its_encoding(tmp_path):
    content = parquet("title_id", lambda c: pa.array([t.encode("big5") for t in c.to_pylist()]))
    assert read(tmp_path, content, encoding="big5") == ROWS
    with pytest.raises(PrimetimeError, match=r"row 1: the bytes .* set encoding"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("separator", "saved", "titles"),
    [
        (",", ['12" mix', "b", '7" mix'], None),
        (",", ['12" mix', '"a, b"', '7" mix'], ['12" mix', "a, b", '7" mix']),
        (",", [r'"12\" mix, live"', r"\x", r'"a\\"'], ['12" mix, live', r"\x", "a\\"]),
        (",", ['"Heroes" (live)', ' "b"', '7" mix'], ['"Heroes" (live)', "b", '7" mix']),
        (";", ['"a\nb"', '12" mix', "c"], ["a\nb", '12" mix', "c"]),
        ("\t", ['"Heroes', "b", '12"'], None),
        ("\t", ['"Heroes" (live)', "b", '"c"'], ['"Heroes" (live)', "b", "c"]),
        ("\t", ['"a\tb"', '"c\nd"', '"e ""f"""'], ["a\tb", "c\nd", 'e "f"']),
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_quotes_lose_no_row(tmp_path, separator, saved, titles, last):
    log = LOG.with_columns(title_id=pl.Series(saved))
    log = log.select(pl.exclude("title_id"), "title_id") if last else log
    found = read(tmp_path, log.write_csv(separator=separator, quote_style="never"))
    assert found == LOG.with_columns(title_id=pl.Series(titles or saved)).rows()


def test_header_names_the_columns_of_files_that_have_none(tmp_path):
    files = {"a.tsv": LOG[:2].write_csv(separator="\t", include_header=False)}
    assert read(tmp_path, files | {"b.csv": LOG[2:].write_csv()}, header=LOG.columns) == ROWS
    with pytest.raises(PrimetimeError, match=r"line 1: 4 fields, but header in .* names 3"):
        read(tmp_path, files, header=LOG.columns[:3])
    with pytest.raises(PrimetimeError, match="set header ="):
        read(tmp_path, files)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES[:-9], "line 3: the last record is not whole. The file looks cut off"),
        (LINES.replace(b":8,", b":8"), "line 2: .* is no JSON record"),
        (b"\n" + LINES.replace(b"3725", b'"long"'), 'line 3: played_duration is "long"'),
        (json.dumps(RECORDS, indent=1).replace("3725", '"x"'), "line 8, record 2: played_duration"),
        (json.dumps(RECORDS)[:-1], "cut off"),
        (json.dumps(RECORDS)[:-30], "cut off"),
        (zstd.compress(CSV)[:-5], "cut off"),
        (bz2.compress(CSV)[:-15] + bytes(15), "cut off"),
        (lzma.compress(CSV)[:-5], "cut off"),
        (lambda out: workbook(out, ["May", "June"]), 'sheets "May" and "June"'),
        (lambda out: workbook(out, user="NULL"), 'row 5: user_id is "NULL"'),
        (lambda out: workbook(out, user=1234567890123450000), "A spreadsheet has rounded"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(PrimetimeError, match=message):
        read(tmp_path, written(content) if callable(content) else content)


def test_broken_json_lines_can_be_dropped(tmp_path):
    (log,) = logs(tmp_path, LINES.replace(b":8,", b":8") + b'{"user_id', bad_rows="drop")
    assert (log.bad_rows, len(next(log.parts())["time"])) == (2, 2)


def test_formats_that_are_held_whole_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "LIST_BYTES", 10**6)
    monkeypatch.setattr(workbooks, "MOST_CELLS", 20)
    # The damage at its end is never reached.
    endless = gzip.compress(b"[" + b"{}," * 3_000_000, 1)[:-20]
    with pytest.raises(PrimetimeError, match="JSON document of over 1 MB"):
        read(tmp_path, endless)
    with pytest.raises(PrimetimeError, match="too large for a workbook"):
        read(tmp_path, written(workbook))


def test_a_field_of_one_record_in_a_large_file_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_SAMPLES", 2)
    lines = LINES.splitlines(True) * 200
    lines[-1] = lines[-1].replace(b"}", b',"paid":{"in":["a","b"]}}')
    (log,) = logs(tmp_path, b"".join(lines), extras=True)
    assert log.distinct("+paid.in").to_list() == ["a|b"]


def test_nested_parquet_columns_are_kept_as_text(tmp_path):
    nested = {
        "times": pa.array([[0]] * 3, pa.list_(pa.timestamp("ms", "+05:30"))),
        "map": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
        "bytes": pa.array([[b"\xff", b"a"]] * 3),
    }
    table = pa.table(dict(zip(LOG.columns, LOG.to_arrow().columns, strict=True)) | nested)
    (log,) = logs(tmp_path, written(lambda out: pq.write_table(table, out)), extras=True)
    assert log.extra_names == tuple(nested)
    assert log.distinct("+bytes").to_list() == ["ff|61"]


def test_id_types_are_found_beside_types_that_polars_refuses(tmp_path):
    ids = LOG.cast({"user_id": pl.Categorical, "title_id": pl.Enum(["Loki", "想見你"])})
    ids.write_parquet(file := tmp_path / "log.parquet")
    assert id_types(file) == dict(ids.drop("event_time").schema)
    file.write_bytes(SAVED["a fixed offset"]())
    assert id_types(file) == dict(LOG.drop("event_time").schema)
    file.write_bytes(b"")
    assert id_types(file) == {}


def test_a_table_may_be_a_folder_of_parts(tmp_path):
    for plan, user in (("free", 1), ("a%20b", 2)):
        (part := tmp_path / f"plan={plan}").mkdir()
        row = {"id": [user], "fee": [Decimal("1.50")], "wait": [timedelta(minutes=user)]}
        pl.DataFrame(row).write_parquet(part / "0.parquet")
    found = read_frame(tmp_path, Spec(events="any"), "id")
    assert found.rows() == [("2", 1.5, 120, "a b"), ("1", 1.5, 60, "free")]


@pytest.mark.parametrize(
    ("content", "is_regular"),
    [
        (zstd.compress(CSV), True),
        (LINES.rstrip(), True),
        (gzip.compress(LINES), True),
        (gzip.compress(CSV.replace(b"Loki", b'"Loki"')), False),
        (gzip.compress(CSV.replace(b"3725\n", b"3725\n\n")), False),
        (LINES.replace(b":1}", b':1,"x":NaN}'), False),
    ],
    ids=range(6),
)
def test_a_large_file_is_read_in_blocks_while_it_is_regular(
    tmp_path, monkeypatch, content, is_regular
):
    monkeypatch.setattr(streaming, "_SMALLEST_BYTES", 0)
    monkeypatch.setattr(streaming, "_BLOCK_BYTES", 50)
    monkeypatch.setattr("primetime.competition.reading.tables._BATCH_CELLS", 8)
    if is_regular:
        monkeypatch.delattr("primetime.competition.reading.logs.open_table")
    assert read(tmp_path, content) == ROWS


def test_a_fault_in_a_large_file_still_has_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_SMALLEST_BYTES", 0)
    with pytest.raises(PrimetimeError, match='line 3: played_duration is "x"'):
        read(tmp_path, zstd.compress(CSV.replace(b"3725", b"x")))
