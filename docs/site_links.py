"""The links and anchors of a built site that lead nowhere."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str] = set()
        self.links: set[str] = set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors |= {value for name, value in attrs if name == "id" and value}
        self.links |= {value for name, value in attrs if name in ("href", "src") and value}


def dead_links(site: Path) -> list[str]:
    """Each as "page: link". Links to other sites are not followed."""
    site = site.resolve()
    files = {path for path in site.rglob("*") if path.is_file()}
    pages = {path: Page(path) for path in sorted(files) if path.suffix == ".html"}

    def is_dead(page: Path, link: str) -> bool:
        url = urlsplit(link)
        if url.scheme or url.netloc:
            return False
        folder = site if url.path.startswith("/") else page.parent
        target = (folder / unquote(url.path).lstrip("/")).resolve() if url.path else page
        target = target / "index.html" if target.is_dir() else target
        if url.fragment and target in pages:
            return unquote(url.fragment) not in pages[target].anchors
        return target not in files

    return [
        f"{path.relative_to(site)}: {link}"
        for path, page in pages.items()
        for link in sorted(page.links)
        if is_dead(path, link)
    ]
