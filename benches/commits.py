"""Times the proof on a repository's real commits, in processor time. Linux only.

    python3 commits.py REPOSITORY GATE --source GLOB [--set-up COMMAND] [--count 20] [--through reconcile] [--keep FOLDER]

It takes the latest commits that are no merges and change a file which GLOB matches, and gives each to `trellis`, oldest
first. One project serves them all, so builds and set-up are as warm as a user's. The *suite* is the gate's own run on
the change. The *proof* is all the time of `trellis` and its children, that run included, less the baseline.

A commit whose mutants could not be tried would look cheap, so it is named and left out of the median.

--keep gets each commit's result as JSON, and its runs with their times. `--also KEYS` adds JSON to the settings.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

ENVIRONMENT = os.environ | {"GIT_ALLOW_PROTOCOL": "file"}
GATE_ENDED = re.compile(r"gate test\b(.*?):? (passed|failed)")


def git(root: Path, *words: str) -> str:
    return subprocess.run(["git", *words], cwd=root, check=True, capture_output=True, text=True, env=ENVIRONMENT).stdout.strip()


def seconds_so_far(process: int) -> float:
    """Of the process, and of those of its children that have ended."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def timed(root: Path, command: list[str], output: Path) -> list[tuple[float, str]]:
    """Each run of the gate, with the time since the one before it. The last entry has what came after them."""
    runs, before = [], 0.0
    with output.open("w") as file:
        process = subprocess.Popen(command, cwd=root, stdout=file, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
        for line in process.stderr or []:
            if GATE_ENDED.search(line):
                now = seconds_so_far(process.pid)
                runs.append((now - before, line.strip()))
                before = now
        usage = os.wait4(process.pid, 0)[2]
    return [*runs, (usage.ru_utime + usage.ru_stime - before, "the rest")]


def commit_files(root: Path, commit: str, settings: object) -> None:
    """Commits the files of `commit` and our settings, on top of what is checked out."""
    git(root, "read-tree", "-u", "--reset", commit)
    (root / ".trellis").mkdir(exist_ok=True)
    (root / ".trellis/reconcile.yaml").write_text(json.dumps(settings))
    git(root, "add", "-f", ".trellis/reconcile.yaml")
    git(root, "commit", "-q", "--allow-empty", "-m", "The next files")


def measure(root: Path, commit: str, options: argparse.Namespace) -> tuple[float, float]:
    patch = root.parent / "change.patch"
    patch.write_bytes(subprocess.run(["git", "diff", "--binary", f"{commit}^", commit], cwd=root, check=True, capture_output=True).stdout)
    settings = {
        "agent": "patch",
        "agents": {"patch": {"command": ["sh", "-c", f"git apply '{patch}' || true"]}},
        "gates": [{"name": "test", "run": options.gate}],
        "post_create": options.set_up,
        "baseline": "tolerate",
        "limits": {"iterations": 1, "debug": 0},
    } | json.loads(options.also)
    git(root, "switch", "-q", "main")
    commit_files(root, f"{commit}^", settings)
    command = ["run", "--quick", f"Apply {commit}"]
    if options.through == "verify":
        git(root, "switch", "-q", "--detach")
        commit_files(root, commit, settings)
        for set_up in options.set_up:
            subprocess.run(set_up, shell=True, cwd=root, check=True, capture_output=True)
        command = ["verify", "--base", "main"]
    runs = timed(root, [options.trellis, "-v", "--json", *command], options.keep / f"{commit}.json")
    (options.keep / f"{commit}.runs").write_text("".join(f"{seconds:7.2f} {line}\n" for seconds, line in runs))
    labelled = [(seconds, found[1].strip() if (found := GATE_ENDED.search(line)) else line) for seconds, line in runs]
    whole = (seconds for seconds, label in labelled if label in ("", "[on a fresh checkout]"))
    return max(whole, default=0), sum(seconds for seconds, label in labelled if "on the base" not in label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("gate")
    parser.add_argument("--source", required=True)
    parser.add_argument("--set-up", action="append", default=[])
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--skip", type=int, default=0, help="leave out this many of the latest commits")
    parser.add_argument("--through", choices=["verify", "reconcile"], default="verify")
    parser.add_argument("--trellis", default="trellis")
    parser.add_argument("--also", default="{}")
    parser.add_argument("--keep", type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory(dir=options.repository.resolve().parent) as folder:
        root = Path(folder) / "project"
        options.keep = options.keep or Path(folder)
        options.keep.mkdir(parents=True, exist_ok=True)
        git(Path(folder), "clone", "-q", str(options.repository.resolve()), "project")
        for words in (["remote", "remove", "origin"], ["config", "user.name", "bench"], ["config", "user.email", "bench@localhost"], ["switch", "-qC", "main"]):
            git(root, *words)
        latest = git(root, "log", "--no-merges", "--format=%h", f"--skip={options.skip}", f"-{options.count}", "--", f":(glob){options.source}")
        for commit in reversed(latest.split()):
            suite, proof = measure(root, commit, options)
            mutants = json.loads((options.keep / f"{commit}.json").read_text() or "{}").get("mutants") or {}
            if not suite or mutants.get("why_untried"):
                print(f"{commit}  left out: {mutants.get('why_untried', 'the suite did not run')}", flush=True)
                continue
            ratios.append(proof / suite)
            print(f"{commit}  suite {suite:6.1f} s  proof {proof:6.1f} s  {proof / suite:5.2f}", flush=True)
    print(f"median of {len(ratios)}: {statistics.median(ratios):.2f} times the suite")


main()
