"""Starts the watch for pytest, then the `sitecustomize` that this one hides. It has to load in Python 3.6 and later."""

import os
import sys
from importlib.machinery import PathFinder


def watch_for_pytest() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, "watch.py"), "rb") as file:
        # Code with no file's name stays out of the project's coverage figures.
        code = compile(file.read(), "<trellis>", "exec")
    names = {"__name__": "trellis_watch"}  # type: dict[str, object]
    exec(code, names)  # noqa: S102
    sys.meta_path.insert(0, names["Watch"](here))  # type: ignore[operator]


def run_the_one_that_this_hides() -> None:
    spec = PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


# A gate inside a gate has this folder more than once.
sys.path[:] = [entry for entry in sys.path if not os.path.isfile(os.path.join(entry, "trellis_pytest.py"))]
try:
    run_the_one_that_this_hides()
finally:
    if "TRELLIS_TEST_REPORTS" in os.environ:
        watch_for_pytest()
