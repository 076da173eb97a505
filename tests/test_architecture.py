"""Dependencies point one way, and only the command line talks to the user."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest
from harness import ROOT

CRATES = sorted(path.parent.name for path in ROOT.glob("*/src"))
USE = re.compile(r"^ *(pub\S* )?use ([^;]+);", re.MULTILINE)


def modules_of(crate):
    """The code of each module without its comments and unit tests, by its path in the crate."""
    modules = {}
    for file in (ROOT / crate / "src").rglob("*.rs"):
        path = file.relative_to(ROOT / crate / "src").with_suffix("").parts
        if path[-1] not in ("main", "tests"):
            code = re.sub(r"^ *//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0], flags=re.MULTILINE)
            modules[tuple(name for name in path if name not in ("mod", "lib"))] = code
    return modules


def paths_in(use):
    """The paths that a `use` brings in."""
    stem, _, names = use.rpartition("{") if use.count("{") == 1 else ("", "", use)
    paths = (re.findall(r"\w+", (stem + name).split(" as ")[0]) for name in names.split(",") if name.strip(" }\n"))
    return [tuple(path[:-1] if path[-1] == "self" else path) for path in paths]


def definer(modules, module, path):
    """The module of this crate that defines what `path` names in `module`, past any re-exports."""
    if path[0] not in ("crate", "self", "super") and (*module, path[0]) not in modules:
        return None
    for name in path:
        if name in ("crate", "self", "super"):
            module = {"crate": (), "self": module, "super": module[:-1]}[name]
        elif (*module, name) in modules:
            module = (*module, name)
        else:
            exports = (path for public, use in USE.findall(modules[module]) if public for path in paths_in(use))
            return next((definer(modules, module, path) for path in exports if path[-1] == name), module)
    return module


def imports_of(modules, module):
    body = USE.sub("", modules[module])
    paths = [tuple(path.split("::")) for path in re.findall(r"(?<!in )\b(?:crate|super)(?:::\w+)+", body)]
    paths += [(name,) for name in re.findall(r"(?<!::)\b(\w+)::", body) if (*module, name) in modules]
    for public, use in USE.findall(modules[module]):
        paths += [path for path in paths_in(use) if not public or re.search(rf"(?<!mod )\b{path[-1]}\b", body)]
    return {definer(modules, module, path) for path in paths} - {None, module}


@pytest.mark.parametrize("crate", CRATES)
def test_no_files_or_folders_import_each_other(crate):
    modules, needs = modules_of(crate), defaultdict(set)
    for module in modules:
        for other in imports_of(modules, module):
            # Seen from the folder that holds both, each is a file or a folder of its own.
            shared = next((at for at, pair in enumerate(zip(module, other, strict=False)) if pair[0] != pair[1]), None)
            if shared is None:
                shared = min(len(module), len(other))
                own, needed = ((*path, "mod") if len(path) == shared else path for path in (module, other))
            else:
                own, needed = module, other
            needs["::".join(own[: shared + 1])].add("::".join(needed[: shared + 1]))
    assert needs
    TopologicalSorter(needs).prepare()


@pytest.mark.parametrize("crate", CRATES)
def test_only_the_command_line_prints_or_exits(crate):
    talks = re.compile(r"\b(?:e?print(?:ln)?!|stdout\(\)|process::exit|\.exit\(\)|dialoguer|ProgressBar)")
    assert [module for module, code in modules_of(crate).items() if module[:1] != ("cli",) and talks.search(code)] == []
