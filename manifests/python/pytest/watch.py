"""Adds trellis's helpers to pytest and unittest, if this interpreter comes to load those.

Naming the plugin in PYTEST_PLUGINS or PYTEST_ADDOPTS would make pytest fail wherever a command replaces PYTHONPATH.
"""

import os
import sys

PLUGIN = "trellis_pytest"
NAMES = "trellis_names"


class Watch:
    """Finds no module. It only waits until a runner has loaded what its helper needs."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.loaded = set()  # type: set[str]

    def load(self, name: str) -> None:
        self.loaded.add(name)
        if NAMES not in self.loaded:
            self.load(NAMES)
        helper = sys.modules[name] = type(sys)(name, "")
        with open(os.path.join(self.folder, name + ".py"), "rb") as file:
            exec(compile(file.read(), "<trellis>", "exec"), vars(helper))  # noqa: S102

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "unittest.loader" and "trellis_unittest" not in self.loaded:
            self.load("trellis_unittest")
        config = getattr(sys.modules.get("_pytest.config"), "__dict__", {}) if name.startswith("_pytest.") else {}
        if "builtin_plugins" in config and isinstance(config.get("default_plugins"), tuple) and PLUGIN not in self.loaded:
            self.load(PLUGIN)
            config["default_plugins"] += (PLUGIN,)
