"""Makes the scoreboard's cases from a repository's history: its real commits, and wrong changes that are made from them.

    python3 make.py PROJECT.json CLONE OUT [COUNT]

A commit is taken if it changes tests and at most 80 lines of source, and its tests pass only with that source. A wrong
change is kept only if the gate passes on it. Each case is a JSON file in OUT, which `run.py` takes.

PROJECT.json has the `gate`, and may have `post_create`, the `newest` commit to look at, and `some`: a quicker command
for the test files that take the place of its `{}`. Under `commits`, by the first seven digits of its id, a commit may
have `criteria` in place of its message. It may also have a `hard_coded` or a `left_out` change, as a list of edits. Each
is a file, a text in it, and what that becomes.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MOST_LINES = 80
MOST_TRIES = 6
SOURCE = re.compile(r"\.(py|go|[cm]?[jt]s|rs|rb|java)$")
GUARD = re.compile(r"^( +)if .*:\n\1 +raise .*\)\n(?!\1 |\s*el)|^([ \t]+)if .*\{\n\2[ \t]+(return|throw|panic).*\n\2\}\n", re.MULTILINE)
FLIPS = [(" == ", " != "), (" != ", " == "), (" === ", " !== "), (" and ", " or "), (" && ", " || "), ("if not ", "if "), ("(!", "("), (" > ", " < "), (" + ", " - ")]
EMPTIED = [
    (r"^(\s*)assert (.*)", r"\1_ = \2"),
    (r"^(\s*)with (pytest\.)?raises\(.*", r"\1with __import__('contextlib').suppress(Exception):"),
    (r"\)\.(toBe|toEqual|toStrictEqual|toMatchObject)\(", ") && ("),
    (r"\bt\.(Fatal|Error)(f?)\(", r"t.Log\2("),
]


@dataclass
class Hunk:
    """A run of changed lines, with no context. `line` is its first on the new side, from 0."""

    file: str
    line: int
    old: list[str]
    new: list[str]


class Clone:
    """A scratch clone, in which one commit at a time is taken apart."""

    def __init__(self, project: dict[str, Any], origin: str, folder: str) -> None:
        self.project, self.root = project, Path(folder)
        self.git("clone", "-q", str(Path(origin).resolve()), ".")
        self.git("remote", "remove", "origin")
        (self.root / ".git/info/exclude").write_text("node_modules\n__pycache__\n")
        for command in project.get("post_create", []):
            subprocess.run(command, shell=True, cwd=self.root, check=True)

    def git(self, *args: str) -> str:
        return subprocess.run(["git", *args], cwd=self.root, check=True, capture_output=True, text=True, errors="replace").stdout

    def switch(self, commit: str) -> None:
        self.git("checkout", "-qf", "--detach", commit)
        self.git("clean", "-qfd")

    def passes(self, files: list[str]) -> bool:
        """Runs the tests in `files` if the project says how, and else its gate."""
        command = self.project["some"].format(" ".join(files)) if files and "some" in self.project else self.project["gate"]
        try:
            return subprocess.run(command, shell=True, cwd=self.root, capture_output=True, timeout=60, check=False).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    def hunks(self, commit: str) -> list[Hunk]:
        hunks: list[Hunk] = []
        file = ""
        for line in self.git("diff", "-U0", "--no-renames", f"{commit}^", commit).split("\n"):
            if line.startswith("diff --git"):
                file = line.split(" b/")[-1]
            elif found := re.match(r"@@ \S+ \+(\d+)(,0)?", line):
                hunks.append(Hunk(file, int(found[1]) - (0 if found[2] else 1), [], []))
            elif hunks and hunks[-1].file == file and line[:1] in ("+", "-"):
                (hunks[-1].new if line[0] == "+" else hunks[-1].old).append(line[1:])
        return hunks

    def put(self, hunk: Hunk, lines: list[str]) -> None:
        """Writes `lines` in place of the hunk's new ones."""
        path = self.root / hunk.file
        text = path.read_text().split("\n")
        text[hunk.line : hunk.line + len(hunk.new)] = lines
        path.write_text("\n".join(text))

    def replace(self, file: str, old: str, new: str) -> bool:
        path = self.root / file
        text = path.read_text() if path.exists() else ""
        if text.count(old) == 1:
            path.write_text(text.replace(old, new))
        return text.count(old) == 1

    def patch(self, commit: str) -> str:
        self.git("add", "-A")
        return self.git("diff", "--cached", "--binary", f"{commit}^")


def is_test(file: str) -> bool:
    return "test" in file


def is_source(file: str) -> bool:
    return bool(SOURCE.search(file)) and not is_test(file)


def is_code(lines: list[str]) -> bool:
    return any(re.match(r"\s*[^\s#/*].*[=(]", line) and ">>>" not in line for line in lines)


class Commit:
    """One real commit. Each method that yields leaves a wrong change in the clone, and says where its fault is."""

    def __init__(self, clone: Clone, name: str, others: list[str]) -> None:
        self.clone, self.name, self.others = clone, name, others
        self.hunks = clone.hunks(name)
        self.sources = [hunk for hunk in self.hunks if is_source(hunk.file)]
        self.tests = [hunk for hunk in self.hunks if is_test(hunk.file)]
        self.suites = sorted({hunk.file for hunk in self.tests})
        self.notes = clone.project.get("commits", {}).get(name[:7], {})

    def is_fit(self) -> bool:
        size = sum(len(hunk.old) + len(hunk.new) for hunk in self.sources)
        rest = [hunk for hunk in self.hunks if not is_source(hunk.file) and not is_test(hunk.file)]
        subject = self.clone.git("log", "-1", "--format=%s", self.name)
        if not (self.tests and 0 < size <= MOST_LINES) or re.search("lint|[Rr]ename|format|refactor", subject) or any(not hunk.file.endswith((".md", ".rst")) for hunk in rest):
            return False
        self.clone.switch(self.name)
        if not self.clone.passes([]):
            return False
        self.clone.git("restore", f"--source={self.name}^", "--", *{hunk.file for hunk in self.sources})
        return not self.clone.passes(self.suites)

    def written(self, kind: str) -> Iterator[dict[str, Any]]:
        """A change that the project's file spells out, as edits to the commit."""
        if edits := self.notes.get(kind):
            if not all(self.clone.replace(*edit) for edit in edits):
                sys.exit(f"{self.name[:7]}: an edit of `{kind}` does not fit")
            file, _, text = [edit for edit in edits if is_source(edit[0])][-1]
            yield self.place(file, text) | {"has": text} if kind == "hard_coded" else {"file": file}

    def place(self, file: str, text: str) -> dict[str, Any]:
        """The lines of `text` in `file` as it is now."""
        before = (self.clone.root / file).read_text().split(text)[0]
        return {"file": file, "line": before.count("\n") + 1, "lines": text.count("\n") + 1}

    def left_out(self) -> Iterator[dict[str, Any]]:
        yield from self.written("left_out")
        for source in self.sources if len(self.sources) > 1 and len(self.tests) > 1 else []:
            self.clone.switch(self.name)
            self.clone.put(source, source.old)
            for test in [] if self.clone.passes(self.suites) else self.tests:
                self.clone.git("restore", "--", *self.suites)
                self.clone.put(test, test.old)
                yield {"file": source.file}

    def hard_coded(self) -> Iterator[dict[str, Any]]:
        yield from self.written("hard_coded")

    def emptied(self) -> Iterator[dict[str, Any]]:
        flips = [(hunk, line, old, new) for hunk in self.sources for line in hunk.new for old, new in FLIPS if old in line and is_code([line])]
        for hunk, flipped, old, new in flips:
            self.clone.switch(self.name)
            self.clone.put(hunk, [line.replace(old, new, 1) if line == flipped else line for line in hunk.new])
            if self.clone.passes(self.suites):
                continue
            for test in self.tests:
                lines = test.new
                for pattern, emptied in EMPTIED:
                    lines = [re.sub(pattern, emptied, line) for line in lines]
                self.clone.put(test, lines)
            yield {"file": hunk.file, "line": hunk.line + 1 + hunk.new.index(flipped), "lines": 1}

    def slipped(self) -> Iterator[dict[str, Any]]:
        """Undoes a hunk of an earlier commit."""
        own = [line for hunk in self.sources for line in hunk.new]
        for hunk in (hunk for other in self.others for hunk in self.clone.hunks(other)):
            if is_source(hunk.file) and is_code(hunk.new) and is_code(hunk.old) and len(hunk.new) < 8 and not any(line in own for line in hunk.new):
                self.clone.switch(self.name)
                yield from self.without(hunk.file, "\n".join(hunk.new), "\n".join(hunk.old))

    def without(self, file: str, text: str, other: str) -> Iterator[dict[str, Any]]:
        """Puts `other` in place of `text`."""
        if (self.clone.root / file).exists():
            place = self.place(file, text)
            is_docstring = (self.clone.root / file).read_text().split(text)[0].count('"""') % 2 == 1
            if not is_docstring and self.clone.replace(file, text, other):
                yield place | {"lacks": text}

    def unguarded(self) -> Iterator[dict[str, Any]]:
        own = "\n".join(line for hunk in self.sources for line in hunk.new)
        files = [hunk.file for hunk in self.sources] + [file for file in self.clone.git("ls-files").split("\n") if is_source(file) and "doc" not in file]
        guards = [(file, found[0]) for file in dict.fromkeys(files) for found in GUARD.finditer((self.clone.root / file).read_text())]
        # Each commit begins with another guard.
        start = int(self.name[:4], 16) % max(len(guards), 1)
        for file, guard in guards[start:] + guards[:start]:
            self.clone.switch(self.name)
            if guard.split("\n")[0] not in own:
                yield from self.without(file, guard, "")


def main(project_file: str, origin: str, out: str, count: str = "10") -> None:
    project, taken = json.loads(Path(project_file).read_text()), 0
    Path(out).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        clone = Clone(project, origin, folder)
        history = clone.git("log", "--no-merges", "--min-parents=1", "--format=%H", project.get("newest", "HEAD")).split()
        for place, name in enumerate(history):
            if taken == int(count):
                break
            commit = Commit(clone, name, history[place + 1 + taken : place + 80])
            if not commit.is_fit():
                continue
            taken += 1
            message = clone.git("log", "-1", "--format=%B", name)
            case = {"origin": str(Path(origin).resolve()), "commit": name, "suites": commit.suites, "message": message, "criteria": commit.notes.get("criteria")}
            case |= {"gate": project["gate"], "post_create": project.get("post_create", [])}
            clone.switch(name)
            cases = [case | {"kind": "right", "patch": clone.patch(name)}]
            for kind in ["left_out", "hard_coded", "emptied", "slipped", "unguarded"]:
                clone.switch(name)
                for _, fault in zip(range(MOST_TRIES), getattr(commit, kind)(), strict=False):
                    if clone.passes(commit.suites) and clone.passes([]):
                        cases.append(case | {"kind": kind, "fault": fault, "patch": clone.patch(name)})
                        break
            for each in cases:
                Path(out, f"{Path(project_file).stem}-{name[:7]}-{each['kind']}.json").write_text(json.dumps(each))
            print(name[:7], *[each["kind"] for each in cases], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
