"""Stores that fill up over the weeks, and what lies in them."""

import contextlib
import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import WIKIPARQ, environment, wikiparq
from servers import wait_for
from small_dumps import item, json_lines, noisy_items, official, terms

WEEKS = ["20260105", "20260112", "20260119", "20260126", "20260202", "20260209"]
ENGLISH = "main/labels/en/part-0-of-1.parquet"
ID_LETTERS = {"item": "Q", "lexeme": "L", "mediainfo": "M"}


@dataclass(frozen=True)
class Dump:
    """A source, and the filters to release it with. One that is `cut` ends as `head` leaves it."""

    date: str | None = None
    entities: int = 100
    kind: str = "item"
    cut: bool = False
    filters: tuple[str, ...] = ()

    def entity(self, number):
        labels = terms(en=f"number {number} of {self.date}")
        return item(number, labels=labels, type=self.kind, id=f"{ID_LETTERS[self.kind]}{number}")

    def write(self, folder):
        text = official(map(self.entity, range(1, self.entities + 1)))
        path = folder / f"dump-{self.date or 'trial'}.json"
        path.write_bytes(text.removesuffix(b"\n]\n") + b",\n" if self.cut else text)
        return path

    def release(self, store, *flags, command="release", **options):
        """The source is written beside the store."""
        return store(command, self.write(store.root.parent), *self.filters, *flags, **options)


def contents(folder):
    """Each file's bytes and each link's target, by path. Links are not followed."""
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def save(path, content=b"my own work\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def latest(store):
    pointer = store.root / "latest.json"
    return json.loads(pointer.read_text())["name"] if pointer.exists() else None


def folders(store):
    """The names in a store, be they releases or not."""
    return {path.name for path in store.root.iterdir()} - {"_work", "latest.json"}


def states(store):
    return {entry["name"]: entry["state"] for entry in json.loads(store("list", "--json").stdout)}


def paste(text, verb, **options):
    """Runs the one command with this verb that a message offers."""
    (command,) = set(re.findall(rf"wikiparq ({verb} [^`\r\n]*)", text))
    return wikiparq(*shlex.split(command), **options)


@contextlib.contextmanager
def in_background(store, *arguments, env=None, **options):
    command = [WIKIPARQ, *map(str, arguments), "--store", store.root, "--name", store.name]
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
    with subprocess.Popen(command, env=environment(**env or {}), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def from_an_open_pipe(store, **options):
    """A release that has done a chunk, and waits for more."""
    with in_background(store, "release", "-", "--chunk-size", "1MB", stdin=subprocess.PIPE, **options) as process:
        process.stdin.write(json_lines(noisy_items(600, 10_000)))
        process.stdin.flush()
        wait_for((store.work / "state/partition-0").exists, "the first chunk")
        wait_for((store.work / "state/heartbeat").exists, "a heartbeat")
        yield process
