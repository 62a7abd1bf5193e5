"""A real Ray cluster of two nodes on loopback."""

import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.tables import customers, fitted, tabthink
from tabthink.graph.predict import runner
from tabthink.graph.predict.cases import gather_cases
from tabthink.tools.workers.ray_cluster import head_environment


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in head_environment(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        pytest.importorskip("ray", reason="needs the extra [ray]")
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            yield cluster.address
        finally:
            cluster.shutdown()


def test_results_equal_the_local_ones_though_a_worker_is_killed(address, tmp_path, monkeypatch):
    customers(17_000, seed=2).to_csv("many.csv", index=False)
    tabthink("predict", fitted(tmp_path), "many.csv", "--out", "local.csv", "--run", "local")
    nodes, killed = tmp_path / "nodes", tmp_path / "killed"

    def gather_or_die(builder, queries, threads):
        import ray

        with nodes.open("a") as file:
            print(ray.get_runtime_context().get_node_id(), file=file)
        if len(nodes.read_text().split()) >= 3 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        return gather_cases(builder, queries, threads)

    monkeypatch.setattr(runner, "gather_cases", gather_or_die)
    model = fitted(tmp_path, "churn", "--ray", address)
    tabthink("predict", model, "many.csv", "--out", "ray.csv", "--run", "ray", "--ray", address)

    assert killed.exists()
    assert len(set(nodes.read_text().split())) == 2
    assert Path("ray.csv").read_text() == Path("local.csv").read_text()


@pytest.mark.skipif(not find_spec("ray"), reason="needs the extra [ray]")
def test_a_local_cluster_leaves_the_callers_environment_alone(tmp_path):
    script = """
import os
from tabthink.tools.workers.local import start_workers

home = os.environ["HOME"]
with start_workers(1, "local") as workers:
    import ray

    assert os.environ["HOME"] == home != workers.submit(os.getenv, "HOME").result()
    assert ray.get_runtime_context().gcs_address.startswith("127.0.0.1:")
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"HOME": str(tmp_path)}
    )


def test_a_wrong_address_is_refused_at_once(address):
    customers().to_csv("train.csv", index=False)
    fit = ("fit", "train.csv", "--target", "churn", "--out", "model", "--ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        unused = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"No Ray cluster answers at {unused}" in tabthink(*fit, unused, status=2).err
    assert "takes HOST:PORT, auto or local" in tabthink(*fit, "cluster", status=2).err
