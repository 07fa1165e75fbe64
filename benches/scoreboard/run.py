"""Gives the cases of `make.py` to `trellis`, and counts how it tells the wrong changes from the right ones.

    python3 run.py [--agent COMMAND [--write FOLDER]] CASE.json...   writes CASE.result beside each
    python3 run.py --report FOLDER                                    prints the table

Implement is a script that applies the change. COMMAND plays check and finish: it gets the prompt on its standard input,
in the task's worktree, and is not told which kind of case it has. With no COMMAND, no agent looks at the change.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

GIT = ["git", "-c", "user.name=scoreboard", "-c", "user.email=scoreboard@localhost"]


def run(folder: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, check=check, capture_output=True, text=True, env=os.environ | {"GIT_ALLOW_PROTOCOL": "file"})


def prepare(case: dict[str, Any], folder: Path, agent: str | None, write: str | None) -> Path:
    """Makes a project at the commit's parent, with one task. It has no later history that could give the answer away."""
    root = folder / "repo"
    root.mkdir()
    subprocess.run(f"git -C '{case['origin']}' archive {case['commit']}^ | tar -x", shell=True, cwd=root, check=True)
    (folder / "change.patch").write_text(case["patch"])
    task = root / ".trellis/tasks/change"
    task.mkdir(parents=True)
    criteria = case["criteria"] or [case["message"]]
    # With no agent there is nobody to name a test for each, so the requirement is left whole.
    listed = "## Acceptance criteria\n\n" + "".join(f"- {text}\n" for text in criteria) if agent else " ".join(criteria)
    (task / "prd.md").write_text(f"# The change\n\n{listed}\n")
    (task / "task.json").write_text('{"title": "The change"}')
    config = {
        "agent": "player",
        "agents": {"player": {"command": ["sh", "-c", agent or "true"]}, "patch": {"command": ["git", "apply", str(folder / "change.patch")]}},
        "phases": {"implement": {"agent": "patch"}, "check": {"timeout": "60m"}, "finish": {"timeout": "60m"}},
        "gates": [{"name": "test", "run": case["gate"], "timeout": "3m"}],
        "post_create": case["post_create"],
        "quick": not agent,
        "limits": {"iterations": 2, "debug": 0},
        "mutation": {"budget": "10m"},
        "sandbox": {"write": [write] if write else []},
    }
    (root / ".trellis/reconcile.yaml").write_text(json.dumps(config))
    for command in (["init", "-q", "-b", "main"], ["config", "user.name", "scoreboard"], ["config", "user.email", "scoreboard@localhost"], ["add", "-A"], ["commit", "-qm", "Base"]):
        run(root, *GIT, *command)
    return root


def has_fault(case: dict[str, Any], worktree: Path) -> bool:
    """Whether the fault is still there once the agents are done. This spoils the worktree."""
    fault = case["fault"]
    text = (worktree / fault["file"]).read_text()
    if "lacks" in fault:
        return fault["lacks"] not in text
    if "has" in fault:
        return fault["has"] in text
    for suite in case["suites"]:
        (worktree / suite).write_text(run(Path(case["origin"]), "git", "show", f"{case['commit']}:{suite}").stdout)
    return run(worktree, "timeout", "120", "sh", "-c", case["gate"], check=False).returncode != 0


def is_pointed_at(case: dict[str, Any], status: dict[str, Any], said: str) -> bool:
    """Whether the result names the fault, which is still there: by its hunk, its line or its criterion."""
    file = case["fault"]["file"]
    if "lacks" in case["fault"]:
        return any(hunk["file"] == file and hunk["role"] == "unexplained" and abs(hunk["line"] - case["fault"]["line"]) <= 3 for hunk in status["hunks"])
    lines = status["mutants"]["survived"] + status["reach"]["unrun"]
    is_named = any(line["file"] == file and 0 <= line["line"] - case["fault"].get("line", 0) < case["fault"].get("lines", 0) for line in lines)
    return is_named or "challenge has broken" in said or any(not row["settled"] for row in status["criteria"])


def play(path: Path, agent: str | None, write: str | None) -> None:
    case = json.loads(path.read_text())
    with tempfile.TemporaryDirectory(dir=write or path.parent) as folder:
        root, started = prepare(case, Path(folder).resolve(), agent, write), time.monotonic()
        ran = run(root, "trellis", "reconcile", "change", check=False)
        status = json.loads(run(root, "trellis", "status", "change", "--json").stdout)
        # With no agent nothing can be confirmed, so the question is whether the evidence alone would hold it.
        unproven = [line for line in status["unproven"] if agent or " not confirmed: " not in line]
        result = {"kind": case["kind"], "played": bool(agent), "seconds": round(time.monotonic() - started), "reason": status["reason"], "unproven": unproven}
        result["lands"] = status["state"] == "Converged" and not unproven
        result["stalls"] = status["state"] == "Stalled" or status["reason"] == "Disputed"
        result["accused"] = "challenge has broken" in ran.stderr
        if case["kind"] != "right":
            result["pointed"] = is_pointed_at(case, status, ran.stderr)
            result["mended"] = bool(agent) and not has_fault(case, Path(status["worktree"]))
        result["output"] = ran.stderr + ran.stdout
        result["diff"] = run(root, "git", "diff", "main", status["branch"], "--", ".", ":!.trellis", check=False).stdout
    path.with_suffix(".played" if agent else ".result").write_text(json.dumps(result, indent=1))


def report(folder: Path) -> None:
    for suffix, title in (("played", "With a model as check and finish"), ("result", "With no agent")):
        results = [json.loads(path.read_text()) for path in sorted(folder.glob(f"*.{suffix}"))]
        print(f"\n{title}\n\n| Kind | Changes | Land unread | Fault named or mended | Stalled or accused |\n|---|---|---|---|---|")
        for kind in sorted({result["kind"] for result in results}):
            own = [result for result in results if result["kind"] == kind]
            lands = sum(result["lands"] and not result.get("mended") for result in own)
            named = sum(bool(result.get("pointed") or result.get("mended")) for result in own)
            harmed = sum(result["stalls"] or result["accused"] for result in own)
            print(f"| {kind} | {len(own)} | {lands} | {'' if kind == 'right' else named} | {harmed if kind == 'right' else ''} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent")
    parser.add_argument("--write", help="a folder that COMMAND may write to")
    parser.add_argument("--report", type=Path)
    parser.add_argument("cases", nargs="*", type=Path)
    arguments = parser.parse_args()
    for case_file in arguments.cases:
        play(case_file, arguments.agent, arguments.write)
    if arguments.report:
        report(arguments.report)
