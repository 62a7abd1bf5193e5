"""The two ways in which tabthink refuses or stops, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option, key or model name is wrong. The command line exits with status 2."""


class StoppedError(RuntimeError):
    """A run stopped early, and the same call resumes it. The command line exits with status 3."""


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space; empty if nothing is close."""
    folded = {option.casefold(): option for option in options}
    close = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def check_choice(setting: str, value: object, options: Iterable[str]) -> None:
    """Refuse a value that is not one of the options."""
    options = list(options)
    if value not in options:
        raise InputError(f"{setting} must be one of {', '.join(options)}; got {value!r}.")
