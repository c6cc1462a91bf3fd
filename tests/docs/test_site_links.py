"""The check of the built site's links finds each kind of dead one."""

import runpy

import manual

dead_links = runpy.run_path(manual.ROOT / "docs" / "site_links.py")["dead_links"]


def test_dead_links_are_told_from_live_ones(tmp_path):
    site = tmp_path / "site"
    (site / "api").mkdir(parents=True)
    (tmp_path / "outside.py").touch()
    (site / "a b.png").touch()
    (site / "index.html").write_text('<h1 id="top">Home</h1><img src="lost.png">')
    live = ["#own", "..", "/index.html", "../index.html#top", "../a%20b.png", "mailto:x"]
    dead = ["#top", "../../outside.py", "../index.html#own", "index.html"]
    links = "".join(f'<a href="{link}">link</a>' for link in live + dead)
    (site / "api" / "page.html").write_text(f'<p id="own">{links}</p>')
    assert dead_links(site) == [*(f"api/page.html: {x}" for x in dead), "index.html: lost.png"]
