"""The two ways in which tabthink refuses or stops, and the wording they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# In an address, even one that was taken for a path and so has a single slash.
_PASSWORD = re.compile(
    r"(?i)(\b[a-z][\w+]+:[/\\]+[^\s:/]*:)\S+(?=@)|(password=)(?:'[^']*'|[^\s&]+)"
)


class InputError(ValueError):
    """A file, option, key or model name is wrong. The command line exits with status 2.

    `file`, `line` (from 1) and `column` say where, each if it is known. For a file that cannot
    be read, `cause` is what the message says after the file's name.

    Example:
        try:
            load("model").predict("new.csv")
        except InputError as error:
            print(error, error.file, error.line, error.column)
    """

    def __init__(
        self,
        *args: object,
        file: str | None = None,
        line: int | None = None,
        column: str | None = None,
        cause: str | None = None,
    ) -> None:
        super().__init__(*(without_password(a) if isinstance(a, str) else a for a in args))
        self.file = file and without_password(file)
        self.line, self.column, self.cause = line, column, cause


class StoppedError(RuntimeError):
    """A run stopped early, and the same call resumes it. The command line exits with status 3.

    Example:
        try:
            tabulate("notes/", llm=LLM("gpt-4o-mini", max_calls=100))
        except StoppedError as error:
            print(error)  # The same call with a higher `max_calls` goes on from here.
    """


def without_password(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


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


def describe(error: BaseException) -> str:
    """An error in one line."""
    lines = str(error).strip().splitlines()
    return type(error).__name__ + (f": {lines[0][:200].rstrip('.')}" if lines else "")
