"""Adds trellis's plugin to pytest, if this interpreter comes to load pytest. It has to load in Python 3.6 and later.

Naming the plugin in PYTEST_PLUGINS or PYTEST_ADDOPTS would make pytest fail wherever a command replaces PYTHONPATH.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(os.path.abspath(__file__))
PLUGIN = "trellis_pytest"


def load(spec: "ModuleSpec | None") -> bool:
    if spec is None or spec.loader is None:
        return False
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return True


class Watch:
    """Finds no module. It only waits until pytest has made the list of its own plugins."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        config = vars(sys.modules.get("_pytest.config", sys)) if name.startswith("_pytest.") else {}
        if "builtin_plugins" in config and isinstance(config.get("default_plugins"), tuple):
            # A new list, since the import that called this is going through the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            if load(PathFinder.find_spec(PLUGIN, [HERE])):
                config["default_plugins"] += (PLUGIN,)


# A gate inside a gate has this folder more than once.
sys.path[:] = [entry for entry in sys.path if not os.path.isfile(os.path.join(entry, PLUGIN + ".py"))]
if "TRELLIS_TEST_REPORTS" in os.environ:
    sys.meta_path.insert(0, Watch())
# The one that this file hides.
load(PathFinder.find_spec("sitecustomize"))
