"""`cargo install` gives a binary that needs nothing from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SAMPLE, assert_matches_model, environment


def commit_checkout(repository):
    """Makes a repository of the checkout as it is. Equal files give an equal commit, which cargo builds only once."""
    shutil.rmtree(repository, ignore_errors=True)
    who = {"NAME": "wikiparq", "EMAIL": "wikiparq@example.invalid", "DATE": "2026-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in who.items()}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "--quiet", repository], env=env, check=True)
    for words in (["add", "--all"], ["commit", "--quiet", "--message", "The checkout"]):
        git = ["git", "--git-dir", repository / ".git", "--work-tree", ROOT, *words]
        subprocess.run(git, cwd=ROOT, env=env, check=True)


@pytest.mark.timeout(3600)
def test_an_installed_binary_converts_a_dump_with_no_options(tmp_path):
    # cargo installs with this folder too, so only the project's own crates are compiled again.
    repository = Path(os.environ["CARGO_TARGET_DIR"], "repository")
    commit_checkout(repository)
    install = ["cargo", "install", "--locked", "--git", repository.as_uri(), "wikiparq", "--root", tmp_path]
    subprocess.run(install, cwd=tmp_path, check=True)

    shutil.copy(SAMPLE, tmp_path / "dump.json")
    subprocess.run([tmp_path / "bin/wikiparq", "release", "dump.json"], cwd=tmp_path, env=environment(), check=True)
    assert_matches_model(SAMPLE, tmp_path / "wikiparq-store/dump")
