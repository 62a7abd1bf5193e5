import numpy as np
import pytest

from support.reading import Heard, column
from tabthink.store.base.errors import InputError
from tabthink.store.schema.target import Target, encode_labels, read_target
from tabthink.store.tables.source import open_table


def target_of(*cells, task=None, heard=None):
    return read_target(column(*cells), "X", task, listener=Heard() if heard is None else heard)


def exact(labels, task="classification"):
    return read_target(open_table({"y": labels}).read(), "y", task, guess=False, listener=Heard())


@pytest.mark.parametrize(
    "classes",
    [
        *(("-1", "1"), ("no", "yes"), ("FALSE", "TRUE"), ("1.0", "2.0"), ("2", "10"), ("+", "-")),
        *(("01", "02"), ("EU", "NA"), ("Mild", "None"), ("AA", "Aa", "aa"), ("-1", "+1")),
    ],
)
def test_labels_come_back_as_written_in_sorted_order(classes):
    cells = classes[::-1] * 5
    target, y, keep = target_of(*cells)
    assert (target.task, target.classes, keep.all()) == ("classification", classes, True)
    assert tuple(target.labels(y)) == cells


@pytest.mark.parametrize("labels", [[10, 2], [True, False], [2.0, -0.5], ["b", "a"], ["2", "10"]])
def test_typed_labels_keep_their_type_through_json(labels):
    target, y, _ = exact(labels)
    back = Target.model_validate_json(target.model_dump_json()).labels(y).to_list()
    assert [(type(label), label) for label in back] == [(type(label), label) for label in labels]
    assert y.tolist() == np.unique(labels, return_inverse=True)[1].tolist()


def test_spellings_of_a_label_are_one_class_in_a_file_only():
    heard, cells = Heard(), ["Yes", "yes", "yes ", "no", "1", "1.0"]
    target, y, _ = target_of(*cells, heard=heard)
    assert (target.classes, y.tolist()) == (("1", "no", "yes"), [2, 2, 2, 1, 0, 0])
    assert "'yes' and 'Yes' are one class" in heard.notes
    assert len(exact([*cells, "NA", ""])[0].classes) == 8


@pytest.mark.parametrize(
    "cells",
    [["a", "", "b", "?", "a"], ["0", "NA", "1", "inf", "0"], ["1.5", "", "2.5", "-inf", "3.5"]],
)
def test_rows_without_a_label_are_left_out_and_named(cells):
    heard = Heard()
    _, y, keep = target_of(*cells, heard=heard)
    assert (keep.tolist(), len(y)) == ([True, False, True, False, True], 3)
    assert "left out 2 rows whose 'x' is missing or infinite (lines 3, 5)" in heard.warnings


@pytest.mark.parametrize(
    ("labels", "task"),
    [(["a", None, "b"], None), ([0, np.nan, 1], None), ([0.5, np.inf, 1], "regression")],
)
def test_the_estimators_raise_on_a_missing_label(labels, task):
    with pytest.raises(ValueError, match=r"contains NaN.*row 1"):
        exact(labels, task)


def test_rare_classes_are_kept_with_a_warning():
    heard = Heard()
    target, _, _ = target_of(*"a" * 40, *"b" * 40, *"c" * 15, "d", "d", "e", heard=heard)
    assert len(target.classes) == 5
    assert "'d' has 2 rows (lines 97, 98), 'e' has 1 row (line 99)" in heard.warnings


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([3, 4, 5] * 5, "classification"),
        (list(range(30)) * 2, "regression"),
        ([0.5, 1.5, 2.5] * 5, "regression"),
        (["$1,200.50", "$900", "$40"], "regression"),
    ],
)
def test_the_task_follows_the_labels(cells, task):
    assert target_of(*cells)[0].task == task


@pytest.mark.parametrize(
    ("cells", "task", "message"),
    [
        (["a", "a"], None, "only one class"),
        (["", "?"], None, "no row has a label"),
        ([*range(20), "many"], None, "line 22, column 'x': 'many' is not a number"),
        ([f"name {n}" for n in range(50)], None, "50 classes in 50 rows"),
        ([1, 2, 1e300], "regression", r"line 4.*beyond the limit"),
        ([2, 2], "regression", "the same in every row"),
    ],
)
def test_a_column_that_cannot_be_a_label_says_why(cells, task, message):
    with pytest.raises(InputError, match=message):
        target_of(*cells, task=task)


def test_new_labels_are_matched_to_the_stored_classes():
    target, heard = target_of("no", "yes")[0], Heard()
    y, known = encode_labels(column("YES", "maybe", "", "no"), target, listener=heard)
    assert (y.tolist(), known.tolist()) == ([1, 0], [True, False, False, True])
    assert "not fitted on ('maybe'). Left out 1 row: line 3" in heard.warnings
    with pytest.raises(InputError, match="none of its classes"):
        encode_labels(column("0", "1"), target)


def test_new_quantities_are_read_in_the_stored_notation():
    target = target_of("1.000,5", "2,5", "3")[0]
    assert encode_labels(column("2.000"), target)[0].tolist() == [2000]


def test_a_class_is_found_by_any_spelling():
    assert target_of("0.0", "1.0")[0].index("1") == 1
    with pytest.raises(InputError, match=r"no class 'yess'\. Did you mean 'yes'"):
        target_of("no", "yes")[0].index("yess")
