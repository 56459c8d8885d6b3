"""Tables as people save them give the same rows as a clean file, or an error that says why not."""

import bz2
import csv
import gzip
import lzma
import re
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualgap.core.errors import InputError
from dualgap.files import parquet, text
from dualgap.files.reader import Format, read_batches, read_table
from dualgap.files.sheets import sheet

CLEAN = """größe,weight,kind
1.5,1234.5,Ärger
-2.25,22,b
,3000.25,b
0.5,4.5,Ärger
"""
NUMBERS = [[1.5, 1234.5], [-2.25, 22], [np.nan, 3000.25], [0.5, 4.5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "empty rows": "\n" + CLEAN.replace("b\n", "b\n  \n,,\n") + "\n\n",
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of tabs": CLEAN.replace(",", "\t").replace("22\t", "22\t\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace("\n,", "\n?,").replace(",", "   "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER + ",,\n" + BODY,
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("3000", "3.000"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.5"'),
    "other spellings": CLEAN.replace("-2.25", "−225%").replace("\n,", "\n#DIV/0!,"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "export details": "sep=,\n# Exported: 2024-01-31\n" + CLEAN,
    "two header rows": "Size,Size,Label\n" + CLEAN,
    "units": HEADER + "\nm,kg,\n" + BODY,
    "totals": CLEAN + "Total,4261.25,\n",
    "decomposed capitals": unicodedata.normalize("NFD", HEADER.upper()) + "\n" + BODY,
}


def table_of(tmp_path, content, name="t.csv", **told):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, Format(**told))


def assert_clean(table):
    assert len(table.names) == 3
    numbers = [table.numbers(table.find(name)) for name in ("größe", "weight")]
    np.testing.assert_array_equal(np.transpose(numbers), NUMBERS)
    assert table.columns[table.find("kind")].texts() == ["Ärger", "b", "b", "Ärger"]


@pytest.mark.parametrize("names", [(), ("kind",)])
@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, variant, names):
    assert_clean(table_of(tmp_path, SAVED_AS[variant], names=names))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_text(tmp_path, suffix, codec):
    packed = codec.compress(CLEAN.encode())
    assert_clean(table_of(tmp_path, packed, f"t.csv.{suffix}"))
    with pytest.raises(InputError, match="cannot be read"):
        table_of(tmp_path, packed[:-20], f"t.csv.{suffix}")


def test_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert_clean(read_table(tmp_path / "t.zip", Format()))
    assert_clean(table_of(tmp_path, (tmp_path / "t.zip").read_bytes(), "download"))
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(tmp_path / "t.zip", Format())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(InputError, match=r"line 1: this is not UTF-8.*--encoding"):
        table_of(tmp_path, CLEAN.encode(encoding))
    assert_clean(table_of(tmp_path, CLEAN.encode(encoding), encoding=encoding))


def test_a_stray_byte_is_traced_to_its_line(tmp_path):
    with pytest.raises(InputError, match="line 5002: this is not UTF-8"):
        table_of(tmp_path, b"x,y\n" + b"1,a\r\n" * 5000 + b"2,\xf6\n3,b\n")


def test_parquet_in_batches_and_with_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 3)
    path = tmp_path / "t.parquet"
    pd.DataFrame({"n": range(30)}).to_parquet(path)
    table = read_table(path, Format())
    assert table.numbers(0).tolist() == (table.lines - 1).tolist() == list(range(30))
    pd.DataFrame({"n": []}).to_parquet(path)
    with pytest.raises(InputError, match="has no rows"):
        read_table(path, Format())


def test_parquet_whose_name_looks_like_a_pattern_or_a_query(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    pd.read_csv(tmp_path / "t.csv").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "a=1").mkdir()
    path = (tmp_path / "t.parquet").rename(tmp_path / "a=1" / "it's [1].parquet")
    assert_clean(read_table(path, Format()))


def test_a_folder_of_parquet_parts(tmp_path):
    for k in range(12):  # a part with a missing value has floats where the others have integers
        (folder := tmp_path / f"site={'ab'[k > 10]}").mkdir(exist_ok=True)
        pd.DataFrame({"n": [np.nan if k == 3 else k]}).to_parquet(folder / f"part.{k}.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read_table(tmp_path, Format())
    np.testing.assert_array_equal(table.numbers(0), [0, 1, 2, np.nan, *range(4, 12)])
    assert table.columns[table.find("site")].texts() == [*"a" * 11, "b"]
    pd.DataFrame({"n": [1], "m": [2]}).to_parquet(folder / "other.parquet")
    with pytest.raises(InputError, match="has the column 'm'"):
        read_table(tmp_path, Format())


def test_the_sheet_is_a_visible_one_or_the_one_asked_for(tmp_path):
    book = openpyxl.Workbook()
    for k, sheet_ in enumerate([book.active, book.create_sheet("Now"), book.create_sheet("Plan")]):
        sheet_.append(["x", "y"])
        sheet_.append([k, k])
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(path := tmp_path / "t.xlsx")
    assert "'Now' was read" in read_table(path, Format()).notes[0]
    found = [read_table(path, Format(sheet=name)).numbers(0)[0] for name in ("Sheet", None, "plan")]
    assert found == [0, 1, 2]
    with pytest.raises(InputError, match="Its sheets are 'Sheet', 'Now', 'Plan'"):
        read_table(path, Format(sheet="Then"))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("><f>A2*2</f><v>3</v>", "3"),
        (' t="str"><f>""</f><v></v>', ""),
        ("><f>A2*2</f><v/>", None),
        ("><f>A2*2</f><v>0</v>", None),  # as XlsxWriter leaves it
    ],
)
def test_a_formula_needs_a_stored_value(tmp_path, stored, expected):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1.5, "=A2*2"], [0, 0]]:
        book.active.append(row)
    book.save(tmp_path / "draft.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "draft.xlsx") as draft,
        zipfile.ZipFile(path := tmp_path / "t.xlsx", "w") as final,
    ):
        for name in draft.namelist():
            final.writestr(
                name, re.sub('(?<=r="B2").*?(?=</c>)', stored, draft.read(name).decode())
            )
    if expected is None:
        with pytest.raises(InputError, match="cell B2: this formula has no stored value"):
            read_table(path, Format())
    else:
        assert read_table(path, Format()).columns[1].texts() == [expected, "0"]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("Title,\n,\nx,y\n,\n1,2\n\n \n,\n3,4\n,\n,\n", [4, 5, 8, 9]),
        ("x\ty\n1\t2\n\t\n3\t4\n\t\nTotal\t6\n", [2, 3, 4]),
        ('x\n1\n""\n\n2\n', [2, 3, 5]),
        (",\n1,2\n3,4\n", [1, 2, 3]),
        ("x,y\n" + "1,2\n,\n" * 300, list(range(2, 601))),
    ],
)
def test_empty_rows_inside_the_data_can_be_kept(tmp_path, monkeypatch, content, lines):
    monkeypatch.setattr(sheet, "BATCH_CELLS", 1)
    table = table_of(tmp_path, content, names=("x",), keeps_empty_rows=True)
    assert table.lines.tolist() == lines
    skipping = table_of(tmp_path, content, names=("x",))
    assert skipping.lines.tolist() == table.lines[~np.isnan(table.numbers(0))].tolist()
    assert f"place: {len(table) - len(skipping)}." in table.notes[-1]


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ('w,y\n"\\,x",1\n"a\\,",2\n', ["\\,x", "a\\,"]),
        ("w,y\na\\,1\nb\\,2\n", ["a\\", "b\\"]),
        ("w,y\n" + "'x',1\n" * 120 + '\'tis,2\n"a,b",3\n', ["'x'"] * 120 + ["'tis", "a,b"]),
        ('w,y\n"a \\"b\\" c",1\nd,2\n', ['a "b" c', "d"]),
        ("w,y\na\\,b,1\nd,2\ne,3\n", ["a,b", "d", "e"]),
        ("w,y\n'a, b',1\nd,2\ne,3\n", ["a, b", "d", "e"]),
        ("'w','y'\n'a','1'\n'd','2'\n", ["a", "d"]),
    ],
)
def test_backslashes_and_single_quotes_are_text_wherever_they_can_be(tmp_path, content, cells):
    assert table_of(tmp_path, content, names=("y",)).columns[0].texts() == cells


ARFF = """% A comment
@RELATION	my data
@attribute	größe numeric
@attribute 'weight' integer
@attribute kind {b, 'Ärger'} % the class
@data
1.5, 1234.5, Ärger
{0 -2.25, 1 22}

?,3000.25,'b'
0.5,4.5,"Ärger"
"""


def test_arff(tmp_path):
    table = table_of(tmp_path, ARFF)
    assert_clean(table)
    assert table.lines.tolist() == [7, 8, 10, 11]
    assert [column.is_categorical for column in table.columns] == [False, False, True]
    head = '@relation r\n@attribute t string\n@attribute d date "yyyy-MM-dd"\n@data\n'
    table = table_of(tmp_path, head + "'it\\'s, so',2024-01-31")
    assert [column.texts() for column in table.columns] == [["it's, so"], ["2024-01-31"]]


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    book.active = book.create_sheet()
    for row in [["Survey"], [], HEADER.split(",")]:
        book.active.append(row)
    for (size, weight), kind in zip(NUMBERS, ["Ärger", "b", "b", "Ärger"], strict=True):
        book.active.append([None if np.isnan(size) else size, weight, kind])
    book.save(tmp_path / "t.xlsx")
    assert_clean(read_table(tmp_path / "t.xlsx", Format()))


def test_a_workbook_with_numbers_typed_as_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], ["1,5", "3.750"], ["2,5", 1.125], ["3,5", 7]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", Format()).numbers(1).tolist() == [3750, 1.125, 7]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,?,a\n2,3.5,b\n3,4,a\n", None, 3),
        ("Title\n1,2,a\n2,3.5,b\n3,4,a\n", None, 3),
        ("x,p\ny,e\n" * 6, None, 12),
        ("shape,class\n" + "x,p\ny,e\n" * 6, ("shape", "class"), 12),
        ("0,1,2\n5.1,3.5,1\n4.9,3,0\n", ("0", "1", "2"), 2),
        ("2019,2020,class\n" + "1,2,p\n3,4,e\n" * 6, ("2019", "2020", "class"), 12),
        ('"x" "y"\n"1" 2.5 3\n"2" 4.5 5\n', ("column 1", "x", "y"), 2),
        (",x,x\n0,1,2\n1,3,4\n", ("column 1", "x", "x (column 3)"), 2),
        (",y\n0,1.5\n1,2.5\n", ("column 1", "y"), 2),
        (",1940,1945\nfood,22,44\nrent,10,15\n", ("column 1", "1940", "1945"), 2),
        (",1,2\n0.5,3,4\n1.5,5,6\n", None, 3),
        ("1,oops,3\n4,5,6\n7,8,9\n", None, 3),
        ("x,y\nNA,NA\n1,2\n", ("x", "y"), 2),
        ("n,time\n1,12:30\n2,13:45\n", ("n", "time"), 2),
        ("n\ttime\n1\t12:30\n2\t13:45\n3\t14:00\n", ("n", "time"), 3),
    ],
)
def test_header_is_told_from_data(tmp_path, content, names, rows):
    table = table_of(tmp_path, content)
    assert (table.names if table.has_header else None, len(table)) == (names, rows)


@pytest.mark.parametrize("mark", ".,")
def test_a_single_column(tmp_path, mark):
    table = table_of(tmp_path, f"Body mass\n1{mark}5\n2{mark}25\n", names=("body mass",))
    assert table.numbers(0).tolist() == [1.5, 2.25]


def test_the_user_overrules_the_header_and_the_separator(tmp_path):
    assert table_of(tmp_path, "1,2\n3,4\n5,6\n", has_header=True).names == ("1", "2")
    assert len(table_of(tmp_path, "a,b\nc,d\n", has_header=False)) == 2
    assert table_of(tmp_path, "a~b\n1~2\n", separator="~").names == ("a", "b")


@pytest.mark.parametrize("content", ["x;y\n1.234;1\n987;2\n", "x\ty\n1,234\t1\n987\t2\n"])
def test_a_mark_that_could_be_either_is_not_guessed(tmp_path, content):
    with pytest.raises(InputError, match=r"line 2, column 'x'.*--decimal"):
        table_of(tmp_path, content).numbers(0)
    values = {table_of(tmp_path, content, decimal=mark).numbers(0)[0] for mark in ".,"}
    assert values == {1.234, 1234}


def test_one_clear_number_settles_the_mark_for_the_file(tmp_path):
    assert table_of(tmp_path, "x;y\n1.234;1,5\n987;2\n").numbers(0)[0] == 1234
    assert table_of(tmp_path, "x;y\n1.234;1.5\n987;2\n").numbers(0)[0] == 1.234


def test_a_comma_in_a_name_casts_no_doubt_on_numbers(tmp_path):
    assert table_of(tmp_path, "x\ty\n1.234\tSmith, A\n2\tb\n").numbers(0)[0] == 1.234


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "has no rows"),
        ("a,b\n", "t.csv", "has no rows"),
        ("a,b\n1,2\n\n3\n4,5\n6,7\n", "t.csv", "line 4: expected 2 cells, not 1"),
        ("a,b\n1,5,x\n2,5,y\n", "t.csv", "line 2: expected 2 cells, not 3"),
        ("1,2\n3,4,5\n6,7,8\n9,1,2\n", "t.csv", "line 1: expected 3 cells, not 2"),
        ('a,b\n1,"x"\n2,"y\n3,z\n', "t.csv", "line 3: a quote is not closed"),
        (ARFF + "1,2,c", "t", r"line 12: not valid ARFF .bad nominal value"),
        (ARFF + "x,2,b", "t", r"line 12: not valid ARFF .bad numerical value"),
        (ARFF.replace("'}", "'"), "t", "line 5: the list of values is not closed"),
        (CLEAN, "t.parquet", "cannot be read as Parquet"),
        (CLEAN, "t.xlsx", "cannot be read as a workbook"),
        (CLEAN, "t.xls", "save it as xlsx"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, content, name)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 50)
    with pytest.raises(InputError, match="line 2: a line may have 50"):
        table_of(tmp_path, "a,b\n" + "1," * 100)


def test_batches_keep_order_and_allow_late_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "BATCH_CELLS", 10)
    path = tmp_path / "t.csv"
    path.write_text("n,word\n" + "".join(f"{k},a\n" for k in range(299)) + '299,"b, c"\nTotal,\n')
    batches = list(read_batches(path, Format()))
    assert max(map(len, batches)) <= 101
    table = read_table(path, Format())
    assert table.numbers(0).tolist() == list(range(300))
    assert table.columns[1].texts()[-1] == "b, c"


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("length", "lines", "names"), [(900, 1, ()), (9, 30, ("y",))])
def test_long_prose_in_a_cell_does_not_hide_the_separator(
    tmp_path, separator, length, lines, names
):
    words = np.random.default_rng(0).choice(["it's", "a", "cat,", '"big"'], (40, lines, length))
    texts = ["\n".join(map(" ".join, text)) for text in words]
    with (tmp_path / "t.csv").open("w", newline="") as stream:
        rows = [[k + 0.5, text, k % 2] for k, text in enumerate(texts)]
        csv.writer(stream, delimiter=separator).writerows([["x", "text", "y"], *rows])
    assert read_table(tmp_path / "t.csv", Format(names=names)).columns[1].texts() == texts


def test_apostrophes_between_tabs_are_not_quotes(tmp_path):
    texts = ["'tis so", "the cats'", "'big' cat", "'so'"] * 5
    table = table_of(tmp_path, "text\ty\n" + "".join(f"{text}\t1\n" for text in texts))
    assert table.columns[0].texts() == texts


@given(
    words=st.lists(st.text("ab ,;'\"\né|\\", max_size=6).map("x{}x".format), min_size=5),
    separator=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, words, separator):
    path = tmp_path_factory.mktemp("written") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        rows = [[k + 0.5, word, k % 2] for k, word in enumerate(words)]
        csv.writer(stream, delimiter=separator).writerows([["n", "word", "y"], *rows])
    assert read_table(path, Format(names=("y",))).columns[1].texts() == words
