"""Build the manual as a site in build/site, from the README, these pages and the docstrings.

It needs the `docs` extra. A dead link or anchor, or a public name with no entry, fails the build.
"""

import dataclasses
import functools
import inspect
import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from site_columns import TABLES, columns_of
from site_links import dead_links
from site_search import improve_search
from site_text import guide_of, with_links, with_script

import polars_metrics as pm

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build"
PAGES, STUBS, SITE = BUILD / "pages", BUILD / "stubs", BUILD / "site"
# Any other name leads to the guide that mentions it most.
GUIDES = {
    **dict.fromkeys(["evaluate", "compare", "leaderboard", "mae"], "tables.md"),
    **dict.fromkeys(["coverage_error", "hamming_loss", "label_ranking_loss"], "multilabel.md"),
    **dict.fromkeys(["relative_mae", "relative_rmse"], "forecasting.md"),
    "mean_score": "model-evaluations.md",
    "compare_groups": "fairness.md",
    "difference": "intervals.md",
    "confidence_interval": "intervals.md",
}
# The reader's system chooses the theme at first, and a button switches it.
PALETTE = [
    {
        "media": f"(prefers-color-scheme: {theme})",
        "scheme": scheme,
        "toggle": {"icon": f"lucide/{icon}", "name": f"Switch to the {other} theme"},
    }
    for theme, scheme, icon, other in [
        ("light", "default", "sun", "dark"),
        ("dark", "slate", "moon", "light"),
    ]
]
SETTINGS = {
    "site_name": "polars_metrics",
    "docs_dir": PAGES.name,
    "site_dir": SITE.name,
    "use_directory_urls": False,
    "theme": {
        "font": False,
        "palette": PALETTE,
        "features": [
            "content.code.copy",
            "navigation.footer",
            "navigation.sections",
            "navigation.tabs",
        ],
    },
    "extra_css": ["site.css"],
    "markdown_extensions": ["tables", "pymdownx.superfences", {"toc": {"permalink": True}}],
    "plugins": [
        "search",
        {
            "mkdocstrings": {
                "handlers": {
                    "python": {
                        "paths": [STUBS.name],
                        "options": {
                            "docstring_style": "numpy",
                            "docstring_options": {"warn_missing_types": False},
                            "docstring_section_style": "list",
                            "filters": ["!^_"],
                            "line_length": 80,
                            "separate_signature": True,
                            "show_if_no_docstring": True,
                            "show_root_full_path": False,
                            "show_root_heading": True,
                            "show_source": False,
                        },
                    }
                }
            }
        },
    ],
}


def write(name: str, text: str) -> str:
    (PAGES / name).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / name).write_text(text, encoding="utf-8")
    return name


def relinked(path: Path) -> str:
    """A page whose links lead within the site."""
    text = path.read_text(encoding="utf-8").replace("](docs/", "](")
    text = re.sub(r"\]\((?:\.\./)?examples/(\w+)\.py\)", r"](examples/\1.md)", text)
    text = re.sub(r"\]\((?:\.\./)?CHANGELOG\.md", "](changelog.md", text)
    return text.replace("](../README.md", "](index.md")


def write_manual() -> None:
    for path in (ROOT / "docs").glob("*.md"):
        write(path.name, with_links(relinked(path), addresses()))
    write("index.md", with_links(relinked(ROOT / "README.md"), addresses()))
    write("changelog.md", relinked(ROOT / "CHANGELOG.md"))
    code_and_pages = shutil.ignore_patterns("*.py", "__pycache__", "*.md")
    shutil.copytree(ROOT / "docs", PAGES, ignore=code_and_pages, dirs_exist_ok=True)


def navigation() -> list[dict]:
    """The parts in the README's table of pages. A row "Guides: x" is a section of the Guides."""
    table = relinked(ROOT / "README.md").partition("## Manual")[2]
    parts = {"Start": [{"Home": "index.md"}]}
    for row, links in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", table, re.M):
        part, _, section = row.partition(": ")
        pages = [{title: page} for title, page in re.findall(r"\[(.*?)\]\((.*?)\)", links)]
        parts.setdefault(part, []).extend([{section.capitalize(): pages}] if section else pages)
    parts["Guides"].append({"Example scripts": examples()})
    parts["Reference"].append({"Public names": reference()})
    return [{part: pages} for part, pages in parts.items()]


def examples() -> list[str]:
    def page(path: Path) -> str:
        code = path.read_text("utf-8")
        beside = [x for x in re.findall(r"^from (\w+) import", code, re.M) if x in names]
        how = "Run it in a checkout"
        if beside:
            how += f". It imports {' and '.join(f'[{x}.py]({x}.md)' for x in beside)}, beside it"
        extras = "examples,dask" if "dask" in path.stem else "examples"
        command = f"pip install '.[{extras}]'\npython examples/{path.name}"
        return f"# {path.name}\n\n{how}.\n\n```sh\n{command}\n```\n\n```python\n{code}```\n"

    names = {path.stem: path for path in sorted((ROOT / "examples").glob("*.py"))}
    return [write(f"examples/{name}.md", page(path)) for name, path in names.items()]


@functools.cache
def entries() -> dict[str, list[str]]:
    """Every public name, by the page that it is on."""
    metrics = dict(pm.catalog().group_by("family").agg("name").sort("family").rows())
    modules = {
        "datasets": pm.datasets.__all__,
        "plot": pm.plot.__all__,
        "reference": pm.reference.__all__,
        "testing": pm.testing.__all__,
    }
    others = set(pm.__all__) - set(pm.catalog()["name"]) - set(modules)
    pages = {"tables and tools": others, **metrics}
    pages |= {module: [f"{module}.{name}" for name in names] for module, names in modules.items()}
    return {page: sorted(names, key=str.casefold) for page, names in pages.items()}


def addresses() -> dict[str, str]:
    return {
        name: f"api/{page.split()[0]}.md#polars_metrics.{name}"
        for page, names in entries().items()
        for name in names
    }


def stub(name: str, public: object) -> str:
    """A function or a class as `help` shows it, since its shared parameters are added at import."""
    doc = f"    {with_script(inspect.getdoc(public) or '')!r}\n"
    if inspect.isclass(public):
        members = {k: x for k, x in vars(public).items() if inspect.isfunction(x) and k[0] != "_"}
        members |= {"__init__": public.__init__} if dataclasses.is_dataclass(public) else {}
        body = "".join(stub(*member) for member in members.items())
        return f"class {name}:\n{doc}{textwrap.indent(body, '    ')}"
    parameters = inspect.signature(public).parameters.values()
    bare = inspect.Signature([x.replace(annotation=x.empty) for x in parameters])
    return f"def {name}{bare}:\n{doc}"


def write_stubs() -> None:
    (STUBS / "polars_metrics").mkdir(parents=True, exist_ok=True)
    for file, module in {
        "__init__": pm,
        "datasets": pm.datasets,
        "plot": pm.plot,
        "reference": pm.reference,
        "testing": pm.testing,
    }.items():
        public = {name: getattr(module, name) for name in module.__all__}
        text = "".join(stub(name, x) for name, x in public.items() if callable(x))
        (STUBS / "polars_metrics" / f"{file}.py").write_text(text, encoding="utf-8")


def entry(name: str, guides: dict[str, str]) -> str:
    """Its docstring, a table's columns, and where to read on."""
    text = f"\n::: polars_metrics.{name}\n"
    if name in TABLES:
        columns = columns_of(name, set(inspect.signature(getattr(pm, name)).parameters))
        rows = "".join(f"| `{column}` | {meaning} |\n" for column, meaning in columns.items())
        text += f"\n**Columns**, after any keys:\n\n| Column | Meaning |\n|---|---|\n{rows}"
        if "reason" in columns:
            anchor = f"#of-{name}" * (f"## Of `{name}`" in relinked(ROOT / "docs" / "reasons.md"))
            text += f"\n[Reasons](../reasons.md{anchor}) says what to do about each `reason`.\n"
    own = name.removeprefix("reference.")
    if own != name and own in addresses():
        return (
            text + f"\nIt checks [`pm.{own}`](../{addresses()[own]}), which explains its options.\n"
        )
    guide = GUIDES.get(name) or guide_of(name, guides) or "tutorial.md"
    title = relinked(ROOT / "docs" / guide).splitlines()[0].removeprefix("# ")
    return text + f"\nGuide: [{title}](../{guide})\n"


def reference() -> list[str]:
    titles = {"plot": "Charts", "reference": "NumPy twins"}
    rows = re.findall(r"^\| Guides.*", relinked(ROOT / "README.md"), re.M)
    names = set(re.findall(r"\]\((.*?)\)", "".join(rows))) - {"scikit-learn.md"}
    guides = {name: relinked(ROOT / "docs" / name) for name in sorted(names)}
    return [
        write(
            f"api/{page.split()[0]}.md",
            f"# {titles.get(page, page.capitalize())}\n" + "".join(entry(x, guides) for x in names),
        )
        for page, names in entries().items()
    ]


def main() -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    write_stubs()
    write_manual()
    settings = SETTINGS | {"nav": navigation()}
    # JSON is YAML too.
    (BUILD / "mkdocs.yml").write_text(json.dumps(settings), encoding="utf-8")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    subprocess.run(command, cwd=BUILD, check=True)
    for page, names in entries().items():
        built = (SITE / "api" / f"{page.split()[0]}.html").read_text(encoding="utf-8")
        if absent := [name for name in names if f'id="polars_metrics.{name}"' not in built]:
            sys.exit(f"These public names have no entry: {absent}")
    improve_search(SITE / "search.json", ROOT / "docs" / "scikit-learn.md")
    if dead := dead_links(SITE):
        sys.exit("These links lead nowhere:\n" + "\n".join(dead))
    print(f"To read it: python -m http.server --bind 127.0.0.1 --directory {SITE}")


if __name__ == "__main__":
    main()
