"""A folder store as its operator sees it, and small inputs to fill one with."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness import model, wikiparq
from small_dumps import flipped

SETS = ("main", "scholar")
TABLES = tuple(model.KEY_COLUMN)


@dataclass
class Store:
    """Calling it runs a command on it. Its properties are those of the release `name`."""

    root: Path
    name: str = "r"

    def __call__(self, *arguments, **options):
        return wikiparq(*arguments, "--store", self.root, "--name", self.name, **options)

    def named(self, name):
        return Store(self.root, name)

    def copy(self, root):
        return Store(shutil.copytree(self.root, root), self.name)

    def finish(self):
        self("finalise")
        self("promote")

    def status(self):
        return json.loads(self("status", "--json").stdout)

    @property
    def published(self):
        return self.root / self.name

    @property
    def work(self):
        return self.root / "_work" / self.name

    @property
    def manifest(self):
        return json.loads((self.published / "manifest.json").read_text())


def stamps(folder, pattern="*"):
    """What tells each file under a folder from another that was written in its place."""
    files = {str(path.relative_to(folder)): path.stat() for path in folder.rglob(pattern) if path.is_file()}
    return {path: (stat.st_ino, stat.st_mtime_ns) for path, stat in files.items()}


def flip_bit(path, offset=None):
    """Damages a file, by default in its middle, and keeps its size."""
    content = path.read_bytes()
    path.write_bytes(flipped(content, len(content) // 2 if offset is None else offset))
