"""Whatever is done to a store, in any order, no byte of the user's is lost and the latest release verifies.

A sequence depends only on its seed. `WIKIPARQ_SEED=7` replays one, and `WIKIPARQ_SEED=0-99` runs many.
"""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import wikiparq
from operating import Store
from stores import ENGLISH, WEEKS, Dump, contents, latest

STEPS = 40
BOUNDS = os.environ.get("WIKIPARQ_SEED", "1-3").split("-")
SEEDS = range(int(BOUNDS[0]), int(BOUNDS[-1]) + 1)
NAMES = ["a", "b", "c", "d", "e", "f"]
PLACES = [
    "{}",
    "{}/main",
    "{}/main/labels/en",
    "_work/{}",
    "_work/{}/state",
    "_work/{}/source",
    "_work/{}/main/results",
]


class Operator:
    """Takes random steps, and remembers what is the user's own."""

    def __init__(self, folder, seed):
        self.folder, self.store, self.rng = folder, Store(folder / "store"), random.Random(seed)
        self.mine, self.copies, self.weeks = {}, set(), 0
        for path in ("elsewhere/thesis.txt", "elsewhere/part-0-of-1.parquet", "project/views.sql", "store/notes.txt"):
            self.write(folder / path)

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.mine[path] = self.rng.randbytes(16)
        path.write_bytes(self.mine[path])

    def link(self, path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.mine[path] = Path(target)
        path.symlink_to(target)

    def is_taken(self, name):
        return any(os.path.lexists(folder / name) for folder in (self.store.root, self.store.root / "_work"))

    def used_name(self):
        return self.rng.choice([name for name in NAMES if self.is_taken(name)] or NAMES)

    def new_name(self):
        """Now and then it is not new."""
        free = [name for name in NAMES if not self.is_taken(name)]
        return self.rng.choice(free if free and self.rng.random() < 0.8 else NAMES)

    def run(self, *arguments, **options):
        """A command may be refused, but it may not crash."""
        done = wikiparq(*arguments, "--store", self.store.root, expect=None, **options)
        print("wikiparq", *arguments, "->", done.returncode)
        assert done.returncode in (0, 1) and "panicked" not in done.stderr, done.stderr
        return done.returncode == 0

    def release(self):
        self.weeks += 1
        date, filters = f"2026{self.weeks // 28 + 1:02}{self.weeks % 28 + 1:02}", ("--languages", "en")
        odd = [Dump(WEEKS[0]), Dump(None, 5), Dump(date, 50), Dump(date, cut=True), Dump(date, kind="lexeme")]
        dump = self.rng.choice([Dump(date)] * 6 + [*odd, Dump(date, filters=filters)])
        command, flags = self.rng.choice(["release"] * 5 + ["partition"]), self.rng.choice([[], ["--restart"]])
        print(dump)
        return self.run(command, dump.write(self.folder), "--name", self.new_name(), *dump.filters, *flags)

    def subset(self):
        return self.run("subset", "--name", self.used_name(), "--to", self.new_name(), "--ids", "-", input=b"Q1\n")

    def download(self):
        inside = self.store.root / self.new_name()
        target = self.rng.choice([inside, inside, self.folder / "project", self.folder / "copy"])
        flags, is_new = self.rng.choice([[], ["--tables", "labels"]]), not target.exists()
        name = self.used_name()
        is_done = self.run("download", target, "--name", name, *flags)
        if is_done and is_new and target == inside and flags:
            self.copies.add(target.name)
        return is_done

    def promote(self):
        return self.run("promote", "--name", self.used_name())

    def delete(self):
        name = self.used_name()
        if is_done := self.run("delete", name, "--yes"):
            self.copies.discard(name)
        return is_done

    def prune(self):
        copies, newest = {name: contents(self.store.root / name) for name in self.copies}, latest(self.store)
        assert self.run("prune", "--keep", self.rng.randrange(3), "--yes")
        assert {name: contents(self.store.root / name) for name in copies} == copies
        assert latest(self.store) == newest
        return True

    def own_place(self):
        """A new path in or around a release, which is not reached through an alias."""
        name = self.used_name()
        place = "." if (self.store.root / name).is_symlink() else self.rng.choice(PLACES).format(name)
        path = self.store.root / place / f"mine-{len(self.mine)}{self.rng.choice(['', '.txt', '.parquet'])}"
        print("the user makes", path)
        return path

    def save_a_file(self):
        self.write(self.own_place())

    def make_a_link(self):
        targets = [self.folder / "elsewhere", self.store.root / self.used_name(), self.store.root / "a" / ENGLISH]
        self.link(self.own_place(), self.rng.choice(targets))

    def make_an_alias(self):
        name, target = self.new_name(), self.used_name()
        if not self.is_taken(name) and name != target:
            print("ln -s", target, name)
            self.link(self.store.root / name, target)

    def make_a_copy(self):
        copy, original = self.store.named(self.new_name()), self.store.named(self.used_name())
        if not self.is_taken(copy.name) and (original.published / "manifest.json").exists():
            print("cp -a", original.name, copy.name)
            shutil.copytree(original.published, copy.published, symlinks=True)
            if copy.manifest["name"] != copy.name:
                self.copies.add(copy.name)

    def step(self):
        """Whether a command did its work."""
        commands = [self.release] * 4 + [self.subset, self.download, self.promote] + [self.delete, self.prune] * 2
        by_hand = [self.save_a_file, self.save_a_file, self.make_a_link, self.make_an_alias, self.make_a_copy]
        return bool(self.rng.choice(commands + by_hand)())

    def check(self):
        for path, content in self.mine.items():
            assert os.path.lexists(path), f"{path} is lost"
            assert (path.readlink() if path.is_symlink() else path.read_bytes()) == content, f"{path} has changed"
        assert wikiparq("verify", "--store", self.store.root).stdout.startswith(f"{latest(self.store)} ")


@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_commands_loses_a_users_byte_or_the_latest_release(tmp_path, seed):
    operator, done = Operator(tmp_path, seed), 0
    Dump(WEEKS[0]).release(operator.store.named(NAMES[0]))
    for _ in range(STEPS):
        done += operator.step()
        operator.check()
    assert done >= 5
