"""A review as a page, as Markdown and as frames, all from the same findings."""

import dataclasses
import functools
from importlib.resources import files
from typing import Any

import polars as pl

from polars_metrics._core.extras import optional
from polars_metrics._report.findings import Finding, Findings
from polars_metrics._report.review import Review
from polars_metrics._report.sections import Section, Sections
from polars_metrics._report.shown import published, shown_tables, title_of
from polars_metrics._report.untested import UNTESTED
from polars_metrics._report.wording import (
    Words,
    capitalised,
    counted,
    for_markdown,
    listing,
    number,
    shortened,
)

_ON_TOP, _MOST_WARNINGS, _LONGEST = 5, 20, 600
# The headline speaks of this many models, and of this many problems of each.
_MOST_VERDICTS, _MOST_BRIEFS = 3, 3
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
        verdicts = [self._verdict(x, *found.standing(x)) for x in list(self._subject.models)]
        self.headline = " ".join(verdicts[:_MOST_VERDICTS])

    def tables(self) -> dict[str, pl.DataFrame]:
        return {title_of(name): published(name, table) for name, table in self._shown.items()}

    def rows_of_findings(self) -> list[tuple[str, str, str, str]]:
        return [(x.severity, x.topic, x.text, title_of(x.table)) for x in self._findings]

    def html(self) -> str:
        subject, sections = self._subject, self._within_budget(self._sections.all())
        places: dict[object, tuple[str, str]] = {}
        blocks = ((section, block) for section in sections for block in section.blocks)
        for i, (section, block) in enumerate(blocks):
            for name in filter(None, (block.table, block.also)):
                places[name] = f"figure{i}", section.title
                for j, figure in enumerate(block.figures):
                    places[name, figure.about] = f"figure{i}-{j}", section.title

        def place(finding: Finding) -> tuple[str, str]:
            """The anchor of its figure, or else of its block, and the title of its section."""
            about = finding.model, finding.metric
            return places.get((finding.table, about)) or places[finding.table]

        page: str = template().render(
            title=self._title,
            scope=self._scope(),
            headline=self.headline,
            counts=self._counts(),
            score=self._score(),
            untested=UNTESTED,
            top=self._findings[:_ON_TOP],
            others=self._findings[_ON_TOP:],
            folded=sum(x.severity == "problem" for x in self._findings[_ON_TOP:]),
            labels=_LABELS,
            places=places,
            place=place,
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
            f"**{for_markdown(self.headline)}** {self._counts()} {for_markdown(self._score())}",
            "\n".join(
                f"- **{_LABELS[x.severity]}.** {for_markdown(x.text)}"
                + f" *{for_markdown(x.advice)}*" * (x.severity == "problem")
                for x in self._findings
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

    def _verdict(self, model: str, verdict: str, rival: str) -> str:
        """ "Better than the baseline overall, but weak where channel is broker." """
        own = [x for x in self._findings if x.model in (None, model) and x.severity != "note"]
        how = f"{verdict} than" if verdict != "unclear" else "not clearly better than"
        standing = f"{how} {rival}" if verdict else ""
        now = next((x for x in own if x.is_standing and rival == "the baseline"), None)
        briefs = [x.brief for x in own if x.brief and x.brief != standing and x is not now]
        # One fault is often found twice: as weak, and as behind the baseline.
        briefs = [
            x
            for x in briefs
            if not (x.startswith("behind it") and x.replace("behind it", "weak") in briefs)
        ]
        briefs = list(dict.fromkeys(briefs))[: _MOST_BRIEFS - bool(now)]
        for place, brief in enumerate(briefs):
            if any(x.endswith(f"more rows {brief.removeprefix('weak ')})") for x in briefs[:place]):
                briefs[place] = "weak on those rows"
        if rival != "the baseline" or now:
            briefs = [x.replace("behind it", "behind the baseline") for x in briefs]
        faults = ", ".join(
            [*briefs[:-1], "and " * (len(briefs) > 1) + briefs[-1]] if briefs else []
        )
        if now:
            link = "though" if verdict == "better" else "and"
            text = f"{now.brief}, {link} {how.removesuffix(' than')} {self._words.overall}"
            faults = faults.replace("worse since", "worse than usual since")
            text += f". {capitalised(faults)}" * bool(faults)
        elif standing and faults:
            link = " overall, but " if verdict == "better" else ", " + "and " * (len(briefs) == 1)
            text = f"{standing}{link}{faults}"
        elif verdict == "better" and any(x.weight > 1 for x in own):
            text = f"{standing}, but some checks could not be made"
        elif verdict == "better":
            text = f"{standing}, and nothing calls for action"
        else:
            text = standing or faults or "scored, but not set against anything"
        if len(self._subject.models) > 1:
            return f"“{shortened(model)}”: {text}."
        return f"{capitalised(text)}."

    def _counts(self) -> str:
        severities: list[str] = [finding.severity for finding in self._findings]
        problems, untested = map(severities.count, ("problem", "untested"))
        found = f"{counted(problems, 'problem')} found." if problems else "No problem found."
        return found + f" {counted(untested, 'check')} could not be made." * bool(untested)

    def _score(self) -> str:
        """The first metric, which five problems must not crowd out."""
        subject, metric = self._subject, self._subject.first
        rows = self._shown["scores", None].filter(metric=metric)
        values = dict(rows["model", "value"].rows())
        scores = [f"{number(values[x])} for {self._words.model(x)}" for x in subject.models]
        if subject.baseline is not None:
            scores.append(f"{number(values[subject.baseline[0]])} for the baseline")
        name, overall = self._words.metric(metric), capitalised(self._words.overall)
        return f"{overall}, {name} is {listing(scores)}. {self._words.scale(metric)}"

    def _within_budget(self, sections: list[Section]) -> list[Section]:
        """The largest blocks lose their figures, but those that a finding links to do so last."""
        cited = {finding.table for finding in self._findings}
        cited |= {x.table for section in sections for x in section.blocks if x.also in cited}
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
