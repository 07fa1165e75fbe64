"""Writes down the result of each test of unittest or Django, as the plugin for pytest does. It prints nothing."""

import json
import os
import sys
import tempfile
import time
from typing import Any

LONGEST_MESSAGE = 8000
STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addSubTest": "failed",
}
# The package itself is still being imported.
Result = sys.modules["unittest.result"].TestResult
Suite = sys.modules["unittest.suite"].TestSuite
start_run, run_suite = Result.startTestRun, Suite.run


def is_unloaded(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def id_of(test: Any, root: str) -> str:
    test = getattr(test, "test_case", test)
    if is_unloaded(test):
        return str(test._testMethodName).replace(".", "/") + ".py"
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""
    if not os.path.realpath(file).startswith(root) or not hasattr(test, "_testMethodName"):
        return str(test.id())
    return "::".join([os.path.realpath(file)[len(root) :], type(test).__qualname__, test._testMethodName])


def obey_focus(result: Any, folder: str, root: str) -> None:
    if not os.path.exists(os.path.join(folder, "focus")):
        return
    with open(os.path.join(folder, "focus"), encoding="utf-8") as file:
        focus = json.load(file)
    result.failfast = focus["stops_early"]
    wanted, edited = set(focus["tests"]), focus.get("edited", {})

    def is_wanted(test: str) -> bool:
        file, *parts = test.split("::")
        return test in wanted or (file in edited and (not edited[file] or not set(edited[file]).isdisjoint(parts)))

    def run(suite: Any, its_result: Any, *rest: Any) -> Any:
        if wanted and its_result is result:
            tests = suite._tests
            suite._tests = [it for it in tests if isinstance(it, Suite) or is_unloaded(it) or is_wanted(id_of(it, root))]
        return run_suite(suite, its_result, *rest)

    Suite.run = run


def listen(result: Any, folder: str, root: str) -> None:
    report, _ = tempfile.mkstemp(dir=folder)
    # Tests may replace any of these while they run.
    write_bytes, encode = os.write, json.JSONEncoder().encode
    failed = set()  # type: set[str]

    def wrap(event: str) -> None:
        original = getattr(result, event)

        def heard(test: Any, *rest: Any) -> Any:
            error = rest[-1] if rest and isinstance(rest[-1], tuple) else None
            if event != "addSubTest" or error:
                name = id_of(test, root)
                status = "not_loaded" if is_unloaded(test) else STATUSES[event]
                if event == "addSubTest" and name in failed:
                    name, status = rest[0].id(), "part_failed"
                failed.update([name] if error else [])
                message = (error[0].__name__ + ": " + str(error[1]))[-LONGEST_MESSAGE:] if error else ""
                if is_unloaded(test):
                    # This is a whole traceback, whose cause comes last.
                    message = message.rstrip().rsplit("\n", 1)[-1] + "\n" + message
                name, message = (it.encode("utf-8", "replace").decode() for it in (name, message))
                write_bytes(report, (encode({"id": name, "status": status, "message": message}) + "\n").encode())
            return original(test, *rest)

        setattr(result, event, heard)

    write_bytes(report, (encode({"runner": "unittest", "at": int(time.time() * 1000)}) + "\n").encode())
    for event in STATUSES:
        wrap(event)


def tell_probes(result: Any, folder: str, root: str) -> None:
    names = sys.modules["trellis_names"].Names(folder)

    def wrap(event: str, is_start: bool) -> None:
        original = getattr(result, event)

        def heard(test: Any) -> Any:
            names.tell(id_of(test, root) if is_start else "")
            return original(test)

        setattr(result, event, heard)

    wrap("startTest", True)
    wrap("stopTest", False)


def start(result: Any) -> None:
    """Takes the variable away, so that a runner that the tests start reports nothing."""
    root = os.path.join(os.path.realpath(os.environ.get("TRELLIS_TEST_ROOT", os.sep)), "")
    if os.path.join(os.getcwd(), "").startswith(root) and "TRELLIS_TEST_REPORTS" in os.environ:
        folder = os.environ.pop("TRELLIS_TEST_REPORTS")
        listen(result, folder, root)
        obey_focus(result, folder, root)
        if os.environ.pop("TRELLIS_PROBED", ""):
            tell_probes(result, folder, root)
    start_run(result)


Result.startTestRun = start
