"""Sentences from templates. A template is Markdown, and whatever is put into it stays text.

A template can be laid out for reading. Only its own blank lines start a paragraph: a line that
comes out empty leaves no trace, indentation means nothing, and no space precedes punctuation.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from syntaxlens.core import counted, in_words, listing
from syntaxlens.core.version import __version__
from syntaxlens.models.transformer.precision import precision_phrase
from syntaxlens.registry import KINDS, phrase
from syntaxlens.statistics.significance import ALPHA
from syntaxlens.study import formatting

MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("code")
_MARKUP = re.compile(r"[^\w ]|_|^\d")
_BLANK_LINE = "\f"


def _as_text(value: Any) -> Markup:
    """Write each mark as a character reference, which Markdown never takes for markup."""
    if isinstance(value, Markup):  # what a macro has made
        return value
    text = re.sub(r"\s+", " ", str(value))
    return Markup(_MARKUP.sub(lambda match: f"&#{ord(match[0])};", text))


def _source(name: str) -> str:
    """A template, by its path inside the package, with its blank lines marked."""
    text = files("syntaxlens").joinpath(name).read_text(encoding="utf-8")
    return re.sub(r"(?m)^(?=\n)", _BLANK_LINE, text)


def as_markdown(rendered: str) -> str:
    """Tidy what a template gave. Values are not touched, since their marks are references."""
    text = "\n".join(filter(None, (line.strip(" ") for line in rendered.split("\n"))))
    text = re.sub(r"[ \n]+(?=[,.;:)”](?:[\s,.;:)]|$))|(?<=[(“])[ \n]+", "", text)
    return text.replace(_BLANK_LINE, "")


def _interval(row: Any, name: str, digits: formatting.Digits = 2) -> str:
    """`0.91 (95% interval 0.88 to 0.94)`, from a row that has the `_low` and `_high`."""
    value, low, high = (row.get(name + end, float("nan")) for end in ("", "_low", "_high"))
    if pd.isna(low):
        return formatting.number(value, digits)
    value, low, high = (formatting.number(part, digits) for part in (value, low, high))
    return f"{value} (95% interval {low} to {high})"


def _some(names: Iterable[Any], most: int = 4, word: str = "and") -> str:
    """`a, b, c and 7 more`."""
    names = list(map(str, names))
    is_many = len(names) > most + 1
    return in_words([*names[:most], f"{len(names) - most:,} more"] if is_many else names, word)


def _identified(models: Mapping[str, Mapping[str, Any]]) -> str:
    """Each model of a record, with what identifies it, for a Methods section."""

    def identified(name: str, facts: Mapping[str, Any]) -> str:
        if facts.get("kind") not in KINDS:  # a user's own model describes itself as it likes
            return name
        details = [f"revision {facts['revision'][:8]}"] if facts.get("revision") else []
        if facts.get("corpus"):
            details.append(f"{facts['kind']}, trained on {facts['corpus']['tokens']:,} tokens")
        if facts.get("precision") == "fast":
            details.append(precision_phrase(facts))
        return f"{name} ({'; '.join(details)})" if details else name

    return in_words([identified(name, facts) for name, facts in models.items()])


def _started(models: Mapping[str, Mapping[str, Any]]) -> str:
    """A start token can change a conclusion, so a Methods section names it."""
    starts = {
        facts.get("has_start", True)
        for facts in models.values()
        if facts.get("kind") == "transformer"
    }
    if starts != {True, False}:
        return "Transformers had their start token before each text." if True in starts else ""
    return "Transformers had their start token before each text, but where a name says otherwise."


def _represented(models: Mapping[str, Mapping[str, Any]]) -> str:
    """The same for models that give vectors."""
    names = formatting.short_names(list(models))
    return "; ".join(phrase(names[name], facts) for name, facts in models.items())


_FILTERS: dict[str, Callable[..., Any]] = {
    "number": formatting.number,
    "interval": _interval,
    "p_value": formatting.p_value,
    "apa": lambda p: "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".", 1),
    "ranges": formatting.ranges,
    "thousands": "{:,}".format,
    "percent": lambda share, digits=0: f"{share:.{digits}%}",
    "counted": counted,
    "in_words": lambda names, word="and": in_words(list(map(str, names)), word),
    "some": _some,
    "listing": listing,
    "quoted": "“{}”".format,
    "capital": lambda text: text[:1].upper() + text[1:],
    "paragraph": lambda markup: Markup(" ".join(markup.split())),
    "extract": lambda key, mapping: mapping[key],
    "records": lambda table: table.to_dict("records"),
    "identified": _identified,
    "started": _started,
    "represented": _represented,
}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= _FILTERS
    environment.tests["missing"] = pd.isna
    environment.globals |= {"version": __version__, "alpha": ALPHA}
    return environment


def template_beside(module: str, name: str) -> jinja2.Template:
    """The template of this name in the folder of a module."""
    return _environment().get_template("/".join([*module.split(".")[1:-1], name]))


def plain_text(inline: Token) -> str:
    """A paragraph or a heading without its markup, on one line."""
    parts = (" " if child.type == "softbreak" else child.content for child in inline.children or ())
    return " ".join("".join(parts).split())


class Wording:
    """Short texts that are data themselves, such as caveats. Each is a macro of one template."""

    def __init__(self, module: str, name: str = "caveats.md.jinja") -> None:
        self.module = module
        self.name = name

    def __call__(self, macro: str, /, **facts: Any) -> str:
        macros = template_beside(self.module, self.name).module
        text = as_markdown(str(getattr(macros, macro)(**facts)))
        return plain_text(MARKDOWN.parseInline(text)[0])

    def each(self, macro: str, /, **facts: Any) -> list[str]:
        """The points of a macro that makes a list."""
        macros = template_beside(self.module, self.name).module
        tokens = MARKDOWN.parse(as_markdown(str(getattr(macros, macro)(**facts))))
        return [plain_text(token) for token in tokens if token.type == "inline"]

    def caveat(self, kind: str, /, **facts: Any) -> tuple[str, str]:
        """The kind with its text. The macro of the kind `few groups` is `few_groups`."""
        return kind, self(kind.replace(" ", "_"), **facts)
