"""tabthink makes language models useful on tables, and checks their work."""

from importlib import import_module
from typing import TYPE_CHECKING

from .api.old_names import accept_old_names

__version__ = "0.2.0"

accept_old_names()

# Imported on first use, so that `tabthink --help` loads no numerical library.
_HOMES = {
    "DriftWarning": ".store.base.events",
    "InputError": ".store.base.errors",
    "LLM": ".agents.llm.settings",
    "StoppedError": ".store.base.errors",
    "TabThinkClassifier": ".api.estimators",
    "TabThinkRegressor": ".api.estimators",
    "aask": ".api.ask",
    "areport": ".api.report",
    "arun_suite": ".api.suites",
    "ask": ".api.ask",
    "atabulate": ".api.tabulate",
    "audit": ".api.audit",
    "describe": ".api.describe",
    "import_suite": ".api.suites",
    "load": ".api.estimators",
    "make_suite": ".api.suites",
    "open_run": ".api.run",
    "report": ".api.report",
    "run_suite": ".api.suites",
    "score_suite": ".api.suites",
    "suite_attention": ".api.suites",
    "tabulate": ".api.tabulate",
}

__all__ = [
    "LLM",
    "DriftWarning",
    "InputError",
    "StoppedError",
    "TabThinkClassifier",
    "TabThinkRegressor",
    "aask",
    "areport",
    "arun_suite",
    "ask",
    "atabulate",
    "audit",
    "describe",
    "import_suite",
    "load",
    "make_suite",
    "open_run",
    "report",
    "run_suite",
    "score_suite",
    "suite_attention",
    "tabulate",
]

if TYPE_CHECKING:
    from .agents.llm.settings import LLM
    from .api.ask import aask, ask
    from .api.audit import audit
    from .api.describe import describe
    from .api.estimators import TabThinkClassifier, TabThinkRegressor, load
    from .api.report import areport, report
    from .api.run import open_run
    from .api.suites import (
        arun_suite,
        import_suite,
        make_suite,
        run_suite,
        score_suite,
        suite_attention,
    )
    from .api.tabulate import atabulate, tabulate
    from .store.base.errors import InputError, StoppedError
    from .store.base.events import DriftWarning
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tabthink' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
