import pytest
from sklearn.linear_model import Ridge

from tabthink.store.base.errors import InputError
from tabthink.tools.pool.catalog import CATALOG, Between
from tabthink.tools.pool.presets import PAPER_MODELS, PRESETS
from tabthink.tools.pool.registry import resolve_models


def names(models, preset="default"):
    return [spec.name for spec in resolve_models(preset, models)]


def test_names_are_read_in_any_usual_spelling():
    assert names("XGBoost, FT-Transformer,modern_nca,") == [
        "xgboost",
        "ft_transformer",
        "modernnca",
    ]


def test_none_is_no_model_and_a_preset_is_its_models():
    assert names("none") == names([]) == []
    assert names(["paper", ("mine", Ridge())]) == [*PAPER_MODELS, "mine"]
    assert names(None, "paper") == list(PAPER_MODELS)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("xgbost", "There is no model 'xgbost'. Did you mean 'xgboost'"),
        ("zzz", "The models are lightgbm, "),
        ("knn,KNN", "names 'knn' twice"),
        ([Ridge()], r"a name or a \(name, estimator\) pair"),
        (Ridge(), "must be a list"),
        (3, "must be a list"),
        ([("mine", Ridge)], "'mine' must be a scikit-learn estimator"),
        ([("mine", "ridge")], "'mine' must be a scikit-learn estimator"),
    ],
)
def test_a_wrong_model_is_refused(models, message):
    with pytest.raises(InputError, match=message):
        resolve_models("default", models)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_sets_known_parameters_within_what_tuning_searches(preset):
    for spec in resolve_models(preset, list(CATALOG)):
        kind = CATALOG[spec.name]
        assert spec.params.keys() == kind.defaults.keys()
        for name, span in kind.space.items():
            value = spec.params[name]
            assert span.low <= value <= span.high if isinstance(span, Between) else value in span
