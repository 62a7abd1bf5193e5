"""How an LLM is put to work on a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from ...store.base.errors import InputError
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name

Mode = Literal["steps", "single", "plain"]
ALWAYS = Path("always")
_PANEL = "Reasoning"


@dataclass(frozen=True)
class Reasoning(Settings):
    mode: Annotated[
        Mode,
        Option("A call for each step, one prompt with the steps, or one without.", None, _PANEL),
    ] = "steps"
    agreement: Annotated[
        float,
        Option(
            "A row is hard when a smaller share of the models agree; for regression, when their "
            "spread passes this quantile.",
            "SHARE",
            _PANEL,
            ge=0,
            le=1,
        ),
    ] = 0.75
    model_names: Annotated[bool, Option("Tell the LLM the models' names.", None, _PANEL)] = False
    share: Annotated[
        Sequence[str],
        Option(
            "Show the LLM this column of a hard row and its neighbours; repeatable, or all.",
            "COL",
            _PANEL,
        ),
    ] = ()
    about: Annotated[
        str | None,
        Option("What to tell the LLM of the task, with shared columns.", "TEXT", _PANEL),
    ] = None
    hard_share: Annotated[
        float | None,
        Option("Call hard this share of the rows: the least sure.", "P", _PANEL, ge=0, le=1),
    ] = None
    trust: Annotated[
        Path | None,
        Option(
            "Weigh the LLM's vote by this audit, or with 'always' let its answer stand. By "
            "default, a prediction first audits it.",
            "AUDIT_RUN|always",
            _PANEL,
        ),
    ] = None
    threshold: str | None = None
    """The output's, since `hard_share` takes the rows nearest to it, and `quick` avoids them."""

    def __post_init__(self) -> None:
        if self.share is None or isinstance(self.share, str):
            object.__setattr__(self, "share", () if self.share is None else (self.share,))
        super().__post_init__()
        if self.about and not self.share:
            raise InputError(f"{option_name('about')} is sent only with {option_name('share')}.")
        if self.hard_share is not None and self.agreement != Reasoning.agreement:
            raise InputError(
                f"{option_name('hard_share')} and {option_name('agreement')} each say which rows "
                "are hard. Give one of them."
            )

    def which_rows(self) -> dict[str, Any]:
        """The part of an identity that says which rows are hard."""
        near = None if self.hard_share is None else self.threshold
        return {"agreement": self.agreement, "hard_share": self.hard_share, "threshold": near}

    def what_is_sent(self) -> dict[str, Any]:
        """The part that says what the LLM is told of them."""
        told = {"mode": self.mode, "model_names": self.model_names}
        return told | {"share": list(self.share), "about": self.about}
