"""The one page: a result's template, made into self-contained HTML.

Each `## Heading` of the template starts a section. The paragraphs under `## The answer` are the
result's `answer`. The caveats follow that section, and the notes from the run come last.
"""

import base64
import html
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from syntaxlens.core.version import __version__
from syntaxlens.data.trees import Tree
from syntaxlens.study.charts import COLOURS
from syntaxlens.study.formatting import Digits, short_names, shown_table
from syntaxlens.study.prose import MARKDOWN, as_markdown, plain_text, template_beside

MOST_TABLE_ROWS = 2000
_MOST_TREES = 40
ANSWER = "The answer"
_EMBEDDED = re.compile(r"!\[\]\(embedded:(\d+)\)")
_SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5 4.5 8h-9z",
    "m0-5 5 5-5 5-5-5z",
    "m0 5 4.5-8h-9z",
    "m-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
)


class ShadedWord(NamedTuple):
    text: str
    is_spaced: bool
    shade: float
    """From 0 to 1."""
    value: str


class ShadedText(NamedTuple):
    label: str
    words: Sequence[ShadedWord]


@dataclass
class Section:
    title: str
    parts: list[tuple[str, Any]] = field(default_factory=list)
    """Each with its kind, which `page.html.jinja` knows how to show."""
    style: str = ""


class Page:
    """A result's report.

    Its template is given the `result`, its record as `run`, the `options`, each of the findings by
    name, and `short`, which maps each model to its short name. It can also call the methods that
    embed something, each on a line of its own.
    """

    def __init__(self, result: Any) -> None:
        self.result = result
        self.embedded: list[tuple[str, Any]] = []
        template = template_beside(type(result).__module__, result.TEMPLATE)
        text = template.render(
            result=result,
            run=result.run,
            options=result.run["options"],
            short=short_names(list(result.run["models"])),
            figure=lambda name: self._embed("figure", name),
            table=self._table,
            shaded=lambda lines: self._embed("shaded", lines),
            trees=self._trees,
            sentence_map=lambda points: self._embed("map", points),
            **result.findings,
        )
        self.title = ""
        self.paragraphs: dict[str, list[str]] = defaultdict(list)
        """As plain text, by the title of their section."""
        self.sections = [Section("", style="subtitle")]
        for at, part in enumerate(_EMBEDDED.split(as_markdown(text))):
            if at % 2:
                self.sections[-1].parts.append(self.embedded[int(part)])
            else:
                self._add_prose(part)

    @property
    def answer(self) -> list[str]:
        return self.paragraphs[ANSWER]

    def _embed(self, kind: str, content: Any) -> Markup:
        self.embedded.append((kind, content))
        return Markup(f"![](embedded:{len(self.embedded) - 1})")

    def _table(
        self,
        table: pd.DataFrame,
        titles: Mapping[str, str] | None = None,
        digits: int | Mapping[str, Digits] = 2,
        folded: bool = False,
    ) -> Markup:
        """Columns under their `titles`, as `shown_table` gives them. A long table is cut."""
        first = table.head(MOST_TABLE_ROWS)
        shown = shown_table(first, titles or {name: name for name in table}, digits)
        return self._embed("table", {"rows": shown, "total": len(table), "folded": folded})

    def _trees(self, labelled: Iterable[tuple[Mapping[str, str], Tree]]) -> Markup:
        every = list(labelled)
        drawn = [{"about": about, **_arcs(tree)} for about, tree in every[:_MOST_TREES]]
        return self._embed("trees", {"drawn": drawn, "total": len(every)})

    def _add_prose(self, text: str) -> None:
        """Add Markdown block by block. A heading starts a section."""
        block = []
        for token in MARKDOWN.parse(text):
            block.append(token)
            if token.level or token.nesting == 1:
                continue
            if token.tag == "h1":
                self.title = plain_text(block[1])
            elif token.tag == "h2":
                title = plain_text(block[1])
                self.sections.append(Section(title, style="answer" if title == ANSWER else ""))
            else:
                if token.tag == "p":
                    self.paragraphs[self.sections[-1].title].append(plain_text(block[1]))
                markup = MARKDOWN.renderer.render(block, MARKDOWN.options, {})
                self.sections[-1].parts.append(("prose", Markup(" ".join(markup.split()))))
            block = []

    def html(self, pictures: Mapping[str, Any]) -> str:
        """`pictures` has each figure as SVG, by name."""
        caveats, notes = list(self.result.caveats["text"]), self.result.run["notes"]
        none = ("paragraph", "None of the checks raised a caveat.")
        found = ("points", caveats) if caveats else none
        sections = [*self.sections]
        sections.insert(2, Section(self.result.CAVEATS_TITLE, [found], style="caveats"))
        if notes and self.result.SHOWS_NOTES:
            sections.append(Section("Notes from the run", [("points", notes)]))
        footer = (
            "The numbers are in the CSV files beside this page, and run.json says how they arose."
        )
        return page_html(self.title, sections, pictures, footer)


@cache
def _layout() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("syntaxlens.study", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"picture": _picture, "plotted": _plotted}
    return environment.get_template("page.html.jinja")


def page_html(
    title: str, sections: Sequence[Section], pictures: Mapping[str, Any], footer: str
) -> str:
    parts = {"title": title, "sections": sections, "pictures": pictures, "footer": footer}
    return _layout().render(**parts, version=__version__)


def _picture(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _plotted(scatter: pd.DataFrame) -> dict[str, list[dict[str, object]]]:
    """Place rows of x, y, condition and sentence in a 900 × 480 box, with one scale for both."""
    points = scatter[["x", "y"]].to_numpy()
    points = points - (points.max(axis=0) + points.min(axis=0)) / 2
    scale = (np.array([435, 225]) / np.maximum(np.abs(points).max(axis=0), 1e-6)).min()
    styles = {
        name: {
            "colour": COLOURS[index % len(COLOURS)],
            "shape": _SHAPES[index % len(_SHAPES)],
            "condition": name,
        }
        for index, name in enumerate(scatter["condition"].cat.categories)
    }
    marks = [
        {
            **styles[row.condition],
            "x": round(450 + scale * x, 1),
            "y": round(240 - scale * y, 1),
            "sentence": row.sentence if len(row.sentence) <= 400 else f"{row.sentence[:400]}…",
        }
        for row, (x, y) in zip(scatter.itertuples(), points.tolist(), strict=True)
    ]
    return {"marks": marks, "legend": list(styles.values())}


def _arcs(tree: Tree) -> dict[str, Any]:
    """Where each word and arc of a tree stands. An arc rises above those that lie inside it."""
    widths = np.array([max(8 * len(token.form), 6 * len(token.relation)) + 16 for token in tree])
    centres, heights = widths.cumsum() - widths / 2, np.zeros(len(tree))
    joined = [
        (at, token)
        for at, token in enumerate(tree)
        if token.head >= 0 and token.relation != "punct"
    ]
    arcs = []
    for at, token in sorted(joined, key=lambda pair: abs(pair[0] - pair[1].head)):
        between = slice(*sorted((at, token.head)))
        heights[between] = height = heights[between].max() + 13
        start = centres[token.head] + 5 * np.sign(at - token.head)
        arcs.append({"start": start, "end": centres[at], "height": height})
    words = [{"x": x, "token": token} for x, token in zip(centres, tree, strict=True)]
    return {"words": words, "arcs": arcs, "width": widths.sum(), "height": heights.max() + 6}


def notebook_html(paragraphs: Sequence[str], figure: Any, table: pd.DataFrame) -> str:
    text = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
    image = f'<img alt="Figure" src="{_picture(figure.rendered("svg"))}">' if figure else ""
    # The classes keep a notebook from typesetting users' dollar signs.
    shown = text + image + table.to_html(max_rows=30)
    return f'<div class="tex2jax_ignore mathjax_ignore">{shown}</div>'
