"""Says which test is running, to the probes in this process and in all that it starts. See `probe.py` for their half."""

import os
import sys

# Tests may replace any of these while they run.
open_file, write, write_at, close, own_id, environment = os.open, os.write, os.pwrite, os.close, os.getpid, os.environ


class Names:
    def __init__(self, folder: str) -> None:
        self.process = own_id()
        self.name = ""
        self.lines = {}  # type: dict[str, list[str]]
        # A server or a pool may outlive the test that started it, so a variable could not tell it the next one.
        environment["TRELLIS_TEST_FILE"] = os.path.join(folder, f"running-{self.process}")
        self.file = open_file(environment["TRELLIS_TEST_FILE"], os.O_WRONLY | os.O_CREAT)
        vars(sys).update(trellis_test="", trellis_lines=self.lines)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: vars(sys).pop("trellis_test", None))

    def tell(self, name: str) -> None:
        """Also writes down what the probes have kept during the test before."""
        self.name = name = name.encode("utf-8", "replace").decode()
        try:
            write_at(self.file, (name + "\n").encode(), 0)
            if own_id() != self.process:
                return
            vars(sys)["trellis_test"] = name
            for trace, lines in list(self.lines.items()):
                count = len(lines)
                if count:
                    file = open_file(trace, os.O_WRONLY | os.O_APPEND)
                    write(file, "".join(lines[:count]).encode("utf-8", "replace"))
                    close(file)
                    del lines[:count]
        except OSError:
            pass
