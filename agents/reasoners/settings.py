"""How an LLM is put to work on a prediction."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from ...store.base.settings import Option, Settings

Mode = Literal["steps", "single", "plain"]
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

    def as_json(self) -> Mapping[str, Any]:
        return asdict(self)
