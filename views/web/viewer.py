"""From an address to its HTML, for the server and for an export."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from ...store.files.manifest import digest
from ...store.files.memo import Memo, signature
from ...store.runs.run_folder import RunFolder, open_run
from ...store.runs.status import read_status
from .listing import PAGE_ROWS, Listing, NoSuchPageError, Selection, number_in
from .rendering import render
from .site import Site


class Viewer:
    """Follows a run folder. It takes no lock, so it cannot get in a writer's way."""

    def __init__(self, path: Path, open_site: Callable[[RunFolder, Memo], Site[Any]]) -> None:
        self.path, self._open_site, self._memo = path, open_site, Memo()
        self.site()

    def state(self) -> dict[str, Any]:
        """A stamp that changes with the run, and the seconds since it last did."""
        files = signature(sorted([*self.path.glob("[!.]*"), *self.path.glob("[!.]*/[!.]*")]))
        changed = max((moment for *_, moment in files), default=0) / 1e9
        status = read_status(self.path)  # A killed command changes no file, nor a stalled one.
        stamp = digest([files, status and [status.state, status.seconds_left]])[:16]
        return {"stamp": stamp, "idle": max(time.time() - changed, 0)}

    def site(self) -> Site[Any]:
        def reopen() -> Site[Any]:
            folder = open_run(self.path)
            # Another run may take the folder's place, and nothing read so far holds for it.
            memo = self._memo.get("memo", folder.identity, Memo)
            return self._open_site(folder, memo)

        return self._memo.get("site", self.state()["stamp"], reopen)


@dataclass(frozen=True)
class Pages:
    """The main part of each page."""

    site: Site[Any]
    root: str = ""
    """What a link starts with: '#' in an export."""
    inline: frozenset[str] | None = None
    """The panels to fill in at once, the others being left out. None loads each one later."""

    def at(self, path: str, given: Mapping[str, str]) -> Markup:
        match path.strip("/").split("/"):
            case [""]:
                return self.overview()
            case ["panels", name]:
                return self.panel(name)
            case ["panels", name, key]:
                return self.panel(name, number_in(key))
            case [name] if listing := self.site.listings.get(name):
                return self.listing(listing, listing.parse(given))
            case [name, key] if listing := self.site.listings.get(name):
                return self.item(listing, number_in(key), listing.parse(given))
        raise NoSuchPageError(f"This run has no such page{self._so_far()}.")

    def overview(self) -> Markup:
        site = self.site
        common = {
            "usage": site.calls.usage(),
            "run": site.folder,
        }
        return self._render(site.template, common | site.overview())

    def panel(self, name: str, key: int | None = None) -> Markup:
        context = self.site.panel(name, key)
        return self._render(f"{name}.html", context)

    def listing(self, listing: Listing[Any], query: Selection) -> Markup:
        keys = listing.select(query)
        pages = max(-(-len(keys) // PAGE_ROWS), 1)
        query = query.on_page(min(query.page, pages))
        first = (query.page - 1) * PAGE_ROWS
        place = {"first": first, "found": len(keys), "pages": pages}
        return self.lines(listing, query, keys.slice(first, PAGE_ROWS), place)

    def lines(
        self, listing: Listing[Any], query: Selection, keys: pl.Series, place: dict[str, Any]
    ) -> Markup:
        context = {"listing": listing, "query": query, "lines": listing.lines(keys)}
        return self._render("list.html", context | place)

    def item(self, listing: Listing[Any], key: int, query: Selection) -> Markup:
        if listing.keys().index_of(key) is None:
            raise NoSuchPageError(f"This run has no {listing.noun} {key}{self._so_far()}.")
        keys = listing.select(query)
        if (position := keys.index_of(key)) is None:
            query, keys = Selection(), listing.keys()
            position = keys.index_of(key) or 0
        place = {
            "position": position,
            "found": len(keys),
            "previous": keys[position - 1] if position else None,
            "next": keys[position + 1] if position + 1 < len(keys) else None,
            "back": query.on_page(position // PAGE_ROWS + 1),
        }
        context = {"listing": listing, "key": key, "query": query.on_page(1), "place": place}
        return self._render(listing.template, context | listing.item(key))

    def _so_far(self) -> str:
        return "" if self.site.status().state == "finished" else " so far"

    def _render(self, template: str, context: dict[str, Any]) -> Markup:
        return render(
            template, {"root": self.root, "slot": self._slot, "site": self.site, **context}
        )

    def _slot(self, name: str, key: int | None = None) -> Markup:
        if self.inline is not None:
            return self.panel(name, key) if name in self.inline else Markup()
        address = f"/panels/{name}" + ("" if key is None else f"/{key}")
        return render("slot.html", {"name": name, "address": address})
