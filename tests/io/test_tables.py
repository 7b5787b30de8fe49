import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from fastrbm.io import packed, read_table
from fastrbm.io.tables import Table
from fastrbm.io.writing import write_table

CLEAN = "id,depth,flow,site\n007,1.5,1200,Köln\n008,-2.25,3400.5,Bonn\n009,3,,Köln\n"
HEAD, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {
    "id": ["007", "008", "009"],
    "depth": [1.5, -2.25, 3],
    "flow": [1200, 3400.5, np.nan],
    "site": ["Köln", "Bonn", "Köln"],
}
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1200", "1.200").replace("3400", "3.400"),
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Survey, spring 2024\n\n" + CLEAN,
    "title in a sheet": "Survey,,,\n,,,\n" + CLEAN,
    "details with a number": "Gauge,42,,\nExported,2024-01-01,,\n" + CLEAN,
    "comments": "# a, b, c, d\n" + CLEAN + "# end\n",
    "groups": ",Values,,Place\n" + CLEAN,
    "units": f"{HEAD}\n#,m,m³/s,-\n{BODY}",
    "empty rows": f"{HEAD}\n\n" + BODY.replace("\n", "\n,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "total": CLEAN + "Total,2.25,4600.5,\n",
    "n/a": CLEAN.replace(",,", ",n/a,"),
    "combining accent": CLEAN.replace("ö", "o\u0308", 1),
    "minus sign": CLEAN.replace("-", "\u2212"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_holds(frame, expected):
    np.testing.assert_equal(frame.to_dict("list"), expected)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_as_people_save_it_is_the_clean_one(way, saved):
    assert_holds(read_table(saved(SAVED_AS[way])), EXPECTED)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2\n3,4\n", {"1": [1, 3], "2": [2, 4]}),
        ("5.1,3.5,a\n4.9,3,b\n", {"1": [5.1, 4.9], "2": [3.5, 3], "3": ["a", "b"]}),
        ("# x y\n1e0 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x\n1\n\n2\n", {"x": [1, 2]}),
        ("a,b\nA,C\nNA,None\n", {"a": ["A", "NA"], "b": ["C", "None"]}),
        ("x,400,y\n1,2,3\n4,5,6\n", {"x": [1, 4], "400": [2, 5], "y": [3, 6]}),
        ("t,4,5,6\n1,7,2,0\n", {"t": [1], "4": [7], "5": [2], "6": [0]}),
        (",x\n0,5\n1,6\n", {"column 1": ["0", "1"], "x": [5, 6]}),
        ("x,on\n1,TRUE\n2,False\n", {"x": [1, 2], "on": [1, 0]}),
        ("x,y,z\n,,3\n4,5,6\n", {"x": [np.nan, 4], "y": [np.nan, 5], "z": [3, 6]}),
        ('x,note\n1,"two\nlines"\n2,b\n', {"x": [1, 2], "note": ["two\nlines", "b"]}),
        ("Gauge,Kassel\n\nx,y\nm,s\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
    ],
)
def test_other_shapes(content, expected, saved):
    assert_holds(read_table(saved(content)), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a;b\n1.234;1\n2.500;2\n", "'1.234' in data row 1.*decimal"),
        ('a,b\n"1,234",1\n"2,500",2\n', "'1,234' in data row 1.*decimal"),
        ("x\n1,5\n2,5\n", "line 1 has 1 cells.*decimal comma"),
        (CLEAN.replace("1.5", "ca. 1.5"), "'depth' has 'ca. 1.5' in data row 1"),
        (GERMAN.replace("1,5", "1.5"), "'depth' has '-2,25' in data row 2.*decimal mark"),
        (CLEAN + "010,1\n", "'010,1'.* 2 cells"),
        (CLEAN + CLEAN, "'depth' has 'depth' in data row 4"),
        ("x,site\n" + "1,a\n" * 1500 + '1,"b\n2,c\n3,d\n', "row 1501 is not closed"),
        ("land,2019,2020,2021\nA,5,3,4\nB,1,7,2\n", "names or data"),
        ("about 1,2\n3,4\n5,6\n", "names or data"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        (CLEAN.encode("cp1252"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
        (b"x,site\n" + b"1,a\n" * 5000 + b"2,K\xf6ln\n", "encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubt_or_a_mistake_is_named(content, cause, saved):
    with pytest.raises(ValueError, match=cause):
        read_table(saved(content))


def test_options_settle_the_doubts(saved):
    assert read_table(saved("a;b\n1.234;1\n"), decimal=",")["a"][0] == 1234
    assert read_table(saved("a;b\n1.234;1\n"), decimal=".")["a"][0] == 1.234
    assert list(read_table(saved("t\n0,1,2\n5,3,4\n"), header=2)) == ["0", "1", "2"]
    assert read_table(saved("0,1,2\n5,3,4\n"), header=0).shape == (2, 3)
    assert_holds(read_table(saved(CLEAN.encode("utf-16")), encoding="utf-16"), EXPECTED)
    assert list(read_table(saved(CLEAN), ["FLOW ", "id"])) == ["flow", "id"]
    with pytest.raises(ValueError, match=r"no column 'dept'\. It has 'depth'"):
        read_table(saved(CLEAN), ["dept"])


def test_cells_far_down_may_differ_from_the_first(saved):
    frame = read_table(saved("a;b\n" + "1;2\n" * 3000 + "1,5;\n \n"))
    assert_holds(frame[-2:], {"a": [1, 1.5], "b": [2, np.nan]})


@pytest.mark.parametrize(
    "pair",
    [
        "2024-01-02 2024-01-31",
        "02.01.2024 31.01.2024",
        "02/01/2024 31/01/2024",
        "1/2/2024 1/31/2024",
        "2024/01/02 2024/01/31",
        "20240102 20240131",
        "02-Jan-2024 31-Jan-2024",
    ],
)
def test_dates(pair, saved):
    path = saved("date,x\n{},1\n{},2\n".format(*pair.split()))
    assert read_table(path, dates="date").index.strftime("%j").tolist() == ["002", "031"]


def test_dates_that_could_go_either_way(saved):
    path = saved("date,x\n01/01/2024,1\n01/02/2024,2\n")
    with pytest.raises(ValueError, match=r"row 2, where the day or the month"):
        read_table(path, dates="date")
    assert read_table(path, dates="date", date_format="%d/%m/%Y").index[1].month == 2


def test_the_fulda_file(public_data):
    frame = read_table(public_data("fulda") / "fulda_climate.csv", dates="date")
    assert frame.shape == (3653, 5)
    assert frame.loc["1979-01-02", "Q"] == 110


def test_kinds_of_column(saved):
    text = "Nr,NO,userID,grid,day,note,gap\n1,3,5,1,1.2.2024,a,\n2,3,5,2,2.2.2024,b,\n"
    table = Table(saved(text))
    assert [*map(table.kind, table.names)] == [
        "id",
        "number",
        "id",
        "number",
        "date",
        "text",
        "empty",
    ]


def workbook(path, rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.create_sheet("More").append(["y"])
    book["More"].append([7])
    book.save(path)
    return path


def test_workbooks(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [["Title"], [], [None, "date", "x", "z"], [None, day, 1.234, "2,5"]]
    path = workbook(tmp_path / "book.XLSX", rows)
    assert_holds(read_table(path), {"date": ["2024-01-31"], "x": [1.234], "z": [2.5]})
    assert_holds(read_table(path, sheet="More"), {"y": [7]})
    with pytest.raises(ValueError, match="#DIV/0!"):
        read_table(workbook(path, [["a", "b"], [1, "#DIV/0!"], [2, 3], [4, 5]]))


def test_parquet_keeps_narrow_types(tmp_path):
    columns = {"a": np.float32([1, 2]), "on": [True, False], "n": [1, None], "s": ["x", None]}
    parquet.write_table(pa.table(columns | {"list": [[1], [2]]}), tmp_path / "t.parquet")
    table = Table(tmp_path / "t.parquet")
    assert table.numbers(["a", "on"]).dtype == np.float32
    np.testing.assert_array_equal(table.numbers(["on", "n"]), [[1, 1], [0, np.nan]])
    assert table.labels("s").tolist() == ["x", ""]
    with pytest.raises(ValueError, match="'list' holds list"):
        table.numbers(["list"])


def test_bombs_are_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "MAX_BYTES", 10**5)
    assert_holds(read_table(saved(gzip.compress(CLEAN.encode()), "t.csv.gz")), EXPECTED)
    with zipfile.ZipFile(
        tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**26 + 1))
    parquet.write_table(pa.table({"x": pa.nulls(10**6, pa.float64())}), tmp_path / "t.parquet")
    saved(gzip.compress(b"0\n" * 10**5), "t.csv.gz")
    for name in ("t.xlsx", "t.parquet", "t.csv.gz"):
        with pytest.raises(ValueError, match="unpacks to"):
            read_table(tmp_path / name)
    with pytest.raises(ValueError, match="stray cell"):
        read_table(workbook(tmp_path / "far.xlsx", [["a"], [1]], XFD5000=1))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_written_text_stays_text(suffix, tmp_path):
    columns = {"=name": ["=1+1", "@x", "-a", "-", "é"], "value": [1, -2, 3, 4, 5.5]}
    write_table(path := tmp_path / f"out{suffix}", pa.table(columns))
    assert_holds(read_table(path), columns)
    if suffix == ".csv":
        assert path.read_text("utf-8").startswith('\ufeff"\'=name","value"\n"\'=1+1",1\n"\'@x",-2')
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1),
    st.sampled_from([",.", ";,", "\t.", "\t,", "|."]),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, marks):
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    frame = pd.DataFrame([*rows, (0.5, 0.5, 0.5)], columns=list("abc"))
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    pd.testing.assert_frame_equal(read_table(path), frame, check_exact=True)
