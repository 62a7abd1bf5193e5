"""The sharing of a time limit, on a clock that only the tasks move."""

from types import SimpleNamespace

import pytest

from tabthink.tools.workers import schedule
from tabthink.tools.workers.local import InProcess
from tabthink.tools.workers.schedule import OUT_OF_TIME, Schedule, ScheduledTask


@pytest.fixture
def run(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(schedule, "time", clock)

    def work(least, most, allowed):
        taken = max(least, min(most, allowed))
        clock.now += taken
        return taken

    def run(models, deadline, least_share=0.0):
        """Each model is (name, cost, least seconds, most seconds), and has two folds."""
        tasks = [
            ScheduledTask(name, work, (least, most), cost, needs_torch=name == "network")
            for name, cost, least, most in models
            for _ in range(2)
        ]
        schedule = Schedule(InProcess())
        ended = schedule.run(tasks, deadline, least_share=least_share)
        return [taken for _, taken in ended], schedule.failures

    return run


def test_time_is_shared_by_cost(run):
    assert run([("a", 1, 0, 99), ("b", 3, 0, 99)], 16) == ([2, 2, 6, 6], {})


def test_time_that_a_model_leaves_goes_to_the_next(run):
    assert run([("a", 1, 0, 1), ("b", 1, 0, 99)], 16) == ([1, 1, 7, 7], {})


def test_an_early_model_may_take_the_least_share(run):
    assert run([("a", 1, 0, 99), ("b", 99, 0, 99)], 16, 0.5) == ([4, 4, 4, 4], {})


def test_a_model_that_cannot_be_hurried_is_dropped_once_it_is_late(run):
    taken, failures = run([("a", 1, 0, 1), ("slow", 1, 10, 10), ("c", 1, 0, 1)], 10, 0.3)
    assert taken == [1, 1, 10, None, None, None]
    assert failures == {"slow": OUT_OF_TIME, "c": OUT_OF_TIME}


def test_no_network_begins_without_time_to_import_its_library(run):
    _, failures = run([("a", 1, 4, 4), ("network", 1, 0, 1), ("c", 1, 0, 1)], 10)
    assert failures == {"network": OUT_OF_TIME}
