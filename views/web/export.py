"""A run as one HTML file, which needs no server and loads nothing."""

import base64
import hashlib
import html
import re
from collections.abc import Container, Iterable
from typing import Any
from urllib.parse import parse_qsl

import polars as pl
from markupsafe import Markup

from ...store.base.events import Listener, Progress
from .listing import KEY, Listing, Selection
from .rendering import render, script, styles, without_shared_cells
from .site import Site
from .viewer import Pages

DEFAULT_ROWS = 200
# Users' text cannot match, since its quotes are escaped.
_LINK = re.compile(r'href="#/(\w+)(?:/([0-9]+))?(?:\?([^"]*))?"')


def export_html(
    site: Site[Any], name: str, cap: int, with_features: bool, listener: Listener
) -> tuple[str, dict[str, dict[str, int]]]:
    """The page, and for each list how many items it holds and how many the run has."""
    panels = {"leaderboard", "features"} if with_features else {"leaderboard"}
    pages = Pages(site, "#", frozenset(panels))
    parts, held = {"/": pages.overview()}, {}
    for listing in site.listings.values():
        keys = _most_telling(listing, cap, _links(parts.values(), listing))
        held[listing.name] = {"exported": len(keys), "total": len(listing.frame)}
        place = {"first": 0, "found": len(keys), "pages": 1, "marks": _marks(listing, keys)}
        parts[f"/{listing.name}"] = pages.lines(listing, Selection(), keys, place)
        for done, key in enumerate(keys, 1):
            parts[f"/{listing.name}/{key}"] = pages.item(listing, key, Selection())
            listener(Progress(listing.title, done, len(keys)))
    parts = {path: _unlinked(part, parts) for path, part in parts.items()}
    if not with_features and site.folder.identity.get("share"):
        parts = {path: without_shared_cells(part) for path, part in parts.items()}
    css, js = styles(), script(exported=True)
    context = {
        "name": name,
        "listings": site.listings,
        "status": (site.status(), site.extent()),
        "parts": parts,
        "held": held,
        "cap": cap,
        "holds": site.holds(with_features),
        "css": Markup(css),
        "js": Markup(js),
        "hashes": {"css": _hash(css), "js": _hash(js)},
    }
    return render("exported.html", context), held


def _links(pages: Iterable[str], listing: Listing[Any]) -> set[tuple[str, str]]:
    """The item and the query, either of them empty, of each link that leads into this list."""
    found = (link for page in pages for link in _LINK.findall(page))
    return {(key, "" if key else query) for name, key, query in found if name == listing.name}


def _found_by(listing: Listing[Any], query: str) -> pl.Series:
    return listing.select(listing.parse(dict(parse_qsl(html.unescape(query)))))


def _most_telling(listing: Listing[Any], cap: int, links: set[tuple[str, str]]) -> pl.Series:
    """The filters take turns, so that one with many items cannot crowd out the others.

    They are the list's own, and those that earlier pages link to. Linked items come second.
    """
    queries = {query for _, query in links if query}
    queries |= {f"show={name}" for name in listing.facets().get("show", {})}
    turns = {int(key): 1.5 for key, _ in links if key}
    for query in queries:
        for turn, key in enumerate(_found_by(listing, query).head(cap), 1):
            turns[key] = min(turn, turns.get(key, turn))
    ordered = sorted(turns, key=lambda key: (turns[key], key))
    ordered += [key for key in listing.keys().head(cap) if key not in turns]
    return pl.Series(KEY, ordered[:cap], pl.Int64).sort()


def _unlinked(page: Markup, held: Container[str]) -> Markup:
    """A link to an item that did not fit becomes plain text."""

    def checked(link: re.Match[str]) -> str:
        there = not link[2] or f"/{link[1]}/{link[2]}" in held
        return link[0] if there else 'title="Not in this file"'

    return Markup(_LINK.sub(checked, str(page)))


def _marks(listing: Listing[Any], keys: pl.Series) -> list[dict[str, Any]]:
    """For each line, what the page needs to filter and sort it by itself."""
    lines = listing.frame.filter(pl.col(KEY).is_in(keys.implode()))
    passes = {
        (facet, name): lines.select(option.test).to_series()
        for facet, options in listing.facets().items()
        for name, option in options.items()
    }
    ranks = {
        heading.column: _ranks(listing, lines, heading.column) for heading in listing.headings()
    }
    searched = lines.select(KEY, *listing.texts())
    return [
        {
            "key": key,
            "filters": [f"{facet}={name}" for (facet, name), held in passes.items() if held[n]],
            "ranks": {column: rank[n] for column, rank in ranks.items()},
            "texts": [text for text in texts if text],
        }
        for n, (key, *texts) in enumerate(searched.iter_rows())
    ]


def _ranks(listing: Listing[Any], lines: pl.DataFrame, column: str) -> pl.Series:
    order = (by.rank("dense").fill_null(len(lines) + 1) for by in listing.order(column))
    rank = pl.struct(by.alias(str(n)) for n, by in enumerate(order)).rank("dense")
    return lines.select(pl.when(pl.col(column).is_not_null()).then(rank)).to_series()


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
