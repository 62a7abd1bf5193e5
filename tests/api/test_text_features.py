"""Text, compound names, `--type` and copied rows, from the file to the prediction."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from support.reading import Heard
from tabthink import InputError, TabThinkClassifier, TabThinkRegressor, load
from tabthink.api.fit import FitInput, fit
from tabthink.graph.fit.settings import FitSettings, Roles
from tabthink.graph.predict.batches import BatchReader
from tabthink.graph.predict.output import explain
from tabthink.store.schema import vocabulary
from tabthink.store.schema.schema import decode, encode, infer_schema
from tabthink.store.tables.source import open_table

FILLER = "the a soup table waiter was we had our at night with bread and wine".split()  # noqa: SIM905
MOODS = {"bad": ["awful", "rude"], "good": ["delicious", "friendly"]}


def reviews(count, seed):
    rng = np.random.default_rng(seed)
    moods = rng.choice(list(MOODS), count)
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLER, 9), rng.choice(MOODS[m])])) for m in moods
    ]
    return pl.DataFrame(
        {"no": range(count), "review": texts, "size": rng.normal(size=count)}
    ), moods


@pytest.fixture(scope="module")
def model():
    return TabThinkClassifier("fast", models="text,lightgbm", id="no", n_jobs=1).fit(
        *reviews(150, 0)
    )


def schema_of(cells, **settings):
    raw = open_table({"x": cells, "n": range(len(cells))}).read()
    return raw, infer_schema(raw, use=["n"], listener=Heard(), **settings)


def test_words_predict_and_a_row_is_the_same_alone_saved_or_pickled(model):
    X, y = reviews(40, 1)
    together = model.predict_proba(X)
    assert (model.predict(X) == y).all()
    assert list(model.feature_names_in_) == ["review", "size"]
    assert_allclose(model.predict_proba(X[7]), together[7:8], atol=1e-6)
    model.save("model")
    assert_array_equal(load("model").predict_proba(X), together)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), together)
    assert load("model").feature_importances_[0] > 0.9


def test_neighbours_are_similar_texts_and_reasons_name_words(model):
    X, y = reviews(20, 2)
    reader = BatchReader(model.model_, X, Heard())
    rows = next(reader.batches())
    nearest = model.model_.search.find(rows.queries.features, 3, None, 1).rows
    assert (model.classes_[model.model_.training.y[nearest]] == y[:, None]).mean() > 0.9
    [(reasons, _)] = explain(model.model_, rows, (y == "good").astype(int), 1)
    for reason, mood in zip(reasons, y, strict=True):
        assert reason.removeprefix("review has ").split(", ")[0] in MOODS[mood]


def test_new_text_of_the_same_kind_is_no_drift(model):
    reader = BatchReader(model.model_, reviews(600, 4)[0], Heard())
    list(reader.batches())
    assert reader.drifted() == {}


def test_a_missing_text_column_is_a_warning_unless_nothing_is_left(model):
    X, _ = reviews(5, 3)
    with pytest.warns(UserWarning, match="lacks the column 'review'"):
        assert len(model.predict(X.drop("review"))) == 5
    with pytest.raises(InputError, match="lacks 2 columns"):
        model.predict(X.select("no"))


def test_a_table_of_text_alone_brings_the_text_model_into_the_pool(monkeypatch):
    from tabthink.tools.pool.presets import PRESETS, Preset

    monkeypatch.setitem(PRESETS, "fast", Preset(("linear",), folds=3))
    X, y = reviews(120, 0)
    fitted = TabThinkRegressor("fast").fit(X.select("review"), 10.0 * (y == "good"))
    assert fitted.model_.card.names == ["linear", "text"]
    assert_allclose(fitted.predict(X.head(9)), 10 * (y[:9] == "good"), atol=2)


def test_your_own_estimator_can_read_the_raw_frame():
    words = make_pipeline(make_column_transformer((CountVectorizer(), "review")), MultinomialNB())
    fitted = TabThinkClassifier("fast", models=[("bayes", words, "raw")]).fit(*reviews(120, 0))
    X, y = reviews(30, 1)
    assert (fitted.predict(X) == y).mean() > 0.9


def test_a_compound_name_gives_its_parts_to_a_name_never_seen():
    raw, schema = schema_of([f"{make} Model{n % 7} {n}00 VX" for n in range(40) for make in "AB"])
    parts = [column.part for column in schema.columns[0].derived]
    assert parts == ["first word", "first two words", "first number", "last number"]
    new = encode(open_table({"x": ["B Roadster 1,250 GT"], "n": [0]}).read(), schema)
    assert new.categorical[0, 0] == encode(raw, schema).categorical[1, 0]
    assert new.numeric[0, -3] == 1250
    assert decode(new, schema).row(0) == ("B Roadster 1,250 GT", 0)


def test_text_without_spaces_is_text_and_identifiers_are_not():
    rng = np.random.default_rng(0)
    chinese = ["".join(rng.choice(list("好吃服务很差不太贵"), 8)) for _ in range(40)]
    assert schema_of(chinese)[1].columns[0].kind == "text"
    for pattern in "ab-{}-cd", "user{}@example.org", "Order {}":
        assert list(schema_of([pattern.format(n) for n in range(40)])[1].left_out) == ["x"]


def test_a_type_settles_a_column():
    cells = ["001", "002", "x", "x", "003", "y"]
    for kind in "number", "category", "text":
        assert schema_of(cells, types={"X": kind})[1].columns[0].kind == kind
    raw, schema = schema_of([20240131, 20231201], types={"x": "date"})
    assert str(decode(encode(raw, schema), schema)["x"][0]) == "2024-01-31"
    with pytest.raises(InputError, match="'001' is not a date, and nor is any other cell"):
        schema_of(cells, types={"x": "date"})
    with pytest.raises(InputError, match=r"number, category, text or date.*'x=word'"):
        Roles(type=["x=word"])


def test_a_sentence_encoder_adds_its_vector_to_the_terms(monkeypatch):
    texts = reviews(30, 0)[0]["review"]
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install '\.\[embed\]'"):
        schema_of(texts, encoder="lengths")
    lengths = SimpleNamespace(encode=lambda text, **_: [len(text), 1])
    monkeypatch.setattr(vocabulary, "load_encoder", lambda _: lengths)
    raw, schema = schema_of([*texts, None], encoder="lengths")
    assert encode(raw, schema).terms[:, [-2]].toarray()[:, 0].tolist() == [*map(len, texts), 0]
    with pytest.raises(InputError, match="has no column of it"):
        schema_of([1, 2, 3], encoder="lengths")


def test_copies_share_a_fold_and_rows_that_repeat_by_chance_do_not(tmp_path):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(60, 5))).with_columns(y=rng.integers(2, size=60))
    reports = []
    for frame in noise, noise.select(pl.all() > 0.5):
        pl.concat([frame] * 4).write_csv(tmp_path / "t.csv")
        settings = FitSettings("fast", "knn", jobs=1)
        reports.append(fit(FitInput(tmp_path / "t.csv", "y"), tmp_path / "m", settings, Heard()))
    assert [report["copies"] for report in reports] == [180, 0]
    assert reports[0]["validation_score"] < 0.7
