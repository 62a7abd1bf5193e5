"""From the names and estimators that a user asks for to the classes that train them."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from ...store.base.errors import InputError, describe, did_you_mean
from ...store.base.wording import option_name
from .catalog import CATALOG, ModelKind
from .presets import PRESETS

ModelChoice = str | tuple[str, Any] | tuple[str, Any, Literal["raw"]]

RECENT_LEVEL = "recent_level"

# None of these can be asked for by name.
UNLISTED = {
    "constant": ModelKind("model.Constant", "json"),
    RECENT_LEVEL: ModelKind("model.RecentLevel", "json", cost=0.01, work=0.01),
    "estimator": ModelKind("classical.user_estimator.UserEstimator", "", cost=2.0),
}
KINDS = CATALOG | UNLISTED
IN_OWN_UNITS = ("estimator", RECENT_LEVEL)
"""The kinds that take a numeric target as it is."""


@dataclass(frozen=True)
class ModelSpec:
    """A model to train, with the preset's parameters."""

    name: str
    kind: str
    params: dict[str, Any]


def model_class(kind: str, *, stored: bool = False) -> Any:
    """The class that trains a kind of model, or the one that opens it once it is `stored`."""
    module, _, name = KINDS[kind].location.rpartition(".")
    module = "networks.frozen" if stored and KINDS[kind].frozen else module
    try:
        return getattr(import_module(f".{module}", __package__), name)
    except (ImportError, OSError, ValueError) as error:  # XGBoost's error is a ValueError.
        raise InputError(
            f"The library behind the model {kind} does not load ({describe(error)}). Install it "
            "again; on macOS, XGBoost and LightGBM also need `brew install libomp`."
        ) from error


def resolve_models(
    preset: str, models: "str | Iterable[ModelChoice | ModelSpec] | None" = None
) -> tuple[ModelSpec, ...]:
    """The preset's models, or those asked for: names, or (name, scikit-learn estimator) pairs.

    With (name, estimator, "raw"), the estimator reads the table as it was given.
    A string holds names between commas. "none" is no model, and a preset's name is its models.
    """
    if models is None:
        models = PRESETS[preset].models
    elif isinstance(models, str):
        models = [name for name in models.split(",") if name.strip()]
    elif not isinstance(models, Iterable) or hasattr(models, "fit"):
        raise InputError(
            f"{option_name('models')} must be a list of names or (name, estimator) pairs: "
            f"{models!r}."
        )
    specs = [spec for choice in models for spec in _resolve(choice, preset)]
    names = [spec.name for spec in specs]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{option_name('models')} names {name!r} twice. Give each model once.")
    return tuple(specs)


def _resolve(choice: object, preset: str) -> list[ModelSpec]:
    if isinstance(choice, ModelSpec):
        return [choice]
    if isinstance(choice, str):
        return [
            ModelSpec(
                name, name, {**CATALOG[name].defaults, **PRESETS[preset].params.get(name, {})}
            )
            for name in _built_in(choice)
        ]
    match choice:
        case (str(name), estimator, *form) if name.strip() and form in ([], ["raw"]):
            needed = ("fit", "predict", "get_params")
            if isinstance(estimator, type) or not all(hasattr(estimator, need) for need in needed):
                raise InputError(
                    f"The model {name!r} must be a scikit-learn estimator, an object with fit, "
                    f"predict and get_params; got {estimator!r}."
                )
            return [ModelSpec(name, "estimator", {"estimator": estimator, "raw": bool(form)})]
    raise InputError(f"Each of models must be a name or a (name, estimator) pair; got {choice!r}.")


def _built_in(written: str) -> tuple[str, ...]:
    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    known: dict[str, tuple[str, ...]] = {"none": ()}
    known |= {letters(name): (name,) for name in CATALOG}
    known |= {name: preset.models for name, preset in PRESETS.items()}
    if letters(written) not in known:
        hint = did_you_mean(written.strip(), CATALOG) or f" The models are {', '.join(CATALOG)}."
        raise InputError(f"There is no model {written!r}.{hint}")
    return known[letters(written)]
