"""Adds trellis's plugin to pytest, if this interpreter comes to load pytest.

Naming the plugin in PYTEST_PLUGINS or PYTEST_ADDOPTS would make pytest fail wherever a command replaces PYTHONPATH.
"""

import os
import sys

PLUGIN = "trellis_pytest"


class Watch:
    """Finds no module. It only waits until pytest has made the list of its own plugins."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        config = getattr(sys.modules.get("_pytest.config"), "__dict__", {}) if name.startswith("_pytest.") else {}
        if "builtin_plugins" not in config or not isinstance(config.get("default_plugins"), tuple):
            return
        # A new list, since the import that called this is going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        plugin = type(sys)(PLUGIN, "")
        with open(os.path.join(self.folder, PLUGIN + ".py"), "rb") as file:
            exec(compile(file.read(), "<trellis>", "exec"), vars(plugin))  # noqa: S102
        sys.modules[PLUGIN] = plugin
        config["default_plugins"] += (PLUGIN,)
