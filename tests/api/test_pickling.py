import io
import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from support.tables import customers
from tabthink import LLM, InputError, TabThinkRegressor

TABLE = customers(60)
X = TABLE[["usage", "noise"]]


class Recorder(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("tabthink"):
            self.ours.add(name)
        return super().find_class(module, name)


def test_a_pickle_names_no_class_of_ours_but_the_estimator():
    models = ["knn", ("ridge", Ridge()), ("as given", Ridge(), "raw")]
    model = TabThinkRegressor("fast", models=models, n_jobs=1).fit(X, TABLE["spend"])
    expected = model.predict(X)
    reader = Recorder(io.BytesIO(pickle.dumps(model.set_params(llm=LLM("a", price=(1, 2))))))
    reader.ours = set()
    copy = reader.load()
    assert reader.ours == {"TabThinkRegressor"}
    assert vars(copy).keys() == vars(model).keys()
    assert copy.llm == model.llm
    np.testing.assert_array_equal(copy.set_params(llm=None).predict(X), expected)


def test_a_pickle_of_a_later_format_is_refused():
    state = TabThinkRegressor().__getstate__()
    with pytest.raises(InputError, match="Upgrade tabthink"):
        TabThinkRegressor().__setstate__(state | {"format": state["format"] + 1})
