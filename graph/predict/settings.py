"""What `predict` is asked to write, and how `serve` listens."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from ...store.base.errors import InputError
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name

_LOOPBACK = re.compile(r"localhost|127(\.[0-9]{1,3}){3}|::1")

Threshold = Annotated[
    str | None,
    Option("Predict CLASS wherever its probability reaches P; by default, as fitted.", "CLASS=P"),
]


@dataclass(frozen=True)
class OutputSettings(Settings):
    keep: Annotated[Sequence[str], Option("Copy a column to the output; repeatable.", "COL")] = ()
    select: Annotated[
        str | None, Option("Write exactly these columns; NAME=COLUMN renames.", "A,B=prediction")
    ] = None
    threshold: Threshold = None
    reasons: Annotated[
        int, Option("Write the N columns that moved each score most.", "N", ge=0)
    ] = 0
    interval: Annotated[
        float | None,
        Option("Write low and high, or the plausible classes, at this level.", "0.9", gt=0, lt=1),
    ] = None


@dataclass(frozen=True)
class ServeSettings(Settings):
    port: Annotated[int, Option("0 takes any free one.", "N", ge=0, le=65535)] = 8000
    host: Annotated[
        str, Option("The address to listen on. Any but loopback needs a token.", "HOST")
    ] = "127.0.0.1"
    token: Annotated[
        str | None,
        Option("What callers must send as a bearer token; by default, TABTHINK_TOKEN.", "TEXT"),
    ] = field(default=None, repr=False)
    max_records: Annotated[int, Option("The most records in a request.", "N", ge=1)] = 10_000
    max_bytes: Annotated[int, Option("The most bytes in a request.", "N", ge=1)] = 10_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.secret is None and not _LOOPBACK.fullmatch(self.host):
            raise InputError(
                f"{option_name('host', self.host)} lets other machines in, so it needs a token. "
                f"Set TABTHINK_TOKEN, or give {option_name('token')}."
            )
        if self.secret is not None and not re.fullmatch("[!-~]+", self.secret):
            raise InputError("A token must be ASCII letters, digits or marks, with no space.")

    @property
    def secret(self) -> str | None:
        return (os.environ.get("TABTHINK_TOKEN") or None) if self.token is None else self.token
