"""A review as a page, as Markdown and as frames, all from the same findings."""

import dataclasses
import functools
from importlib.resources import files
from typing import Any

import polars as pl

from polars_metrics._core.extras import optional
from polars_metrics._report.findings import UNTESTED, Findings
from polars_metrics._report.review import Review
from polars_metrics._report.sections import Section, Sections
from polars_metrics._report.shown import published, shown_tables, title_of
from polars_metrics._report.wording import Words, counted, for_markdown, listing, number, shortened

_ON_TOP, _MOST_WARNINGS, _LONGEST = 5, 20, 600
# Of the file's 2 MB, what its figures may take.
_BUDGET = 1_500_000
_LABELS = {"problem": "Problem", "untested": "Not tested", "note": "Note"}


@functools.cache
def template() -> Any:
    jinja2 = optional("jinja2", "polars_metrics.report", "report")
    text = files("polars_metrics._report").joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True).from_string(text)


class Page:
    def __init__(self, review: Review, title: str, warnings: list[str]) -> None:
        self._subject, self._words = review.subject, Words(review.subject)
        self._title, self._shown = shortened(title, _LONGEST), shown_tables(review)
        found = Findings(review, self._shown)
        if found.untested:
            self._shown[UNTESTED] = pl.DataFrame(found.untested).drop("is_minor")
        self._findings = found.all([shortened(x, _LONGEST) for x in warnings[:_MOST_WARNINGS]])
        self._sections = Sections(review, self._shown)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {title_of(name): published(name, table) for name, table in self._shown.items()}

    def rows_of_findings(self) -> list[tuple[str, str, str, str]]:
        return [(x.severity, x.topic, x.text, title_of(x.table)) for x in self._findings]

    def html(self) -> str:
        subject, sections = self._subject, self._within_budget(self._sections.all())
        blocks = (block for section in sections for block in section.blocks)
        page: str = template().render(
            title=self._title,
            scope=self._scope(),
            headline=self._headline(),
            score=self._score(),
            untested=UNTESTED,
            top=self._findings[:_ON_TOP],
            others=self._findings[_ON_TOP:],
            labels=_LABELS,
            anchors={block.table: f"figure{place}" for place, block in enumerate(blocks)},
            sections=sections,
            subject=subject,
            glossary=[
                (self._words.metric(x), shortened(x), self._words.meaning(x))
                for x in subject.metrics
            ],
        )
        return page

    def markdown(self) -> str:
        table = self._sections.overall()
        rows = [[for_markdown(cell.text) for cell in row] for row in [table.heads, *table.rows]]
        rows.insert(1, ["---:" if cell.kind else "---" for cell in table.heads])
        parts = [
            f"# {for_markdown(self._title)}",
            for_markdown(self._scope()),
            f"**{self._headline()}** {for_markdown(self._score())}".strip(),
            "\n".join(
                f"- **{_LABELS[x.severity]}.** {for_markdown(x.text)}" for x in self._findings
            ),
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
        ]
        return "\n\n".join(parts) + "\n"

    def _scope(self) -> str:
        """What was reviewed."""
        subject, words = self._subject, self._words
        models = listing([f"“{shortened(name)}”" for name in subject.models])
        text = (
            f"A review of the model{'s' * (len(subject.models) > 1)} {models} on "
            f"{counted(len(subject.rows), 'row')}{words.span(subject.rows)}."
        )
        if subject.has_repeats:
            size = max(self._shown["scores", None]["size"])
            text += f" They stand for {counted(round(size), 'case')}."
        if (usual := subject.usual) is not None and subject.task is not None:
            text += {
                "binary": f" The base rate of positives is {100 * usual:.3g}%.",
                "classes": f" The commonest class has {100 * usual:.3g}% of them.",
                "regression": f" The true values average {number(usual)}.",
            }[subject.task.kind]
        if subject.reference is not None:
            text += f" The reference, which is taken as normal, is {words.reference}."
        return text

    def _headline(self) -> str:
        severities: list[str] = [finding.severity for finding in self._findings]
        problems, untested = map(severities.count, ("problem", "untested"))
        found = f"{counted(problems, 'problem')} found." if problems else "No problem found."
        return found + f" {counted(untested, 'check')} could not be made." * bool(untested)

    def _score(self) -> str:
        """The first metric, which five problems must not crowd out."""
        subject, metric = self._subject, next(iter(self._subject.metrics))
        rows = self._shown["scores", None].filter(metric=metric)
        values = dict(rows["model", "value"].rows())
        scores = [f"{number(values[x])} for {self._words.model(x)}" for x in subject.models]
        if subject.baseline is not None:
            scores.append(f"{number(values[subject.baseline[0]])} for the baseline")
        name = self._words.metric(metric)
        return f"Overall {name} is {listing(scores)}. {self._words.scale(metric)}"

    def _within_budget(self, sections: list[Section]) -> list[Section]:
        """The largest blocks lose their figures, but those that a finding links to do so last."""
        cited = {finding.table for finding in self._findings}
        sizes = {
            block.table: sum(len(x.svg) + 150 * sum(map(len, x.rows)) for x in block.figures)
            for section in sections
            for block in section.blocks
        }
        left, kept = _BUDGET, set()
        for name in sorted(sizes, key=lambda name: (name not in cited, sizes[name])):
            if (left := left - sizes[name]) >= 0:
                kept.add(name)
        text = "The figures are left out here, to keep the file small."
        return [
            dataclasses.replace(
                section,
                blocks=[
                    x if x.table in kept else dataclasses.replace(x, text=text, figures=[])
                    for x in section.blocks
                ],
            )
            for section in sections
        ]
