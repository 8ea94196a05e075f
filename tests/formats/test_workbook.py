import datetime

import openpyxl

from reading import read_stimuli


def saved(folder, rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_cell_merged_over_rows_counts_in_each(tmp_path, capsys):
    rows = [
        ["Experiment 1"],
        [],
        ["item", "condition", "start", "end"],
        [1, "PO", "She gave", "it to him."],
        [None, "DO", None, "him it."],
        [2, "PO", "He sent", "one to us."],
        [None, "DO", None, "us one."],
    ]
    path = saved(tmp_path, rows, ["A1:D2", "A4:A5", "C4:C5", "A6:A9", "C6:C7", "F4:F5"])
    read = read_stimuli(path, text=["start", "end"], need_labels=True)
    assert read.texts == [
        "She gave it to him.",
        "She gave him it.",
        "He sent one to us.",
        "He sent us one.",
    ]
    assert read.groups == ["1", "1", "2", "2"]
    assert "repeated 4 merged cells" in capsys.readouterr().err


def test_a_formula_without_a_result_earns_a_warning(tmp_path, capsys):
    path = saved(tmp_path, [["start", "end"], ["She ran", "home."], ["=A2", "away."]])
    read_stimuli(path, text=["start", "end"])
    assert "cell A3: this formula" in capsys.readouterr().err


def test_a_converted_word_earns_a_warning_but_a_column_of_dates_does_not(tmp_path, capsys):
    day = datetime.date(2020, 5, 1)
    words = ["It", "is", True, "they", "said"]
    read_stimuli(saved(tmp_path, [["text", "normed"], *([word, day] for word in words)]))
    warnings = capsys.readouterr().err
    assert "cell A4" in warnings and "cell B" not in warnings
