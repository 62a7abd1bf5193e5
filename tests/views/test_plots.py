from tabthink.evaluation.bench.ranks import Ranking
from tabthink.views.plots import draw_diagram, save_diagram

RANKING = Ranking({"tabthink": 1.2, "$\\odd$": 2.0, "knn": 2.8}, {}, [["tabthink", "$\\odd$"]])


def test_each_method_hangs_from_its_rank_and_a_bar_spans_each_clique():
    (axes,) = draw_diagram(RANKING, "A title").axes
    *hangers, bar = (line.get_xdata() for line in axes.lines)
    assert [hanger[0] for hanger in hangers] == [1.2, 2.0, 2.8]
    assert 1.1 < bar[0] < 1.2 and 2.0 < bar[1] < 2.1  # noqa: PT018
    labels = [text.get_text().split() for text in axes.texts]
    assert labels == [["tabthink", "1.20"], ["$\\odd$", "2.00"], ["2.80", "knn"]]


def test_the_same_ranking_gives_the_same_file(tmp_path):
    paths = [tmp_path / "one.svg", tmp_path / "two.svg"]
    save_diagram(RANKING, "A title", paths)
    assert paths[0].read_bytes() == paths[1].read_bytes()
