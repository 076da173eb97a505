"""Inputs that many tests share."""

import pytest
from harness import REAL_DATA, SAMPLE, tool


@pytest.fixture(scope="session")
def make_dump(tmp_path_factory):
    """make_dump(mb, seed) is the path of a dump with the official framing. Its .gz and .bz2 lie beside it."""
    made = {}

    def make(mb, seed=1):
        if (mb, seed) not in made:
            path = tmp_path_factory.mktemp("dump") / "dump.json"
            tool("make-dump", path, "--mb", mb, "--seed", seed, "--member-mb", 1, "--from", SAMPLE)
            made[mb, seed] = path
        return made[mb, seed]

    return make


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("the folder of real entities is absent")
    return REAL_DATA
