"""Charts and tables as HTML, within the size that a report may have."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_metrics._charts.common import BLUE, RED
from polars_metrics._core.extras import optional

# Of the file's 2 MB, what its figures may take.
_BUDGET = 1_700_000
_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
_PACKAGES = {
    "altair": "altair",
    "great_tables": "great-tables",
    "jinja2": "jinja2",
    "vl_convert": "vl-convert-python",
}


def package(module: str) -> Any:
    return optional(module, "polars_metrics.report", "report", _PACKAGES[module])


def check_packages() -> None:
    """Before the tables are computed, which may take a while."""
    for module in _PACKAGES:
        package(module)


@dataclass(frozen=True)
class Figure:
    kind: Literal["chart", "wide chart", "table", "left out"]
    caption: str
    # Markup in which users' text is already escaped.
    html: str = ""


class Figures:
    def __init__(self) -> None:
        self._left = _BUDGET

    def chart(
        self, caption: str, chart: Any, *, is_wide: bool = False, has_legend: bool = True
    ) -> Figure:
        if self._left <= 0:
            return Figure("left out", caption)
        legend = {"orient": "bottom", "columns": 3, "labelLimit": 150, "disable": not has_legend}
        size = {"labelFontSize": 11}
        config = {"font": _FONT, "aria": False, "legend": legend | size, "axis": size}
        spec = chart.to_dict(validate=False)
        spec["config"] = spec.get("config", {}) | config
        svg = package("vl_convert").vegalite_to_svg(spec)
        svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2)  # Inline, it needs no address.
        return self._within_budget(Figure("wide chart" if is_wide else "chart", caption, svg))

    def table(self, caption: str, texts: pl.DataFrame, *, numbers: Collection[str]) -> Figure:
        """Of a frame of text. A column "Verdict" is coloured."""
        gt = package("great_tables")
        table = (
            gt.GT(texts, id=f"table{self._left}")
            .cols_align("left")
            .cols_align("right", [name for name in texts.columns if name in numbers])
            .tab_options(
                table_font_names=_FONT.split(", "),
                table_font_size="14px",
                table_margin_left="0",
                table_border_top_style="none",
                column_labels_font_weight="bold",
                data_row_padding="4px",
                data_row_padding_horizontal="8px",
                column_labels_padding_horizontal="8px",
            )
        )
        for verdict, colour in {"worse": RED, "better": BLUE}.items() if "Verdict" in texts else ():
            cells = gt.loc.body("Verdict", pl.col("Verdict") == verdict)
            table = table.tab_style(gt.style.text(color=colour, weight="bold"), cells)
        return self._within_budget(Figure("table", caption, table.as_raw_html()))

    def _within_budget(self, figure: Figure) -> Figure:
        self._left -= len(figure.html.encode())
        return figure if self._left > 0 else Figure("left out", figure.caption)
