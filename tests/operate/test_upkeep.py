"""Looking after a store: status, resume, cancel, list, delete, prune, verify and download."""

import contextlib
import hashlib
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from harness import QUIRKS, WIKIPARQ, assert_matches_model, environment, parquet_hashes, tool, wikiparq
from operating import SETS, TABLES, Store, flip_bit, stamps
from servers import wait_for
from small_dumps import item, json_lines, noisy_items
from small_world import write_dump

WEEKS = ["20260105", "20260112", "20260119", "20260126"]
ENGLISH = "main/labels/en/part-0-of-1.parquet"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("sample"))
    store("release", QUIRKS)
    return store


@pytest.fixture
def store(sample, tmp_path):
    """A promoted release that the test may change."""
    return sample.copy(tmp_path / "a store")


@pytest.fixture(scope="module")
def four_weeks(tmp_path_factory):
    """The newest dump is converted first, so the order of promotion is not that of the dates."""
    folder = tmp_path_factory.mktemp("weeks")
    for week in reversed(WEEKS):
        Store(folder / "store", week)("release", write_dump(folder / f"dump-{week}.json", [item(1)]))
    return Store(folder / "store", WEEKS[-1])


@pytest.fixture
def weekly(four_weeks, tmp_path):
    return four_weeks.copy(tmp_path / "store")


@pytest.fixture
def failed(tmp_path):
    """A release that a broken chunk stopped, what it said, and the way to mend the chunk."""
    tool("make-processed", QUIRKS, tmp_path / "tables", "--chunk", 4)
    chunk, store = tmp_path / "tables/main/claims/chunk_1.parquet", Store(tmp_path / "a 'store'")
    sound = chunk.read_bytes()
    chunk.write_bytes(sound[:100])
    return store, store("release", tmp_path / "tables", expect=1).stderr, lambda: chunk.write_bytes(sound)


@contextlib.contextmanager
def started(store, *arguments, **streams):
    command = [WIKIPARQ, *arguments, "--store", store.root, "--name", store.name]
    with subprocess.Popen(command, env=environment(), **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def running(store):
    """A release from a pipe, which runs for as long as the pipe is open."""
    with started(
        store, "release", "-", "--chunk-size", "1MB", stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(json_lines(noisy_items(600, 10_000)))
        process.stdin.flush()
        wait_for((store.work / "state/partition-0").exists, "the first chunk")
        wait_for((store.work / "state/heartbeat").exists, "a heartbeat")
        yield process


def listed(store):
    return {entry["name"]: entry for entry in json.loads(store("list", "--json").stdout)}


def names_on_disk(store):
    published, work = ({path.name for path in folder.glob("[!_]*/")} for folder in (store.root, store.root / "_work"))
    assert published <= work
    return sorted(work)


def test_status_follows_chunks_groups_and_each_sets_stages(tmp_path):
    def stages(status, set_name):
        (report,) = [report for report in status["sets"] if report["set"] == set_name]
        return {table["table"]: table["stage"] for table in report["tables"]}

    source, store = shutil.copy(QUIRKS, tmp_path), Store(tmp_path / "store")
    store("partition", source, "--chunk-size", "3kB")
    os.remove(source)
    seen = [store.status()]
    for stage in (["group"], ["finalise", "--set", "main"], ["finalise", "--set", "scholar"], ["resume"]):
        store(*stage)
        seen.append(store.status())
    partitioned, grouped, waiting, half, promoted = seen

    assert [status["state"] for status in seen] == ["unfinished"] * 4 + ["promoted"]
    assert not any(status["coordinator_alive"] or status["failures"] for status in seen)
    assert partitioned["chunks"] == {"done": 5, "total": 5}
    assert partitioned["source_bytes_per_second"] > 0 and partitioned["seconds_left"] > 0
    assert (partitioned["groups"]["done"], grouped["groups"]) == (0, {"done": 1, "total": 1})
    assert stages(waiting, "main") == dict.fromkeys([*TABLES, "refs"], "sorted") | {"claims_labels": "waiting"}
    assert "sorted" not in stages(waiting, "scholar").values()
    assert [report["finalised"] for report in half["sets"]] == [False, True]
    assert 0 < partitioned["progress"] < waiting["progress"] < half["progress"] < promoted["progress"] == 1


def test_status_shows_a_failures_cause_worker_attempts_and_time(failed):
    store, _, _ = failed
    status, text = store.status(), store("status").stdout
    (failure,) = status["failures"]
    assert status["state"] == listed(store)[store.name]["state"] == "failed"
    assert failure["task"] == "main chunk_1" and "main/claims/chunk_1.parquet" in failure["cause"]
    assert failure["worker"] and failure["attempts"] >= 1
    assert abs(datetime.now(UTC) - datetime.fromisoformat(failure["time"])) < timedelta(hours=1)
    assert all(str(value) in text for value in failure.values())
    assert [(report["chunks"]["done"], report["chunks"]["total"]) for report in status["sets"]] == [(3, 4), (1, 1)]


def test_status_knows_whether_a_coordinator_is_alive(tmp_path):
    store = Store(tmp_path)
    with running(store):
        status = store.status()
        assert (status["state"], status["coordinator_alive"], status["chunks"]["total"]) == ("running", True, None)
        assert f"{status['coordinator']} is alive" in store("status").stdout
    wait_for(lambda: not store.status()["coordinator_alive"], "the coordinator to be missed")
    assert store.status()["state"] == "unfinished"


def test_watch_reports_until_the_release_is_promoted(tmp_path):
    store = Store(tmp_path)
    with running(store) as release, started(store, "status", "--watch", "--json", stdout=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline())["state"] == "running"
        release.stdin.close()
        assert json.loads(watch.stdout.readlines()[-1])["state"] == "promoted"
        assert watch.wait() == release.wait() == 0


def test_a_failure_prints_the_command_that_resumes_it(failed, tmp_path):
    store, said, mend = failed
    (command,) = re.findall(r"wikiparq (resume .*)", said)
    assert command in store("status").stdout
    assert command in wikiparq(*shlex.split(command), expect=1).stderr
    mend()
    wikiparq(*shlex.split(command))
    assert_matches_model(QUIRKS, store.published)
    assert store.status()["failures"] == []


def test_resume_needs_no_argument_and_keeps_the_plans_options(tmp_path):
    options, store = ("--languages", "no", "--chunk-size", "2kB", "--part-size", "1kB"), Store(tmp_path / "store")
    shutil.copy(QUIRKS, tmp_path)
    store("partition", QUIRKS.name, *options, cwd=tmp_path)
    (store.work / "state/partition-2").unlink()
    wikiparq("resume", env={"WIKIPARQ_STORE": store.root}, cwd=store.root)
    store.named("whole")("release", QUIRKS, *options)
    assert parquet_hashes(store.published) == parquet_hashes(store.named("whole").published)


def test_cancel_stops_a_running_release(tmp_path):
    store = Store(tmp_path)
    with running(store) as release:
        store("cancel")
        assert release.wait() == 1 and b"cancelled" in release.stderr.read()
    assert store.status()["state"] == "cancelled" and not store.published.exists()


def test_a_cancelled_release_can_be_resumed_and_a_promoted_one_cannot_be_cancelled(tmp_path):
    store = Store(tmp_path)
    store("partition", QUIRKS)
    done = stamps(store.work, "partition-*")
    assert "wikiparq resume" in store("cancel").stdout
    store("resume")
    assert stamps(store.work, "partition-*") == done
    assert_matches_model(QUIRKS, store.published)
    assert "promoted" in store("cancel", expect=1).stderr


@pytest.mark.parametrize("command", ["status", "resume", "cancel", "group", "finalise", "promote", "verify"])
def test_a_release_that_is_not_there_is_reported(sample, tmp_path, command):
    assert "other" in sample.named("other")(command, expect=1).stderr
    assert "no promoted release" in wikiparq(command, "--store", tmp_path / "none", expect=1).stderr
    assert not (tmp_path / "none").exists()


def test_list_shows_releases_in_order_with_state_and_size(weekly):
    weekly.named("begun")("partition", QUIRKS)
    entries, text = listed(weekly), weekly("list").stdout
    assert list(entries) == [*WEEKS, "begun"] == [line.split()[0] for line in text.splitlines()[1:]]
    assert [entry["state"] for entry in entries.values()] == ["promoted"] * 4 + ["unfinished"]
    assert [name for name, entry in entries.items() if entry["latest"]] == WEEKS[-1:]
    for name, entry in entries.items():
        for field, folder in (("size", weekly.named(name).published), ("work_size", weekly.named(name).work)):
            assert entry[field] == sum((folder / path).stat().st_size for path in stamps(folder))


def test_delete_removes_one_release_and_its_work(weekly):
    weekly.named(WEEKS[0] + "0")("partition", QUIRKS)
    others = {path: stamp for path, stamp in stamps(weekly.root).items() if f"{WEEKS[0]}/" not in path}
    weekly("delete", WEEKS[0], "--yes")
    assert stamps(weekly.root) == others
    weekly("delete", WEEKS[0] + "0", "--yes")
    assert names_on_disk(weekly) == WEEKS[1:]


def test_delete_leaves_the_latest_and_what_is_not_a_release(weekly):
    (weekly.root / "photos").mkdir()
    (weekly.root / "photos/cat.jpg").touch()
    before = stamps(weekly.root)
    assert "latest" in weekly("delete", WEEKS[-1], "--yes", expect=1).stderr
    assert "no release" in weekly("delete", "photos", "--yes", expect=1).stderr
    for name in ("..", "_work", "latest.json", f"{WEEKS[0]}/main"):
        weekly("delete", name, "--yes", expect=2)
    assert stamps(weekly.root) == before


def test_a_running_release_is_not_deleted(weekly):
    with running(weekly.named("busy")) as release:
        assert "running" in weekly("delete", "busy", "--yes", expect=1).stderr
        weekly("prune", "--keep", 0, "--yes")
        release.stdin.close()
        assert release.wait() == 0
    assert names_on_disk(weekly) == [WEEKS[-1], "busy"]


def test_the_parent_of_a_running_subset_is_not_deleted(weekly, tmp_path):
    (tmp_path / "ids").write_text("Q1\n")
    # It runs for as long as it waits for its broker.
    subset = ["subset", "--to", "few", "--ids", tmp_path / "ids", "--amqp", "amqp://127.0.0.1:1"]
    with started(weekly.named(WEEKS[0]), *subset, stderr=subprocess.DEVNULL):
        wait_for((weekly.named("few").work / "state/heartbeat").exists, "the subset to start")
        assert "few" in weekly("delete", WEEKS[0], "--yes", expect=1).stderr
        weekly("prune", "--keep", 0, "--yes")
    assert names_on_disk(weekly) == [WEEKS[0], WEEKS[-1], "few"]


@pytest.mark.parametrize("command", [("delete", WEEKS[0]), ("prune", "--keep", "3")], ids=["delete", "prune"])
def test_removal_asks_first(weekly, command):
    assert "--yes" in weekly(*command, expect=1).stderr
    for answer, code, left in ((b"\n", 1, WEEKS), (b"n\n", 1, WEEKS), (b"y\n", 0, WEEKS[1:])):
        screen, terminal = pty.openpty()
        with started(weekly, *command, stdin=terminal, stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            while b"[y/N]" not in shown:
                shown += os.read(screen, 1000)
            os.write(screen, answer)
            assert WEEKS[0].encode() in shown and process.wait() == code
        os.close(screen)
        assert names_on_disk(weekly) == left


@pytest.mark.parametrize(("keep", "left"), [(9, WEEKS), (2, WEEKS[2:]), (0, WEEKS[3:])])
def test_prune_keeps_the_newest_dumps(weekly, keep, left):
    weekly("prune", "--keep", keep, "--yes")
    assert names_on_disk(weekly) == left


def test_prune_keeps_the_latest_filtered_releases_and_new_unfinished_ones(weekly, tmp_path):
    for name, week, *command in (
        ("filtered", "20250101", "release", "--languages", "en"),
        ("abandoned", "20250101", "partition"),
        ("next", "20260202", "partition"),
    ):
        weekly.named(name)(*command, write_dump(tmp_path / f"dump-{week}.json", [item(1)]))
    weekly.named(WEEKS[0])("promote")
    weekly("prune", "--keep", 1, "--yes")
    assert names_on_disk(weekly) == [WEEKS[0], WEEKS[-1], "filtered", "next"]


def test_a_source_without_a_date_displaces_no_dump(weekly):
    for name in ("first-try", "second-try"):
        weekly.named(name)("release", QUIRKS)
    weekly("prune", "--keep", 1, "--yes")
    assert names_on_disk(weekly) == [WEEKS[-1], "second-try"]


def edit_manifest(store, path, /, **changes):
    manifest = store.manifest
    next(file for file in manifest["files"] if file["path"] == path).update(changes)
    (store.published / "manifest.json").write_text(json.dumps(manifest))


def replace_part(store, path, content, **changes):
    """Changes a part so that its size and hash still agree with the manifest."""
    (store.published / path).write_bytes(content)
    edit_manifest(store, path, size=len(content), sha256=hashlib.sha256(content).hexdigest(), **changes)


def test_verify_passes_a_sound_release(sample):
    assert f"{len(sample.manifest['files'])} files" in wikiparq("verify", "--store", sample.root).stdout


def test_verify_names_each_bad_file(store):
    paths = {table: f"main/{table}/all/part-0-of-1.parquet" for table in ("claims", "entities")}
    paths |= {language: f"main/labels/{language}/part-0-of-1.parquet" for language in ("en", "de", "no", "mul", "new")}
    files = {name: store.published / path for name, path in paths.items()}
    shutil.copytree(files["de"].parent, files["new"].parent)
    flip_bit(files["claims"])
    files["entities"].unlink()
    files["de"].write_bytes(files["de"].read_bytes()[:-1])
    edit_manifest(store, paths["no"], rows=99)
    replace_part(store, paths["mul"], b"not Parquet")
    pq.write_table(pq.read_table(files["en"]).take([0, 2, 1, 3, 4]), files["en"])
    replace_part(store, paths["en"], files["en"].read_bytes())

    faults = dict(line.split(": ", 1) for line in store("verify", expect=1).stdout.splitlines())
    words = {"claims": "SHA-256", "entities": "missing", "de": "size", "no": "rows", "en": "order", "new": "manifest"}
    assert set(faults) == set(paths.values())
    assert all(word in faults[paths[name]] for name, word in words.items()), faults


def test_verify_checks_the_order_across_parts(tmp_path):
    store = Store(tmp_path / "store")
    store("release", write_dump(tmp_path / "dump.json", noisy_items(100, 100)), "--part-size", "1kB")
    first, second, *_ = (file for file in store.manifest["files"] if file["table"] == "labels")
    facts = {name: first[name] for name in ("rows", "min_id", "max_id")}
    replace_part(store, second["path"], (store.published / first["path"]).read_bytes(), **facts)
    (fault,) = store("verify", expect=1).stdout.splitlines()
    assert fault.startswith(second["path"]) and first["path"] in fault


def test_download_makes_a_copy_that_is_a_release(sample, tmp_path):
    copy = Store(tmp_path, "copy")
    sample("download", copy.published)
    assert set(stamps(copy.published)) == set(stamps(sample.published))
    assert parquet_hashes(copy.published) == parquet_hashes(sample.published)
    assert copy.manifest == sample.manifest
    assert {path.name for path in copy.published.iterdir()} == {path.name for path in sample.published.iterdir()}
    copy("verify")


def test_download_fetches_only_what_is_missing_or_damaged(sample, tmp_path):
    claims = "main/claims/all/part-0-of-1.parquet"
    sample("download", tmp_path)
    flip_bit(tmp_path / claims)
    for lost in (ENGLISH, "manifest.json"):
        (tmp_path / lost).unlink()
    before = stamps(tmp_path, "*.parquet")
    sample("download", tmp_path)
    assert {path for path, _ in stamps(tmp_path, "*.parquet").items() - before.items()} == {ENGLISH, claims}
    assert parquet_hashes(tmp_path) == parquet_hashes(sample.published)


def test_download_refuses_a_damaged_file_and_goes_on_once_it_is_mended(store, tmp_path):
    copy = tmp_path / "copy"
    flip_bit(store.published / ENGLISH)
    assert ENGLISH in store("download", copy, expect=1).stderr
    assert not (copy / ENGLISH).exists() and not (copy / "manifest.json").exists()
    flip_bit(store.published / ENGLISH)
    store("download", copy)
    assert set(stamps(copy)) == set(stamps(store.published))


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        (["--set", "scholar"], "scholar/"),
        (["--tables", "links,claims"], r"\w+/(links|claims)/"),
        (["--languages", "no"], r"\w+/(links|claims|entities|\w+/(no|mul))/"),
        (["--set", "main", "--tables", "labels", "--languages", "de,no"], "main/labels/(de|no|mul)/"),
    ],
)
def test_download_can_be_narrowed_and_widened_again(sample, tmp_path, flags, pattern):
    copy, hashes = Store(tmp_path, "copy"), parquet_hashes(sample.published)
    sample("download", copy.published, *flags)
    assert parquet_hashes(copy.published) == {path: sha for path, sha in hashes.items() if re.match(pattern, path)}
    copy("verify")
    for name in SETS:
        sample("download", copy.published, "--set", name)
    assert copy.manifest == sample.manifest


def test_download_does_not_mix_releases_or_copy_nothing(sample, four_weeks, tmp_path):
    assert "--tables" in sample("download", tmp_path, "--set", "scholar", "--tables", "links", expect=1).stderr
    four_weeks("download", tmp_path)
    before = stamps(tmp_path)
    assert WEEKS[-1] in sample("download", tmp_path, expect=1).stderr
    assert stamps(tmp_path) == before


def test_download_writes_nothing_outside_its_folder(store, tmp_path):
    shutil.copy(store.published / ENGLISH, store.root / "part-0-of-1.parquet")
    edit_manifest(store, ENGLISH, path="../part-0-of-1.parquet")
    store("download", tmp_path / "into/copy", expect=1)
    assert not (tmp_path / "into/part-0-of-1.parquet").exists()
