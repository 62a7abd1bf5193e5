"""A run as one HTML file, which needs no server and loads nothing."""

import base64
import hashlib
from typing import Any

import polars as pl
from markupsafe import Markup

from ...store.base.events import Listener, Progress
from .listing import KEY, Listing, Selection
from .rendering import render, script, styles
from .site import Site
from .viewer import Pages

DEFAULT_ROWS = 200


def export_html(
    site: Site[Any], name: str, cap: int, with_features: bool, listener: Listener
) -> tuple[str, dict[str, dict[str, int]]]:
    """The page, and for each list how many items it holds and how many the run has."""
    panels = {"leaderboard", "features"} if with_features else {"leaderboard"}
    pages = Pages(site, "#", frozenset(panels))
    parts, held = {"/": pages.overview()}, {}
    for listing in site.listings.values():
        keys = _most_telling(listing, cap)
        held[listing.name] = {"exported": len(keys), "total": len(listing.frame)}
        place = {"first": 0, "found": len(keys), "pages": 1, "marks": _marks(listing, keys)}
        parts[f"/{listing.name}"] = pages.lines(listing, Selection(), keys, place)
        for done, key in enumerate(keys, 1):
            parts[f"/{listing.name}/{key}"] = pages.item(listing, key, Selection())
            listener(Progress(listing.title, done, len(keys)))
    css, js = styles(), script(exported=True)
    context = {
        "name": name,
        "listings": site.listings,
        "status": site.status(),
        "parts": parts,
        "held": held,
        "cap": cap,
        "holds": site.holds(with_features),
        "css": Markup(css),
        "js": Markup(js),
        "hashes": {"css": _hash(css), "js": _hash(js)},
    }
    return render("exported.html", context), held


def _most_telling(listing: Listing[Any], cap: int) -> pl.Series:
    """The filters take turns, so that one with many items cannot crowd out the others."""
    turns = [
        pl.when(option.test).then(option.test.cum_sum())
        for option in listing.facets().get("show", {}).values()
    ]
    turn = pl.min_horizontal(turns) if turns else pl.col(KEY)
    ordered = listing.frame.select(KEY, turn=turn).sort("turn", KEY, nulls_last=True)
    return ordered[KEY].head(cap).sort()


def _marks(listing: Listing[Any], keys: pl.Series) -> list[dict[str, Any]]:
    """For each line, what the page needs to filter and sort it by itself."""
    lines = listing.frame.filter(pl.col(KEY).is_in(keys.implode()))
    passes = {
        (facet, name): lines.select(option.test).to_series()
        for facet, options in listing.facets().items()
        for name, option in options.items()
    }
    ranks = {heading.column: lines[heading.column].rank("dense") for heading in listing.headings()}
    searched = lines.select(KEY, *(pl.col(name).cast(pl.String) for name in listing.searched))
    return [
        {
            "key": key,
            "filters": [f"{facet}={name}" for (facet, name), held in passes.items() if held[n]],
            "ranks": {column: rank[n] for column, rank in ranks.items()},
            "texts": [text.lower() for text in texts if text],
        }
        for n, (key, *texts) in enumerate(searched.iter_rows())
    ]


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
