import io
import json
import re
import shutil
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from fontTools import subset
from fontTools.ttLib import TTFont

import syntaxlens as sl
from generated import datives_and_passives
from syntaxlens.data.formats.table_writer import to_csv
from syntaxlens.study.charts import Chart, Intervals, Scatter
from syntaxlens.study.formatting import latex_text

LABELS = {
    "PO": "<script>alert(1)</script>",
    "DO": r"$\frac{$ & 5%_x",
    "active": "=1+1",
    "passive": "_猫",
}


@pytest.fixture(scope="module")
def saved(transformer, tmp_path_factory):
    frame = datives_and_passives().replace({"condition": LABELS})
    frame["sentence"] += ' <img src=x onerror="alert(1)">'
    result = sl.compare(
        frame,
        {"</title>$m$": transformer("bert"), "random": "random"},
        dimensions=32,
        resamples=19,
        verbatim=True,
    )
    return result, result.save(tmp_path_factory.mktemp("report"))


@pytest.mark.slow
def test_the_report_in_a_browser(saved, browser_page):
    page = browser_page
    page.goto((saved[1] / "report.html").as_uri())
    headings = page.locator("h2").all_inner_texts()
    assert headings[:4] == ["The answer", "Caveats", "Layers", "Model by model"]
    assert {"Signal and noise", "Most misclassified sentences", "Methods"} <= set(headings)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.locator("script").count() == 0 and LABELS["PO"] in page.inner_text("body")
    marks = page.locator(".map path")
    assert marks.count() == 240
    marks.last.hover()
    assert "<img src=x" in page.locator(".map path:hover title").text_content()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.emulate_media(media="print")
    assert page.locator("details td").first.evaluate("cell => cell.checkVisibility()")
    assert page.pdf().startswith(b"%PDF")


def test_labels_stay_text_in_figures_latex_csv_and_notebooks(saved):
    result, folder = saved
    drawn = "".join(ElementTree.parse(folder / "figures" / "cosines.svg").getroot().itertext())
    assert all(label in drawn for label in LABELS.values())
    assert r"\$\textbackslash{}frac\{\$ \& 5\%\_x" in (folder / "results.tex").read_text()
    assert "'=1+1" in set(pd.read_csv(folder / "results.csv")["condition"])
    assert "<script>" not in result._repr_html_() and "<img alt" in result._repr_html_()


def test_only_possible_formulas_are_guarded_in_csv():
    safe, risky = (
        ["-", "--", "-5", "+1.5", "@", "a=b", "NA"],
        ["=1+1", "-ing", "+cmd|x", "@SUM(A1)", "-2+3"],
    )
    written = pd.read_csv(
        io.StringIO(to_csv(pd.DataFrame({"=h": safe + risky, "n": -1.5}))), keep_default_na=False
    )
    assert (
        written["'=h"].tolist() == safe + ["'" + text for text in risky]
        and (written["n"] == -1.5).all()
    )


def test_latex_rows_cannot_start_with_an_optional_argument():
    assert latex_text("[1] *a^") == r"{[}1{]} {*}a\textasciicircum{}"


@pytest.mark.slow
def test_saving_over_format_1_removes_its_files_and_nothing_else(saved, tmp_path):
    out = shutil.copytree(Path(__file__).parent.parent / "formats" / "results-1", tmp_path / "out")
    record = json.loads((out / "run.json").read_text())
    assert record["format_version"] == 1 and (out / "words.csv").exists()
    (out / "run.json").write_text(
        json.dumps({**record, "files": [*record["files"], "../outside.txt"]})
    )
    for path in (out / "mine.txt", tmp_path / "outside.txt"):
        path.write_text("keep")
    saved[0].save(out, overwrite=True)
    assert (
        not (out / "words.csv").exists()
        and (out / "mine.txt").exists()
        and (tmp_path / "outside.txt").exists()
    )


def test_panels_that_share_an_axis_all_have_its_numbers():
    panel = Scatter(pd.DataFrame({"x": [1, 2], "y": [3, 4]}), "x", "y")
    grid = Chart([panel] * 4, share_x=True).figure().axes
    assert [bool(axes.get_xticklabels()) for axes in grid] == [True] * 4


@pytest.mark.parametrize(
    "label", ["# a", "- a", "1. a", "*a* _b_ `c`", "[a](b)", "![](embedded:0)", "a , b (", "&amp;"]
)
def test_a_label_is_never_taken_for_markdown(label):
    frame = datives_and_passives().head(120).replace({"condition": {"PO": label}})
    frame["sentence"] += frame["condition"].map({label: " indeed"}).fillna("")
    result = sl.compare(frame, "random", compose="sum", dimensions=8, resamples=0)
    assert any(f" of {label} and " in text for text in result.caveats["text"])


def test_a_pdf_embeds_its_font_and_leaves_other_programs_fonts_alone():
    dropped = subset.Options().drop_tables
    rows = pd.DataFrame({"label": ["office", "مرحبا"], "value": [1.0, 2.0]})
    pdf = Chart([Intervals(rows, "value", "label")]).figure().rendered("pdf")
    streams = re.findall(rb"/Length1 .*?stream\n(.*?)\nendstream", pdf, re.S)
    fonts = [TTFont(io.BytesIO(zlib.decompress(stream))) for stream in streams]
    assert fonts and all("glyf" in font and "GPOS" not in font for font in fonts)
    assert subset.Options().drop_tables == dropped
