"""What the site adds to the manual's text: links between its halves, and examples to copy."""

import doctest
import re
from collections.abc import Mapping

_FENCE = re.compile(r"(^```.*?^```$|^#.*?$)", re.S | re.M)
_NAME = re.compile(r"\[[^\]\n]*\]\([^)]*\)|`(pm\.)?((?:\w+\.)?\w+)(?:\([^`\n]*\))?`")
# Without `pm.`, these are more often a column, an option or an extra.
_AMBIGUOUS = {"difference", "error", "report"}


def with_links(text: str, addresses: Mapping[str, str]) -> str:
    """Each public name in the prose leads to its entry."""

    def linked(found: re.Match[str]) -> str:
        is_meant = found[1] or found[2] not in _AMBIGUOUS or text.startswith("# Catalogue")
        is_name = found[2] in addresses and is_meant
        return f"[{found[0]}]({addresses[found[2]]})" if is_name else found[0]

    parts = _FENCE.split(text)
    return "".join(x if place % 2 else _NAME.sub(linked, x) for place, x in enumerate(parts))


def guide_of(name: str, guides: Mapping[str, str]) -> str | None:
    """Of some pages and their texts, the one that says most about a name."""
    pattern = re.compile(rf"(?:pm\.|metrics\.|[`\"]){re.escape(name)}\b")
    counts = {page: len(pattern.findall(text)) for page, text in guides.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def as_script(examples: str) -> str:
    """A docstring's examples as code that runs, with their outputs in comments."""
    lines = ["import polars as pl", "import polars_metrics as pm", ""]
    for example in doctest.DocTestParser().get_examples(examples):
        code = example.source.split("  # doctest")[0].rstrip()
        is_value = example.want and not example.exc_msg and not code.startswith("print(")
        lines.append(f"print({code})" if is_value else code)
        lines += [f"# {line}" for line in example.want.splitlines()]
    return "\n".join(lines)


def with_script(docstring: str) -> str:
    text, _, examples = docstring.partition("Examples\n--------\n")
    return f"{text}Examples\n--------\n```python\n{as_script(examples)}\n```" if examples else text
