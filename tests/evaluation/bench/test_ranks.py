from itertools import product

import numpy as np
import pytest
from scipy.stats import rankdata

from tabthink.evaluation.bench.folder import Trial
from tabthink.evaluation.bench.ranks import fewest_data_sets, holm, rank_methods, signed_rank_test
from tabthink.evaluation.bench.report import task_reports


def test_tied_methods_share_their_places():
    ranking = rank_methods(["a", "b", "c"], np.array([[3, 1, 1], [2, 1, 3]]))
    assert list(ranking.average_ranks.items()) == [("b", 1.25), ("c", 2.25), ("a", 2.5)]


def test_holm_scales_each_p_value_by_the_tests_left_and_keeps_their_order():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(
    ("differences", "p_value"),
    [([1, 2, 3, 4, 5, 0], 2 / 32), ([1, 1, 1, 1, 1], 2 / 32), ([0, 0], 1), ([1, -1], 1), ([2], 1)],
)
def test_the_signed_rank_test(differences, p_value):
    assert signed_rank_test(np.array(differences, float)) == pytest.approx(p_value)


def test_a_bar_joins_only_the_methods_that_do_not_differ():
    wobble = np.resize([0.1, -0.1], 12)
    losses = np.column_stack([np.zeros(12), 1 + wobble, 1 - wobble, np.full(12, 2)])
    assert rank_methods(list("abcd"), losses).cliques == [["b", "c"]]


def test_with_one_data_set_too_few_not_even_a_clean_sweep_differs():
    def cliques(data_sets):
        return rank_methods(list("abcd"), np.outer(1 + np.arange(data_sets), range(4))).cliques

    assert cliques(fewest_data_sets(4) - 1) == [list("abcd")]
    assert cliques(fewest_data_sets(4)) == []


def trial(data_set, variant="base", **errors):
    return Trial(
        data_set=data_set,
        seed=0,
        variant=variant,
        task="regression",
        metric="rmse",
        rows=10,
        hard_share=0.25,
        metrics={method: {"rmse": error} for method, error in errors.items()},
        hard_scores=errors,
        pool_seconds=1,
    )


def test_errors_are_averaged_over_seeds_and_then_geometrically_over_data_sets():
    (report,) = task_reports(
        [
            trial("small", tabthink=1, knn=3, mlp=1, step_1_alone=0.1),
            trial("small", tabthink=3, knn=3, mlp=1, step_1_alone=0.1),
            trial("large", tabthink=200, knn=300, step_1_alone=0.1),
            trial("small", "k=5", tabthink=0.5),
            trial("large", "k=5", tabthink=200),
        ]
    )
    assert report.mean_scores == pytest.approx({"tabthink": 20, "knn": 30, "step_1_alone": 0.1})
    assert report.ranking.average_ranks == {"tabthink": 1, "knn": 2}
    assert report.unranked == ["mlp"]
    swept = report.sweeps[1]
    assert (swept.mean_score, swept.wins, swept.losses) == (pytest.approx(10), 1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_tied_sizes_get_the_p_value_of_trying_every_sign(seed):
    differences = np.random.default_rng(seed).choice([-2.0, -1, 1, 1, 2, 2, 3], 9)
    ranks = rankdata(np.abs(differences))
    sums = np.abs(np.array(list(product([-1, 1], repeat=9))) @ ranks)
    assert signed_rank_test(differences) == pytest.approx(
        np.mean(sums >= abs(np.sign(differences) @ ranks))
    )
