import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# Or it would draw literals from whichever of our modules earlier tests have loaded, seed or none.
providers._get_local_constants = lambda: providers._local_constants
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ["COLUMNS"] = "120"


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, and only a live one sees the user's endpoint and key."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TABTHINK_CACHE", str(tmp_path_factory.mktemp("cache")))
    if not request.node.get_closest_marker("live"):
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
