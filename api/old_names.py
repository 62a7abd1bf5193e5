"""Where the classes that earlier releases pickled live now.

A pickle names each class by its module. When a pickled class moves or is renamed, add it here.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MODULES = {
    "tabthink.agents.gate": "tabthink.agents.reasoners.gate",
    "tabthink.agents.statistical": "tabthink.agents.reasoners.statistical",
    "tabthink.graph.model": "tabthink.graph.fit.model",
    "tabthink.store.arrays": "tabthink.store.base.arrays",
    "tabthink.store.tables.column": "tabthink.store.schema.column",
    "tabthink.store.tables.schema": "tabthink.store.schema.schema",
    "tabthink.store.tables.target": "tabthink.store.schema.target",
    "tabthink.tools.pool.estimator": "tabthink.tools.pool.classical.user_estimator",
    "tabthink.tools.pool.member": "tabthink.tools.pool.fold_model",
}
_CLASSES = {
    "Column": "FeatureColumn",
    "Estimator": "UserEstimator",
    "Member": "FoldModel",
    "Model": "FittedModel",
}


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        now = vars(import_module(_MODULES[module.__name__]))
        vars(module).update({name: now[name] for name in now if not name.startswith("__")})
        vars(module).update({old: now[new] for old, new in _CLASSES.items() if new in now})


def accept_old_names() -> None:
    sys.meta_path.append(_OldModules())
