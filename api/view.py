"""`tabthink view`: a run in the browser, or as one HTML file."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..store.base.errors import InputError
from ..store.files.atomic import check_output, writing_file
from ..views.terminal.console import reporting
from ..views.web.export import DEFAULT_ROWS, export_html
from ..views.web.server import serving
from ..views.web.viewer import Viewer
from .kinds import open_site


@dataclass(frozen=True)
class ViewSettings:
    port: int | None = None
    export: Path | None = None
    rows: int | None = None
    """The most items of each list that an export holds."""
    with_features: bool = False

    def __post_init__(self) -> None:
        if self.port is not None and not 0 <= self.port <= 65535:
            raise InputError(f"--port must be from 0 (any free one) to 65535; got {self.port}.")
        if self.rows is not None and self.rows < 1:
            raise InputError(f"--rows must be at least 1; got {self.rows}.")
        if self.export is None and self.rows is not None:
            raise InputError("--rows needs --export FILE.html. The served page has every row.")
        if self.export is not None and self.port is not None:
            raise InputError("Give only one of --port and --export.")
        if self.export is not None and self.export.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--export writes a web page, so {self.export} must end in .html.")


def view(run: Path, settings: ViewSettings, report: Callable[[dict[str, Any]], None]) -> None:
    """Export the run and report what was written; or report the address and serve until ended."""
    viewer = Viewer(run, open_site)
    if settings.export is None:
        asyncio.run(_serve(viewer, settings.port, report))
    else:
        report(_export(viewer, settings.export, settings))


async def _serve(
    viewer: Viewer, port: int | None, report: Callable[[dict[str, Any]], None]
) -> None:
    async with serving(viewer, port) as address:
        report({"run": str(viewer.path), "url": address})
        await asyncio.Event().wait()


def _export(viewer: Viewer, out: Path, settings: ViewSettings) -> dict[str, Any]:
    site, run = viewer.site(), viewer.path.resolve()
    if run in out.resolve().parents:
        raise InputError(f"{out} is inside the run folder. Write it beside that folder instead.")
    check_output(out, [site.folder.details.get("data")])
    cap = settings.rows or DEFAULT_ROWS
    with reporting() as listener:
        html, lists = export_html(site, run.name, cap, settings.with_features, listener)
    with writing_file(out) as temporary:
        temporary.write_bytes(html.encode())
    note = site.holds(settings.with_features)
    return {"exported": str(out), "cap": cap, "lists": lists, "holds": note}
