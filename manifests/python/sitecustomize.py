"""Makes Python import this worktree's code where its environment leads to another checkout of the repository.

trellis puts this folder on PYTHONPATH for gates and agents, so it reaches whichever interpreter they start. It changes
nothing unless a search path or an installed package leads elsewhere. It has to load in Python 3.6 and later.
"""

import os
import sys
from _thread import get_ident
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location

HERE = os.path.dirname(os.path.abspath(__file__))


def is_below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


class Checkouts:
    """The worktree that is under test, and the other checkouts of its repository."""

    def __init__(self, own: str, others: "list[str]") -> None:
        self.own = own
        # The longest first, since one may lie inside another.
        self.all = sorted([own] + others, key=len, reverse=True)
        self.installed = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]

    def home_of(self, path: str) -> "str | None":
        """The checkout whose own code is at the real path `path`."""
        for top in self.all:
            if not is_below(path, top):
                continue
            parts = path[len(top) :].split(os.sep)
            in_environment = any(is_below(path, prefix) and is_below(prefix, top) for prefix in self.installed)
            if in_environment or {"site-packages", "dist-packages", ".runtime"}.intersection(parts):
                return None
            return top
        return None

    def relocated(self, path: str) -> "str | None":
        """Where the worktree has what another checkout has at `path`."""
        path = os.path.realpath(path)
        top = self.home_of(path)
        return None if top is None or top == self.own else self.own + path[len(top) :]


class Redirect:
    """Asks the other finders for a module, and takes the worktree's if they find another checkout's."""

    def __init__(self, checkouts: Checkouts) -> None:
        self.checkouts = checkouts
        # A finder that is asked may ask all the others in turn.
        self.asking = set()  # type: set[tuple[int, str]]

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        question = (get_ident(), name)
        if question in self.asking:
            return None
        self.asking.add(question)
        try:
            others = [finder for finder in sys.meta_path if not isinstance(finder, Redirect)]
            finders = [finder for finder in others if hasattr(finder, "find_spec")]
            found = (finder.find_spec(name, path, target) for finder in finders)  # type: ignore[arg-type]
            spec = next((spec for spec in found if spec is not None), None)
        finally:
            self.asking.discard(question)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec
        own = self.checkouts.relocated(spec.origin)
        if own is None:
            return spec
        if not os.path.exists(own):
            raise ModuleNotFoundError(
                f"No module named {name!r} in this worktree; trellis does not let {spec.origin} stand in for it. "
                "If an install builds that file, give the worktree an environment of its own in `post_create`",
                name=name,
            )
        return spec_from_file_location(name, own)


def local_installs() -> "list[tuple[str, str, bool]]":
    """Each package that was installed from a folder: its record, that folder, and whether it is editable."""
    installs = []
    for entry in sys.path:
        if not entry.endswith("-packages") or not os.path.isdir(entry):
            continue
        for name in os.listdir(entry):
            origin = os.path.join(entry, name, "direct_url.json")
            if not name.endswith(".dist-info") or not os.path.isfile(origin):
                continue
            import json
            from urllib.parse import unquote, urlparse

            with open(origin, encoding="utf-8") as file:
                facts = json.load(file)
            if "dir_info" in facts:
                folder = os.path.realpath(unquote(urlparse(facts["url"]).path))
                installs.append((os.path.join(entry, name), folder, bool(facts["dir_info"].get("editable"))))
    return installs


def newer_source(record: str, project: str) -> "str | None":
    """The folder of `project` to import from, if the copy that was installed differs from it."""
    import csv

    with open(os.path.join(record, "RECORD"), encoding="utf-8", newline="") as file:
        modules = [row[0] for row in csv.reader(file) if row and row[0].endswith(".py") and row[0][0] != "."]

    def content(folder: str, module: str) -> "bytes | None":
        try:
            with open(os.path.join(folder, module), "rb") as file:
                return file.read()
        except OSError:
            return None

    for source in (os.path.join(project, "src"), os.path.join(project, "lib"), project):
        pairs = [(content(source, module), content(os.path.dirname(record), module)) for module in modules]
        if any(own is not None for own, _ in pairs):
            # A file that only the install has may have been generated by it.
            return source if any(own not in (None, installed) for own, installed in pairs) else None
    return None


def linked_worktrees(records: str) -> "list[str]":
    """As git has them now. A new task's set-up may have installed its code into a shared environment just now."""
    tops = []
    for name in os.listdir(records) if os.path.isdir(records) else []:
        try:
            with open(os.path.join(records, name, "gitdir"), "rb") as file:
                link = os.fsdecode(file.read().rstrip())
        except OSError:
            continue
        if link:
            tops.append(os.path.dirname(os.path.normpath(os.path.join(records, name, link))))
    return tops


def point_at_worktree() -> None:
    with open(os.path.join(HERE, "checkouts"), "rb") as file:
        own, records, *others = os.fsdecode(file.read()).split("\0")
    checkouts = Checkouts(own, others + linked_worktrees(records))
    leads_elsewhere = False
    for index, entry in enumerate(list(sys.path)):
        relocated = checkouts.relocated(entry) if os.path.isabs(entry) else None
        if relocated is not None:
            leads_elsewhere = True
            sys.path[index] = relocated
            # The package's metadata may be there alone. `Redirect` lets no code through.
            sys.path.append(entry)
    for record, folder, is_editable in local_installs():
        relocated = checkouts.relocated(folder)
        if is_editable:
            leads_elsewhere = leads_elsewhere or relocated is not None
        elif checkouts.home_of(folder) is not None:
            source = newer_source(record, relocated or folder)
            if source is not None:
                sys.path.insert(0, source)
    if leads_elsewhere:
        sys.meta_path.insert(0, Redirect(checkouts))  # type: ignore[arg-type]


def run_the_one_that_this_hides() -> None:
    rest = [entry for entry in sys.path if not os.path.isfile(os.path.join(entry, "checkouts"))]
    spec = PathFinder.find_spec("sitecustomize", rest)
    if spec is not None and spec.loader is not None:
        module = module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


try:
    run_the_one_that_this_hides()
finally:
    point_at_worktree()
