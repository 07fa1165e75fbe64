"""What the probes in one Python file call. It has to load in Python 3.6 and later."""

import os
import sys

# A test may look at what its code imports, so this imports only what every program has.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def name_from_environment() -> str:
    """For a process that a test has started, or a worker of xdist. Set-up may serve many tests, so it has no name."""
    test, _, stage = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")
    return os.environ.get("TRELLIS_TEST", test.split("[")[0] if stage == "(call)" else "")


def probe_for(trace: str, tag: str) -> "Callable[[int], None]":
    # Tests may replace any of these while they run.
    open_file, write, close, flags = os.open, os.write, os.close, os.O_WRONLY | os.O_APPEND
    of_runner = vars(sys).get
    last = {}  # type: dict[int, str]

    def probe(number: int) -> None:
        name = of_runner("trellis_test")
        if name is None:
            name = name_from_environment()
        if last.get(number) != name:
            last[number] = name
            try:
                file = open_file(trace, flags)
                write(file, f"{name}\t{tag}:{number}\n".encode("utf-8", "replace"))
                close(file)
            except OSError:
                pass

    return probe
