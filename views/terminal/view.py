"""What `tabthink view` says in the terminal."""

import sys
from typing import Any

from .console import print_json, say


def show_view(report: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(report)
    elif "url" in report:
        say(f"Showing {report['run']} at {report['url']}")
        say("Ctrl-C stops it.", style="dim")
    else:
        _show_export(report)
    # A script that reads the address from a pipe would otherwise wait for ever.
    sys.stdout.flush()


def _show_export(report: dict[str, Any]) -> None:
    say(f"Wrote {report['exported']}.")
    for name, size in report["lists"].items():
        capped = " (--rows raises the cap)" if size["exported"] < size["total"] else ""
        say(f"  {name.capitalize()}: {size['exported']:,} of {size['total']:,}{capped}")
    say(report["holds"])
