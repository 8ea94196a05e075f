"""Large tables go through pandas' parser. It must give what the reader of rows does."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import syntaxlens as sl
from syntaxlens.core import collecting_notes
from syntaxlens.data.formats import regular_text
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.table import Table

USUAL = [
    "a",
    "b c",
    "007",
    "1.50",
    "NA",
    "nan",
    "True",
    "",
    " ",
    " x ",
    "é\u200b",
    "#",
    "'=1",
    "\\",
]
QUOTED = ['"a"', '"a,b"', '"a;b"', '"a""b"', '""', '"NA"']
AWKWARD = [
    '"a"b',
    'a"b',
    ' "a"',
    '"a" ',
    '"a\nb"',
    '"',
    "\x07",
    "word",
    "rt",
    "a,b,c",
    "\n",
    "\x0c",
]
cells = st.sampled_from(USUAL * 12 + QUOTED * 3 + AWKWARD)
rows = st.lists(st.lists(cells, min_size=3, max_size=3) | st.lists(cells, max_size=3), max_size=6)
HEADERS = [["word", "rt", "item"], ['""', '"word"', '"rt"'], ["A title", "", ""], ["word", "rt"]]


def outcome(path, least):
    with pytest.MonkeyPatch.context() as patch, collecting_notes() as notes:
        patch.setattr(regular_text, "LEAST_CHARACTERS", least)
        try:
            table = read_table(path, TableOptions(), expected=["word", "rt"])
        except sl.SyntaxLensError as error:
            return str(error)
    distinct = [column.cat.categories.tolist() for _, column in table.frame.items()]
    return table.header, table.frame.to_dict("index"), distinct, notes


def test_both_readers_agree(tmp_path, monkeypatch):
    taken, of_cells = [], Table.of_cells
    monkeypatch.setattr(Table, "of_cells", lambda *given: taken.append(1) or of_cells(*given))

    @settings(max_examples=5 * settings().max_examples)
    @given(st.sampled_from(HEADERS), rows, st.sampled_from(",;\t"), st.sampled_from(["", "\n"]))
    @example(HEADERS[0], [["a", "1", "x"], HEADERS[0], ["b", "2", "y"]], ",", "")
    @example(HEADERS[1], [['"1"', "a", "NA"], HEADERS[1]], ",", "\n")
    @example(HEADERS[0], [["a", "1", "x"], [], [" ", "", ""], ["b"]], "\t", "\n")
    @example(HEADERS[0], [['"a"b', "1", "x"]], ",", "\n")
    @example(HEADERS[0], [['"a\nb"', "1", "x"], ["c", "2", "y"]], ",", "\n")
    @example(HEADERS[0], [["a", "1", "x", ""], ["b", "2", "y", "z"]], ",", "\n")
    def check(header, body, delimiter, end):
        path = tmp_path / ("trials.tsv" if delimiter == "\t" else "trials.csv")
        path.write_bytes(("\n".join(map(delimiter.join, [header, *body])) + end).encode())
        assert outcome(path, 0) == outcome(path, 10**9)

    check()
    assert len(taken) > 20


def test_a_real_file_is_the_same_both_ways(data):
    path = data / "maze" / "trials_byWord.tsv"
    assert outcome(path, 0) == outcome(path, 10**9)
