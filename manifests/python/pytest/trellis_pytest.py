"""Writes down each test's result for trellis: a heading, then a line of JSON for each test. It prints nothing."""

import json
import os
import re
import shutil
import sys
import tempfile
import time
from typing import Any

REPORTS = "TRELLIS_TEST_REPORTS"
LONGEST_MESSAGE = 8000
LARGEST_ATTACHMENT = 5 << 20


def message_of(report: Any) -> str:
    """The error and its place, or else the end of what pytest prints for it."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None or report.when == "collect":
        lines = str(report.longrepr).splitlines()
        return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines[-20:])
    return f"{crash.path}:{crash.lineno}: {crash.message}"


class Recorder:
    def __init__(self, folder: str, prefix: str, has_groups: bool) -> None:
        self.folder = folder
        self.has_groups = has_groups
        self.prefix = prefix
        self.file, _ = tempfile.mkstemp(dir=folder)
        # Tests may replace any of these while they run.
        self.write_bytes, self.encode = os.write, json.JSONEncoder().encode
        self.results = {}  # type: dict[tuple[str, int], tuple[str, str]]
        self.not_loaded = set()  # type: set[str]
        self.write({"runner": "pytest", "at": int(time.time() * 1000)})

    def write(self, record: "dict[str, object]") -> None:
        try:
            self.write_bytes(self.file, (self.encode(record) + "\n").encode())
        except OSError:
            pass

    def id_of(self, name: str) -> str:
        """The same with xdist as without, whose `--dist loadgroup` adds `@group`."""
        name = re.sub(r"@[^\]/]*$", "", name) if self.has_groups else name
        return self.prefix + name.encode("utf-8", "replace").decode()

    def record(self, name: str, status: str, message: str) -> None:
        self.write({"id": self.id_of(name), "status": status, "message": message[:LONGEST_MESSAGE].encode("utf-8", "replace").decode()})

    def attach(self, report: Any) -> None:
        """Copies what a test has attached, since trellis cannot see into the sandbox's temporary folder."""
        for path in re.findall(r"\[\[ATTACHMENT\|(.+?)\]\]", report.capstdout + report.capstderr):
            try:
                if os.path.getsize(path) <= LARGEST_ATTACHMENT:
                    with tempfile.NamedTemporaryFile(dir=self.folder, prefix="attached-", delete=False) as copy:
                        shutil.copyfile(path, copy.name)
                    with open(os.path.join(self.folder, "attachments"), "a", encoding="utf-8") as index:
                        index.write(self.encode({"test": self.id_of(report.nodeid), "name": os.path.basename(path), "file": copy.name}) + "\n")
            except OSError:
                pass

    def pytest_collectreport(self, report: Any) -> None:
        # Each of xdist's workers collects every file.
        if report.failed and report.nodeid not in self.not_loaded:
            self.not_loaded.add(report.nodeid)
            self.record(report.nodeid or ".", "not_loaded", message_of(report))
        elif report.skipped:
            self.record(report.nodeid, "skipped", "")

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Set-up, call, subtests and teardown make one case, which the first failure decides."""
        key = (report.nodeid, id(getattr(report, "node", None)))
        is_subtest = hasattr(report, "context")
        if is_subtest and report.failed:
            # Otherwise one known failure would cover for all the others of its test.
            values = dict(getattr(report.context, "kwargs", None) or {})
            self.record(f"{report.nodeid} ({getattr(report.context, 'msg', None) or ''} {values})", "part_failed", "")
        if report.outcome == "rerun":
            self.results.pop(key, None)
        elif self.results.get(key, ("", ""))[0] != "failed":
            if report.failed:
                self.results[key] = ("failed", message_of(report))
            elif not is_subtest and (report.skipped or report.when == "call"):
                self.results[key] = ("skipped" if report.skipped else "passed", "")
        # A worker that crashes gives a report of no known stage.
        if report.when not in ("setup", "call") and key in self.results:
            self.record(report.nodeid, *self.results.pop(key))
            self.attach(report)

    def pytest_unconfigure(self) -> None:
        os.environ[REPORTS] = self.folder


class Focus:
    """Runs only the tests that an experiment asks for."""

    def __init__(self, tests: "list[str]", edited: "dict[str, list[str]]", prefix: str, root: str) -> None:
        # The parameters in an id may differ from run to run.
        self.tests = {test[len(prefix) :].split("[")[0] for test in tests if test.startswith(prefix)}
        self.edited = {file[len(prefix) :]: set(names) for file, names in edited.items() if file.startswith(prefix)}
        self.files = {os.path.realpath(os.path.join(root, test.split("::")[0])) for test in [*self.tests, *self.edited]}

    def is_wanted(self, test: str) -> bool:
        file, *parts = test.split("::")
        return test in self.tests or (file in self.edited and (not self.edited[file] or not self.edited[file].isdisjoint(parts)))

    def pytest_ignore_collect(self, collection_path: Any) -> "bool | None":
        path = os.path.realpath(str(collection_path))
        is_module = os.path.isfile(path) and not path.endswith("__init__.py")
        return True if is_module and path not in self.files else None

    def pytest_collection_modifyitems(self, items: "list[Any]") -> None:
        items[:] = [item for item in items if self.is_wanted(item.nodeid.split("[")[0])]


def tell_probes(config: Any, folder: str, prefix: str) -> None:
    wrapper, names = sys.modules["pytest"].hookimpl(hookwrapper=True), sys.modules["trellis_names"].Names(folder)

    def run_test(item: Any) -> Any:
        names.tell(prefix + item.nodeid.split("[")[0])
        yield
        names.tell("")

    def set_up(fixturedef: Any) -> Any:
        """A fixture that serves many tests belongs to none, and neither does its end."""
        name, is_shared = names.name, fixturedef.scope != "function"
        if is_shared:
            names.tell("")
        yield
        if is_shared:
            names.tell(name)
            fixturedef.addfinalizer(lambda: names.tell(""))

    hooks = {"pytest_runtest_protocol": wrapper(run_test), "pytest_fixture_setup": wrapper(set_up)}
    config.pluginmanager.register(type("Names", (), {name: staticmethod(hook) for name, hook in hooks.items()})())


def obey_focus(config: Any, folder: str, prefix: str) -> None:
    try:
        with open(os.path.join(folder, "focus"), encoding="utf-8") as file:
            focus = json.load(file)
    except OSError:
        return
    config.option.maxfail = int(focus["stops_early"])
    config.option.continue_on_collection_errors = not focus["stops_early"]
    # Before pytest 7, the hook has another argument.
    if focus["tests"] and hasattr(config, "stash"):
        config.pluginmanager.register(Focus(focus["tests"], focus.get("edited", {}), prefix, str(config.rootpath)))
        # xdist's workers would not get this plugin.
        config.option.dist, config.option.tx = "no", []


def pytest_cmdline_main(config: Any) -> None:
    """Turns off the options that leave out tests by how earlier runs ended."""
    if REPORTS in os.environ:
        vars(config.option).update({"lf": False, "stepwise": False, "stepwise_skip": False, "no-testmon": True})


def pytest_configure(config: Any) -> None:
    """Takes the variable away while the tests run, so that a runner that they start reports nothing."""
    folder = os.environ.get(REPORTS)
    if not folder or getattr(config.option, "collectonly", False):
        return
    try:
        root = os.path.realpath(os.environ.get("TRELLIS_TEST_ROOT", os.sep))
        if not (os.getcwd() + os.sep).startswith(os.path.join(root, "")):
            return
        below = os.path.relpath(os.path.realpath(str(getattr(config, "rootpath", None) or config.rootdir)), root)
        prefix = "" if below == "." or below.startswith("..") else below + "/"
        recorder = Recorder(folder, prefix, getattr(config.option, "dist", "") == "loadgroup")
    except OSError:
        return
    del os.environ[REPORTS]
    config.pluginmanager.register(recorder)
    obey_focus(config, folder, recorder.prefix)
    if os.environ.pop("TRELLIS_PROBED", ""):
        tell_probes(config, folder, recorder.prefix)
