import torch
from numba.core.caching import CacheImpl

from tabthink.store.base.compiling import compiled
from tabthink.tools.pool.networks.network import _best_device


def test_a_loop_compiles_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled(lambda x: x + 1)(1) == 2


def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: all CUDA-capable devices are busy or unavailable")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert _best_device().type == "cpu"
