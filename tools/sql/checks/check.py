"""The outcome of one check, as an answer keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from ..table import Place

CheckName = Literal[
    "repeated_rows",
    "dropped_rows",
    "spellings",
    "cut_tie",
    "not_in_nulls",
    "last_day",
    "partial_period",
    "contradiction",
    "unasked_value",
    "unused_value",
]


class Check(BaseModel):
    """One thing that the data proved about a query."""

    name: CheckName
    passed: bool
    text: str
    """What was found, in plain sentences. That of a failed check is also among the warnings."""
    counts: dict[str, int] = {}
    mended: bool = False
    """Whether it failed on an earlier query, which the LLM then changed. It counts as passed."""


@dataclass(frozen=True)
class Finding:
    """A check's outcome, before it is worded for the user or for the LLM."""

    name: CheckName
    passed: bool
    text: str
    counts: dict[str, int]
    advice: str = ""
    """How to mend the query. Without any, the LLM is not asked to."""
    shown: str = ""
    """A further sentence with values of the result, which are for the user alone."""
    alone: Place | None = None
    """The one column on which the finding rests, if it does not rest on the query's rows."""

    @property
    def told(self) -> str:
        """For the LLM: counts and spellings, but no row and no total."""
        return f"{self.text} {self.advice}"

    def check(self) -> Check:
        text = f"{self.text} {self.shown}".strip()
        return Check(name=self.name, passed=self.passed, text=text, counts=self.counts)


@dataclass(frozen=True)
class Verdict:
    """All that the checks found about one query."""

    findings: list[Finding]
    shortfall: list[str]
    """A warning, if some could not be run."""
    reads_withheld: bool

    @property
    def checks(self) -> list[Check]:
        return [finding.check() for finding in self.findings]

    def mended_since(self, earlier: Sequence[Finding]) -> list[Check]:
        """Of the faults that went back to the LLM, those whose kind fails no longer."""
        failing = {finding.name for finding in self.findings if not finding.passed}
        return [
            Check(name=f.name, passed=True, mended=True, text=f"In an earlier query: {f.text}")
            for f in earlier
            if f.name not in failing and not self.shortfall
        ]

    @property
    def warnings(self) -> list[str]:
        return [*(check.text for check in self.checks if not check.passed), *self.shortfall]

    @property
    def faults(self) -> list[Finding]:
        """Those that may go to the LLM: none that rests on what is withheld."""
        return [
            finding
            for finding in self.findings
            if finding.advice
            and not (self.reads_withheld if finding.alone is None else finding.alone.private)
        ]
