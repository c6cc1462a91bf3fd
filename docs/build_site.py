"""Build the manual as a site in build/site, from the README, these pages and the docstrings.

It needs the `docs` extra. A broken link, or a public name with no entry, fails the build.
"""

import dataclasses
import inspect
import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import polars_metrics as pm

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build"
PAGES, STUBS = BUILD / "pages", BUILD / "stubs"
SETTINGS = {
    "site_name": "polars_metrics",
    "docs_dir": PAGES.name,
    "site_dir": "site",
    "use_directory_urls": False,
    "theme": {"font": False, "features": ["content.code.copy", "navigation.footer"]},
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
    return text.replace("](../README.md", "](index.md")


def manual() -> list[dict]:
    """The README's table of jobs gives the order of the pages."""
    for path in (ROOT / "docs").glob("*.md"):
        text = relinked(path)
        if path.stem == "catalogue":  # Each metric leads to its entry.
            for name, family in pm.catalog()["name", "family"].rows():
                text = text.replace(
                    f"| `{name}` |", f"| [`{name}`](api/{family}.md#polars_metrics.{name}) |"
                )
        write(path.name, text)
    for path in (ROOT / "docs").glob("*.png"):
        shutil.copy(path, PAGES)
    home = relinked(ROOT / "README.md")
    jobs = re.findall(r"^\| ([^|]+) \| (\[.*) \|$", home.partition("## Manual")[2], re.M)
    return [{"Home": write("index.md", home)}] + [
        {job: [{title: page} for title, page in re.findall(r"\[(.*?)\]\((.*?)\)", links)]}
        for job, links in jobs
        if "examples/" not in links
    ]


def examples() -> list[str]:
    return [
        write(
            f"examples/{path.stem}.md",
            f"# {path.name}\n\n```python\n{path.read_text('utf-8')}```\n",
        )
        for path in sorted((ROOT / "examples").glob("*.py"))
    ]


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


def stub(name: str, public: object) -> str:
    """A function or a class as `help` shows it, since its shared parameters are added at import."""
    doc = f"    {inspect.getdoc(public) or ''!r}\n"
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


def reference() -> list[str]:
    titles = {"plot": "Charts", "reference": "NumPy twins"}
    return [
        write(
            f"api/{page.split()[0]}.md",
            f"# {titles.get(page, page.capitalize())}\n"
            + "".join(f"\n::: polars_metrics.{x}\n" for x in names),
        )
        for page, names in entries().items()
    ]


def main() -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    write_stubs()
    nav = [*manual(), {"Examples": examples()}, {"Reference": reference()}]
    # JSON is YAML too.
    (BUILD / "mkdocs.yml").write_text(json.dumps(SETTINGS | {"nav": nav}), encoding="utf-8")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    subprocess.run(command, cwd=BUILD, check=True)
    for page, names in entries().items():
        built = (BUILD / "site" / "api" / f"{page.split()[0]}.html").read_text(encoding="utf-8")
        if absent := [name for name in names if f'id="polars_metrics.{name}"' not in built]:
            sys.exit(f"These public names have no entry: {absent}")
    print(f"To read it: python -m http.server --bind 127.0.0.1 --directory {BUILD / 'site'}")


if __name__ == "__main__":
    main()
