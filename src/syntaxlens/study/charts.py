"""Figures as data: a `Chart` is a grid of panels, each of one of four kinds.

A panel holds rows of a table, and names the columns to draw. Where a column has a `_low` and a
`_high` beside it, its interval is drawn too. Charts are saved with the results, so that a loaded
result can draw them again.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import cycle
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from syntaxlens.study.formatting import clipped, short_names

if TYPE_CHECKING:
    from syntaxlens.study.canvas import StyledFigure

# Okabe & Ito's palette, which stays distinct under colour blindness; shapes repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MOST_INTERVALS = 80
_SHAPES = ("o", "s", "^", "D", "v", "P")
_WIDTH = 9.0
_MOST_VECTOR_POINTS, _MOST_LINKED_POINTS = 500, 5000
_IDENTIFYING = ("item", "group", "condition", "contrast", "sentence")


@dataclass
class _Sheet:
    """What the panels of one figure share while they are drawn."""

    styles: dict[str, dict[str, Any]]
    across: int
    legend: dict[str, Any] = field(default_factory=dict)
    drawn: list[tuple[Any, pd.DataFrame, Any, Any]] = field(default_factory=list)
    """The axes, some rows, and the x and y at which they stand."""


@dataclass(frozen=True)
class Panel:
    rows: pd.DataFrame
    x: str
    y: str
    series: str = field(default="", kw_only=True)
    """The column whose values get a colour each."""
    title: str = field(default="", kw_only=True)
    x_label: str = field(default="", kw_only=True)
    y_label: str = field(default="", kw_only=True)
    ticks: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """What to write on the axis for a label of `x`, such as an example's words for a region."""

    def tick_labels(self, labels: Sequence[str], width: int) -> list[str]:
        shown = [self.ticks.get(label, label) for label in labels]
        return list(map(clipped(shown, width).__getitem__, shown))

    def height(self) -> float:
        """In inches."""
        return 2.8

    def draw(self, axes: Any, sheet: _Sheet) -> None:
        raise NotImplementedError

    def series_names(self) -> pd.Series:
        return self.rows[self.series].astype(str) if self.series else pd.Series("", self.rows.index)

    def each_series(self) -> Iterator[tuple[str, pd.DataFrame]]:
        yield from self.rows.groupby(self.series_names().to_numpy(), sort=False)

    def as_plain(self) -> dict[str, Any]:
        """With only the columns that it draws, and those that say what a row is about."""
        facts = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        named = [value for value in facts.values() if isinstance(value, str)]
        drawn = [name + end for name in named for end in ("", "_low", "_high")]
        rows = self.rows[[name for name in self.rows if name in (*drawn, *_IDENTIFYING)]]
        cells = json.loads(rows.to_json(orient="split", index=False))
        return {**facts, "kind": type(self).__name__, "rows": cells}


@dataclass(frozen=True, kw_only=True)
class _Estimates(Panel):
    none: float | None = None
    """The value that means no effect, which gets a faint line."""
    marks: Mapping[str, float] = field(default_factory=dict)
    """Values to compare with, by name. Each gets a dashed line."""

    def draw_references(self, line: Any, sheet: _Sheet) -> None:
        if self.none is not None:
            line(self.none, color="0.7", linewidth=1, zorder=0)
        for (name, value), dashes in zip(self.marks.items(), cycle(("--", ":", "-."))):
            if not pd.isna(value):
                sheet.legend[name] = line(value, color="0.3", linestyle=dashes, linewidth=1.1)


@dataclass(frozen=True, kw_only=True)
class Intervals(_Estimates):
    """Estimates `x`, in a row for each label `y`. Labels past `MOST_INTERVALS` are left out."""

    is_ratio: bool = False
    """Use a logarithmic axis."""

    def height(self) -> float:
        counts = self.rows.groupby(self.y, sort=False).size().head(MOST_INTERVALS)
        return 0.9 + len(counts) * (0.16 + 0.06 * min(counts.max(), 6))

    def draw(self, axes: Any, sheet: _Sheet) -> None:
        labels = self.rows[self.y].astype(str)
        shown = list(labels.unique())[:MOST_INTERVALS]
        places = _dodged(labels, shown, 0.6)
        for name, rows in self.each_series():
            place, style = places[self.series_names().eq(name).to_numpy()], sheet.styles[name]
            axes.hlines(place, *_bounds(rows, self.x), color=style["color"], linewidth=1.2)
            (sheet.legend[name],) = axes.plot(
                _numbers(rows[self.x]), place, **style | {"linestyle": ""}
            )
        sheet.drawn.append((axes, self.rows, _numbers(self.rows[self.x]), places))
        self.draw_references(axes.axvline, sheet)
        axes.set_yticks(range(len(shown)), list(clipped(shown, 50 // sheet.across).values()))
        axes.set_ylim(len(shown) - 0.5, -0.5)
        if self.is_ratio:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
        elif sheet.across > 1:
            axes.locator_params("x", nbins=5)


@dataclass(frozen=True, kw_only=True)
class Profile(_Estimates):
    """Values `y` along `x`. Intervals are bands if `x` is a number, and bars if it is a label."""

    style: Literal["lines", "points", "steps"] = "lines"
    is_log: bool = False
    """Use a logarithmic axis for `x`."""

    def draw(self, axes: Any, sheet: _Sheet) -> None:
        is_numeric = pd.api.types.is_numeric_dtype(self.rows[self.x])
        places = _numbers(self.rows[self.x]) if is_numeric else self._label_places(axes, sheet)
        for name, rows in self.each_series():
            place, style = places[self.series_names().eq(name).to_numpy()], sheet.styles[name]
            values, colour = _numbers(rows[self.y]), style["color"]
            if self.style == "steps":
                axes.fill_between(place, values, step="mid", color=colour, alpha=0.15, linewidth=0)
                style = {**style, "drawstyle": "steps-mid", "markevery": 7, "linewidth": 1.2}
                style |= {} if self.series else {"marker": ""}
            elif is_numeric:
                axes.fill_between(place, *_bounds(rows, self.y), color=colour, alpha=0.15, lw=0)
            else:
                axes.vlines(place, *_bounds(rows, self.y), color=colour, linewidth=1.2)
            joining = {"linestyle": ""} if self.style == "points" else {}
            (sheet.legend[name],) = axes.plot(place, values, **joining | style)
        sheet.drawn.append((axes, self.rows, places, _numbers(self.rows[self.y])))
        self.draw_references(axes.axhline, sheet)
        if self.is_log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,g}")
        elif is_numeric and (places % 1 == 0).all():
            axes.locator_params("x", nbins=7, integer=True, min_n_ticks=1)

    def _label_places(self, axes: Any, sheet: _Sheet) -> np.ndarray:
        """Put the labels along the axis, and give each row's place there."""
        labels = self.rows[self.x].astype(str)
        shown = list(labels.unique())
        axes.set_xticks(range(len(shown)), self.tick_labels(shown, 24))
        axes.set_xlim(-0.5, len(shown) - 0.5)
        _slant_if_crowded(axes, sheet)
        return _dodged(labels, shown, 0.5 if self.style == "points" else 0.2)


@dataclass(frozen=True)
class Scatter(Panel):
    """A point for each row."""

    def draw(self, axes: Any, sheet: _Sheet) -> None:
        is_many = len(self.rows) > _MOST_VECTOR_POINTS
        size = {"s": 6, "alpha": 0.35, "rasterized": True} if is_many else {"s": 16, "alpha": 0.7}
        for name, rows in self.each_series():
            points = _numbers(rows[self.x]), _numbers(rows[self.y])
            style = {key: sheet.styles[name][key] for key in ("color", "marker")}
            sheet.legend[name] = axes.scatter(*points, linewidths=0, **size, **style)
            sheet.drawn.append((axes, rows, *points))


@dataclass(frozen=True, kw_only=True)
class HeatMap(Panel):
    """A cell for each `x` and `y`, in the order in which they first occur."""

    value: str
    limits: tuple[float, float]
    """Of the colours. A lower limit below 0 gives a scale with 0 in the middle."""
    scale_label: str = ""
    """With none, the scale is not drawn."""
    starred: str = ""
    """A column that says which cells get a star."""
    upwards: bool = False
    """Put the first `y` at the bottom, as for layers."""
    set_apart: int = 0
    """How many of the bottom rows lie below a gap."""
    x_order: Sequence[str] = ()

    def height(self) -> float:
        across, down = self._labels()
        turned = 0.07 * max(map(len, self.tick_labels(across, 44))) if len(across) > 8 else 0
        return min(0.22 * len(down), 9) + turned + (1.3 if self.scale_label else 0.7)

    def _labels(self) -> tuple[list[str], list[str]]:
        across = list(self.x_order or self.rows[self.x].astype(str).unique())
        down = list(self.rows[self.y].astype(str).unique())
        return across, down[::-1] if self.upwards else down

    def draw(self, axes: Any, sheet: _Sheet) -> None:
        across, down = self._labels()
        columns = pd.Index(across).get_indexer(self.rows[self.x].astype(str))
        rows = pd.Index(down).get_indexer(self.rows[self.y].astype(str))
        values = _numbers(self.rows[self.value])
        grid = np.full((len(down), len(across)), np.nan)
        grid[rows, columns] = values
        sheet.drawn.append((axes, self.rows, columns, rows))
        low, high = self.limits
        colours = "RdBu" if low < 0 else "cividis"
        image = axes.imshow(grid, colours, vmin=low, vmax=high, aspect="auto", interpolation="none")
        axes.set_xticks(range(len(across)), self.tick_labels(across, 44))
        axes.set_yticks(range(len(down)), list(clipped(down, 44).values()))
        axes.tick_params(length=0, labelsize=min(9, 480 / max(len(down), len(across))))
        axes.spines[:].set_visible(False)
        _slant_if_crowded(axes, sheet)
        stars = self.rows[self.starred] if self.starred else [False] * len(values)
        has_room = len(across) * sheet.across <= 18 and len(down) <= 40
        for row, column, value, has_star in zip(rows, columns, values, stars, strict=True):
            text = f"{value:z.2f}" if has_room and not np.isnan(value) else ""
            if text := f"{text}*" if has_star else text:
                is_dark = np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11)) < 0.5
                font = {"color": "white" if is_dark else "black", "fontsize": 8, "in_layout": False}
                axes.text(column, row, text, ha="center", va="center", **font)
        if self.set_apart:
            axes.axhline(len(down) - self.set_apart - 0.5, color="white", linewidth=3)
        if self.scale_label:
            axes.figure.colorbar(image, ax=axes, label=self.scale_label)


_KINDS = {kind.__name__: kind for kind in (Intervals, Profile, Scatter, HeatMap)}


@dataclass(frozen=True)
class Chart:
    """One figure. Its panels fill rows of `across`, and share one legend."""

    panels: Sequence[Panel]
    below: Sequence[Panel] = ()
    """If given, a second panel to stand under each of the first."""
    across: int = 3
    share_x: bool = False
    share_y: bool = False
    """Within each row."""
    order: Sequence[str] = ()
    """The series in the order of their colours, so that each looks the same in every figure."""
    neutral: Sequence[str] = ()
    """Series that are there for comparison, such as people or baselines: grey, and not joined."""

    def figure(self) -> "StyledFigure":
        return self._drawn()[0]

    def points(self) -> list[dict[str, Any]]:
        """Each point's labels, and its place as shares of the figure's width and height from the
        top left."""
        figure, sheet = self._drawn()
        figure.lay_out()
        found = []
        for axes, rows, *place in sheet.drawn:
            shares = (axes.transData + figure.transFigure.inverted()).transform(
                np.column_stack(place)
            )
            labels = (
                rows.select_dtypes(exclude=["float", "bool"])
                .astype(str)
                .reset_index(drop=True)
                .to_dict("index")
                .values()
            )
            found += [
                {"x": x, "y": 1 - y, "cells": cells}
                for (x, y), cells in zip(shares, labels, strict=True)
                if np.isfinite(x + y)
            ]
        return found[:_MOST_LINKED_POINTS]

    def _drawn(self) -> tuple["StyledFigure", _Sheet]:
        from syntaxlens.study.canvas import StyledFigure, styled  # Matplotlib is slow to import

        across = min(len(self.panels), self.across)
        starts = range(0, len(self.panels), across)
        layers = [self.panels, self.below] if self.below else [self.panels]
        bands = [layer[start : start + across] for start in starts for layer in layers]
        heights = [max(panel.height() for panel in band) for band in bands]
        heights = [0.85 * height for height in heights] if self.below else heights
        sheet = _Sheet(self._styles(), across)
        with styled():
            figure = StyledFigure(figsize=(_WIDTH, sum(heights) + 0.2), layout="constrained")
            sharing: Any = {"sharex": self.share_x, "sharey": "row" if self.share_y else False}
            grid = figure.subplots(
                len(bands), across, squeeze=False, height_ratios=heights, **sharing
            )
            for band, row in zip(bands, grid, strict=True):
                for spare in row[len(band) :]:
                    spare.remove()
                for column, (panel, axes) in enumerate(zip(band, row, strict=False)):
                    panel.draw(axes, sheet)
                    title = "\n".join(clipped(panel.title.split("\n"), 104 // across).values())
                    y_label = "" if self.share_y and column else panel.y_label
                    axes.set(title=title, xlabel=panel.x_label, ylabel=y_label)
                    axes.tick_params(labelbottom=True)  # a shared axis would number one row only
            self._add_legend(figure, sheet.legend)
        return figure, sheet

    def _styles(self) -> dict[str, dict[str, Any]]:
        found = (name for panel in (*self.panels, *self.below) for name in panel.series_names())
        names = [name for name in dict.fromkeys([*self.order, *found]) if name not in self.neutral]
        styles = zip(names, cycle(COLOURS), cycle(_SHAPES))
        grey = {"color": "0.2", "marker": "X", "markersize": 5, "linestyle": ""}
        coloured = {name: {"color": colour, "marker": shape} for name, colour, shape in styles}
        return coloured | dict.fromkeys(self.neutral, grey)

    def _add_legend(self, figure: Any, handles: dict[str, Any]) -> None:
        handles = {name: handle for name, handle in handles.items() if name}
        if not handles:
            return
        is_models = any(panel.series == "model" for panel in self.panels)
        names = list(short_names(list(handles)).values() if is_models else handles)
        # A leading space keeps Matplotlib from hiding a label that starts with an underscore.
        labels = [" " + label for label in clipped(names, 44).values()]
        columns = max(min(len(labels), 100 // (max(map(len, labels)) + 8)), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(labels) / columns))
        figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns)

    def as_plain(self) -> dict[str, Any]:
        return vars(self) | {
            name: [panel.as_plain() for panel in getattr(self, name)]
            for name in ("panels", "below")
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Chart":
        def panel(kind: str, rows: dict[str, Any], **facts: Any) -> Panel:
            return _KINDS[kind](pd.DataFrame(rows["data"], columns=rows["columns"]), **facts)

        panels: Any = {
            name: [panel(**facts) for facts in plain[name]] for name in ("panels", "below")
        }
        return cls(**plain | panels)


def _numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float, na_value=np.nan)


def _bounds(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    ends = rows.reindex(columns=[f"{column}_low", f"{column}_high"])
    return _numbers(ends[f"{column}_low"]), _numbers(ends[f"{column}_high"])


def _dodged(labels: pd.Series, shown: list[str], spread: float) -> np.ndarray:
    """Each row's place along an axis of labels. Rows of one label stand side by side."""
    labels = labels.reset_index(drop=True)
    alike = labels.groupby(labels)
    offsets = (alike.cumcount() + 0.5) / alike.transform("size") - 0.5
    return _numbers(labels.map({name: at for at, name in enumerate(shown)}) + spread * offsets)


def _slant_if_crowded(axes: Any, sheet: _Sheet) -> None:
    ticks = axes.get_xticklabels()
    if len(ticks) * max(len(tick.get_text()) + 1 for tick in ticks) * sheet.across > 100:
        angle = 90 if len(ticks) * sheet.across > 24 else 30
        for tick in ticks:
            tick.set(rotation=angle, ha="right", va="center_baseline", rotation_mode="anchor")
