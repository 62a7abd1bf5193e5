"""Where the classes in a pickled estimator of format 1 live now.

Such a pickle names each class by its module. If a module that the fixtures' pickles name moves,
add it here.
"""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType

_MODULES = {
    "tabthink.agents.gate": {"Gate": "agents.reasoners.gate:Gate"},
    "tabthink.agents.statistical": {"Strengths": "agents.reasoners.statistical:Strengths"},
    "tabthink.graph.model": {
        "Card": "graph.fit.model:Card",
        "MemberCard": "graph.fit.model:MemberCard",
        "Model": "graph.fit.model:FittedModel",
        "TrainingRows": "graph.fit.model:TrainingRows",
    },
    "tabthink.store.arrays": {"Features": "store.base.arrays:Features"},
    "tabthink.store.tables.column": {
        "Column": "store.schema.column:FeatureColumn",
        "Notation": "store.schema.column:Notation",
    },
    "tabthink.store.tables.schema": {"Schema": "store.schema.schema:Schema"},
    "tabthink.store.tables.target": {"Target": "store.schema.target:Target"},
    "tabthink.tools.pool.estimator": {
        "Estimator": "tools.pool.classical.user_estimator:UserEstimator"
    },
    "tabthink.tools.pool.member": {"Member": "tools.pool.fold_model:FoldModel"},
}


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        for name, home in _MODULES[module.__name__].items():
            setattr(module, name, resolve_name(f"tabthink.{home}"))


def accept_old_names() -> None:
    sys.meta_path.append(_OldModules())
