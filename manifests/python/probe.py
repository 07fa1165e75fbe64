"""What the probes in one Python file call. It has to load in Python 3.6 and later."""

import os
import sys
import time

# A test may look at what its code imports, so this imports only what every program has.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# For this many seconds, another process believes what it has last read of the running test.
FRESH = 0.0002


def probe_for(trace: str, tag: str) -> "Callable[[int], None]":
    # Tests may replace any of these while they run.
    open_file, read, write, close, now, environment = os.open, os.read, os.write, os.close, time.monotonic, os.environ
    of_runner = vars(sys).get
    imports_under_way = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", None)
    last = {}  # type: dict[int, str]
    heard, heard_at = "", 0.0

    def name_from_outside() -> str:
        """For a process that a test has started, or a worker of xdist. Set-up may serve many tests, so it has no name."""
        nonlocal heard, heard_at
        if 0 <= now() - heard_at < FRESH:
            return heard
        test, _, stage = environment.get("PYTEST_CURRENT_TEST", "").rpartition(" ")
        heard = test.split("[")[0] if stage == "(call)" else ""
        try:
            file = open_file(environment.get("TRELLIS_TEST_FILE", ""), os.O_RDONLY)
            heard = read(file, 4096).decode("utf-8", "replace").split("\n")[0] or heard
            close(file)
        except OSError:
            pass
        heard_at = now()
        return heard

    def probe(number: int) -> None:
        own = of_runner("trellis_test")
        name = name_from_outside() if own is None else own
        if last.get(number) != name:
            last[number] = name
            # What a module makes as it loads serves the later tests too.
            line = f"{name}\t{tag}:{number}\n" + (f"\t{tag}:{number}\n" if imports_under_way else "")
            if own:
                of_runner("trellis_lines", {}).setdefault(trace, []).append(line)
                return
            try:
                file = open_file(trace, os.O_WRONLY | os.O_APPEND)
                write(file, line.encode("utf-8", "replace"))
                close(file)
            except OSError:
                pass

    return probe
