"""The figures of a report: tables whose rows have bars, and line charts.

They are plain HTML and SVG. A browser lays out the users' text, so it is never cut off or overlaid.
"""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from polars_metrics._charts.common import GREY, PURPLE, RED, colours

Point: TypeAlias = tuple[float, float | None]

_WIDTH, _RIGHT, _TOP, _BOTTOM, _CHARACTER = 340, 14, 15, 22, 6.5
# In characters: a column of words or bars, and a whole table.
_NARROWEST, _FIT_A_PHONE = 8, 50


@dataclass(frozen=True)
class Cell:
    text: str
    # Classes of the style sheet, and a shade from 0 to 1.
    kind: str = ""
    shade: float | None = None
    # Markup, in which any text of the user's is escaped.
    picture: str = ""


@dataclass(frozen=True)
class Figure:
    caption: str = ""
    heads: Sequence[Cell] = ()
    rows: Sequence[Sequence[Cell]] = ()
    svg: str = ""
    # The colour of each name.
    legend: Mapping[str, str] = field(default_factory=dict)
    is_wide: bool = False
    note: str = ""
    # Its model, and its metric or feature, by which a finding links to it.
    about: tuple[str, str] | None = None

    @property
    def is_crowded(self) -> bool:
        """Whether its columns cannot fit a phone, unless long numbers are broken."""

        def width(cell: Cell) -> int:
            is_whole = "number" in cell.kind or "verdict" in cell.kind
            return max(map(len, cell.text.split()), default=0) if is_whole else _NARROWEST

        columns = [x for x in zip(*self.rows, strict=True) if x[0].kind != "shaded"]
        return sum(max(map(width, column)) + 1 for column in columns) > _FIT_A_PHONE


def bars(
    rows: Sequence[tuple[float | None, ...]], tones: Iterable[str], mark: float | None
) -> tuple[Cell, list[Cell]]:
    """A scale, and a dot on a line for each (value, lower, upper), with a line across at `mark`."""
    values = _finite([*(row[0] for row in rows), mark])
    widths = sorted(_finite(b - a for _, a, b in rows if a is not None and b is not None))
    low, high = min(values, default=0.0), max(values, default=0.0)
    # A tiny segment's interval would otherwise squeeze all the others into a dot.
    room = max((high - low) / 8, widths[len(widths) // 2] * 0.7 if widths else 0) or 1
    step = 10 ** math.floor(math.log10((high - low + 2 * room) / 3))
    low, high = math.floor((low - room) / step) * step, math.ceil((high + room) / step) * step

    def at(x: float) -> float:
        return 100 * min(max((x - low) / (high - low or 1), 0), 1)

    cells = []
    for (value, lower, upper), tone in zip(rows, tones, strict=True):
        parts = [f'<u style="left:{at(x):.1f}%"></u>' for x in _finite([mark])]
        if lower is not None and upper is not None and lower <= upper:
            parts.append(f'<i style="left:{at(lower):.1f}%;right:{100 - at(upper):.1f}%"></i>')
        parts += [f'<b style="left:{at(x):.1f}%"></b>' for x in _finite([value])]
        cells.append(Cell("", f"bar {tone}", picture=f"<div>{''.join(parts)}</div>"))
    return scale(_tick(low), _tick(high)), cells


def scale(first: str, last: str) -> Cell:
    """The head of a column of pictures, which names its two ends."""
    ends = "".join(f"<span>{html.escape(x)}</span>" for x in (first, last))
    return Cell("", "scale", picture=f"<div>{ends}</div>")


def strip(states: Iterable[bool | None], names: Iterable[str]) -> Cell:
    """A square for each period, which is red where its state is True."""
    kinds = {True: "worse", False: "", None: "none"}
    squares = (
        f'<s class="{kinds[x]}" title="{html.escape(name)}"></s>'
        for x, name in zip(states, names, strict=True)
    )
    return Cell("", "strip", picture=f"<div>{''.join(squares)}</div>")


def table(
    caption: str,
    heads: Sequence[str | Cell],
    rows: Sequence[Sequence[object]],
    *,
    texts: int = 1,
    is_wide: bool = False,
    note: str = "",
    about: tuple[str, str] | None = None,
) -> Figure:
    """Its first `texts` columns hold words, and the others numbers."""

    def cells(row: Sequence[object]) -> list[Cell]:
        return [
            x if isinstance(x, Cell) else Cell(str(x), "" if i < texts else "number")
            for i, x in enumerate(row)
        ]

    body = [cells(row) for row in rows]
    return Figure(caption, cells(heads), body, is_wide=is_wide, note=note, about=about)


@dataclass(frozen=True)
class Lines:
    """A line chart. Its only text is the ticks, which are few and short."""

    lines: Mapping[str, Sequence[Point]]
    height: int = 170
    # Places and texts. With none, the scales of x and y are the same, and so is their diagonal.
    ticks: Sequence[tuple[float, str]] = ()
    limits: tuple[float, float] | None = None
    band: Sequence[tuple[float, float | None, float | None]] = ()
    dashed: Sequence[Point] = ()
    alerts: Sequence[Point] = ()
    # A running mean, whose limits are then the band, and the two limits of one period.
    running: Sequence[Sequence[Point]] = ()
    # The places that are the reference's, and the place where a change began.
    reference: Sequence[float] = ()
    start: float | None = None

    def figure(self, caption: str) -> Figure:
        legend = dict(zip(self.lines, colours(len(self.lines)), strict=False))
        return Figure(caption, svg=self._svg(legend), legend=legend if len(legend) > 1 else {})

    def _svg(self, legend: Mapping[str, str]) -> str:
        points = [point for line in self.lines.values() for point in line]
        ys = _finite(
            [y for _, y in [*points, *self.dashed]] + [x for x, _ in points if not self.ticks]
        )
        low, high = self.limits or _padded(ys, _finite(y for _, *ends in self.band for y in ends))
        y_ticks = _round_numbers(low, high)
        x_ticks = self.ticks or y_ticks
        xs = [x for x, _ in points]
        start, end = (min(xs) - 0.5, max(xs) + 0.5) if self.ticks else (low, high)
        left, foot = 8 + _CHARACTER * max(len(x) for _, x in y_ticks), self.height - _BOTTOM

        def across(x: float) -> float:
            return left + (x - start) / (end - start) * (_WIDTH - _RIGHT - left)

        def up(y: float) -> float:
            return foot - (min(max(y, low), high) - low) / (high - low) * (foot - _TOP)

        def path(line: Sequence[Point]) -> str:
            """It breaks where there is no value."""
            steps, pen = [], "M"
            for x, y in line:
                steps += [f"{pen}{across(x):.1f} {up(z):.1f}" for z in _finite([y])]
                pen = "L" if _finite([y]) else "M"
            return "".join(steps)

        def dots(line: Sequence[Point], radius: float, colour: str) -> list[str]:
            return [
                f'<circle cx="{across(x):.1f}" cy="{up(z):.1f}" r="{radius}" fill="{colour}"/>'
                for x, y in line
                for z in _finite([y])
            ]

        def label(x: float, text: str, colour: str, anchor: str) -> str:
            place = f'x="{across(x):.1f}" y="{_TOP - 3}" text-anchor="{anchor}"'
            return f'<text {place} style="fill:{colour}">{text}</text>'

        def box(x: float, lower: float, upper: float, kind: str) -> str:
            corners = [(x - 0.5, lower), (x + 0.5, lower), (x + 0.5, upper), (x - 0.5, upper)]
            inside = [(a, min(max(b, low), high)) for a, b in corners]
            return f'<path class="{kind}" d="{path(inside)}Z"/>'

        parts = [box(x, low, high, "reference") for x in self.reference]
        for y, text in y_ticks:
            parts.append(f'<path d="{path([(start, y), (end, y)])}" stroke="#e4e4e4"/>')
            parts.append(
                f'<text x="{left - 4}" y="{up(y) + 4:.1f}" text-anchor="end">{text}</text>'
            )
        for x, text in x_ticks if self.ticks or len(x_ticks[-1][1]) < 8 else x_ticks[::2]:
            half = _CHARACTER * len(text) / 2
            place = f'x="{min(max(across(x), half), _WIDTH - half):.1f}" y="{self.height - 5}"'
            parts.append(f'<text {place} text-anchor="middle">{html.escape(text)}</text>')
            parts.append(f'<path d="M{across(x):.1f} {foot}v4" stroke="{GREY}"/>')
        for x, lower, upper in self.band:
            if lower is not None and upper is not None and lower <= upper:
                parts.append(box(x, lower, upper, "band"))
        if self.reference:
            parts.append(label(start, "reference", "#2f6b4f", "start"))
        if self.start is not None:
            edge = self.start - 0.5
            upright = path([(edge, low), (edge, high)])
            parts.append(f'<path class="start" d="{upright}" stroke="{RED}"/>')
            # Its label keeps clear of the reference's, and of the edge.
            at = min(max(edge, start + 0.36 * (end - start)), end - 0.1 * (end - start))
            parts.append(
                label(
                    at if self.reference else max(min(edge, at), start + 0.1 * (end - start)),
                    "change",
                    RED,
                    "middle",
                )
            )
        parts.append(f'<path d="{path(self.dashed)}" stroke="{GREY}" stroke-dasharray="4 3"/>')
        for name, line in self.lines.items():
            parts.append(f'<path d="{path(line)}" stroke="{legend[name]}" stroke-width="1.3"/>')
            parts += dots(line, 1.8, legend[name]) if len(line) <= 60 else []
        dotted = f'stroke="{GREY}" stroke-dasharray="1 2"'
        styles = f'stroke="{PURPLE}" stroke-width="1.8"', dotted, dotted
        for line, style in zip(self.running, styles, strict=False):
            parts.append(f'<path d="{path(line)}" {style}/>')
        parts += dots(self.alerts, 2.4 if len(points) > 30 else 3.5, RED)
        return f'<svg viewBox="0 0 {_WIDTH} {self.height}" fill="none">{"".join(parts)}</svg>'


def _padded(values: Sequence[float], bounds: Sequence[float]) -> tuple[float, float]:
    """A range that holds the values, and the bounds unless they lie very far out."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    span = high - low or abs(high) or 1.0
    low, high = max(min([low, *bounds]), low - span), min(max([high, *bounds]), high + span)
    pad = (high - low or span) / 20
    return low - pad, high + pad


def _round_numbers(low: float, high: float) -> list[tuple[float, str]]:
    size = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(size * x for x in (1, 2, 5, 10, 20) if (high - low) / (size * x) <= 5)
    places = (i * step for i in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1))
    return [(x, _tick(x)) for x in places] or [(low, f"{low:.4g}")]


def _tick(x: float) -> str:
    return f"{x:,.8g}" if abs(x) < 1e7 else f"{x:.4g}"


def _finite(values: Iterable[float | None]) -> list[float]:
    return [x for x in values if x is not None and math.isfinite(x)]
