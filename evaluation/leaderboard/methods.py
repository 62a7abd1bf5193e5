"""The methods on a leaderboard: their names, and what kind each is."""

from collections.abc import Sequence
from typing import Literal

MethodKind = Literal["model", "baseline", "tabthink", "ablation", "rival", "naive"]

TABTHINK = "tabthink"
WITH_LLM = "tabthink_llm"
STEP_ONE = "step_1_alone"
BEST = "best_model"
AVERAGE = "average_voting"
WEIGHTED = "weighted_voting"
META_XGB = "metaxgb"
GREEDY = "greedy_selection"
CONSTANT = "constant"
AGAINST = "against"

_KINDS: dict[str, MethodKind] = {
    TABTHINK: "tabthink",
    WITH_LLM: "tabthink",
    STEP_ONE: "ablation",
    AGAINST: "rival",
    CONSTANT: "naive",
    **dict.fromkeys((BEST, AVERAGE, WEIGHTED, META_XGB, GREEDY), "baseline"),
}


def kind_of(method: str) -> MethodKind:
    return _KINDS.get(method, "model")


def pool_methods(names: Sequence[str]) -> list[str]:
    """The models' names on a leaderboard. A user's model may have been given one of ours."""
    methods = []
    for name in names:
        method = name
        while method in _KINDS or (method != name and method in names):
            method = f"pool:{method}"
        methods.append(method)
    return methods
