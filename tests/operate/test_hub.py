"""`publish`, against a mock Hub on loopback."""

import pytest
from harness import QUIRKS, wikiparq
from mock_hub import MAX_PREUPLOADS, TOKEN, MockHub, Refusal
from operating import SETS, TABLES, Store, flip_bit, stamps
from small_dumps import item, terms
from small_world import write_dump

LABELS = "team/wd-main-labels"
BATCH_FILES = 50
# More files than two batches hold.
LANGUAGES = [f"x{number}" for number in range(120)]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """The sample, and two weeks of labels. The second changes most languages, keeps ten, and drops ten."""
    folder = tmp_path_factory.mktemp("hub")
    store = Store(folder / "store", "sample")
    store("release", QUIRKS)
    old = dict.fromkeys(LANGUAGES, "old")
    new = dict.fromkeys(LANGUAGES[:10], "old") | dict.fromkeys(LANGUAGES[10:-10], "new")
    for name, labels in (("old", old), ("new", new)):
        store.named(name)(
            "release", write_dump(folder / f"{name}.json", [item(1, labels=terms(**labels))]), "--tables", "labels"
        )
    return store


@pytest.fixture
def hub():
    with MockHub() as hub:
        yield hub


@pytest.fixture
def publish(hub, tmp_path):
    def run(store, *flags, token=TOKEN, **options):
        env = {"HF_ENDPOINT": hub.url, "HF_TOKEN": token, "HF_HOME": tmp_path / "hf"}
        return store("publish", "--to", "team/wd", *flags, env=env, **options)

    return run


def table_files(store, set_name="main", table="labels"):
    folder = store.published / set_name / table
    return {path: (folder / path).read_bytes() for path in stamps(folder)}


def ours(files):
    return {path: content for path, content in files.items() if path != ".gitattributes"}


def assert_published(hub, store, set_name="main", table="labels"):
    dataset, files = hub.datasets[f"team/wd-{set_name}-{table}"], table_files(store, set_name, table)
    assert ours(dataset.branches["main"]) == ours(dataset.tags[store.name]) == files
    assert list(dataset.branches) == ["main"]


def refuse_from(hub, count):
    """Lets `count` more requests through."""
    limit = len(hub.requests) + count

    def before(_):
        if len(hub.requests) >= limit:
            raise Refusal(400)

    hub.before = before


def test_each_set_and_table_becomes_a_tagged_dataset(hub, publish, releases):
    publish(releases)
    assert len(hub.datasets) == len(SETS) * len(TABLES)
    for set_name in SETS:
        for table in TABLES:
            assert_published(hub, releases, set_name, table)


def test_a_large_table_goes_to_a_branch_in_batches(hub, publish, releases):
    old = releases.named("old")
    publish(old)
    *batches, last = [commit for commit in hub.commits if commit.dataset == LABELS]
    assert len(batches) > 2 and all(batch.revision != "main" and len(batch.added) <= BATCH_FILES for batch in batches)
    assert last.revision == "main" and ours(batches[-1].files) == table_files(old)
    assert_published(hub, old)


def test_a_table_may_have_more_files_than_one_preupload_takes(hub, publish, tmp_path):
    labels = terms(**{f"x{number}": "one" for number in range(MAX_PREUPLOADS + 1)})
    store = Store(tmp_path / "store")
    store("release", write_dump(tmp_path / "wide.json", [item(1, labels=labels)]), "--tables", "labels")
    publish(store)
    assert_published(hub, store)
    assert [commit.revision for commit in hub.commits if commit.dataset == LABELS].count("main") == 1


def test_a_token_that_may_not_create_repositories_writes_to_those_that_exist(hub, publish, releases):
    publish(releases.named("old"))
    hub.may_create = False
    publish(releases.named("new"))
    assert_published(hub, releases.named("new"))


def test_a_part_is_read_once_to_be_hashed_and_once_to_be_sent(hub, tmp_path, s3, bucket, proxy):
    dump = write_dump(tmp_path / "wide.json", [item(1, labels=terms(**dict.fromkeys(LANGUAGES, "one")))])
    store = ["--store", f"s3://{bucket.name}/store", "--name", "r"]
    wikiparq("release", dump, "--tables", "labels", *store, env=s3.env)
    env = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path / "hf"}
    wikiparq("publish", "--to", "team/wd", *store, env=s3.env | proxy.env | env)
    assert 0 < sum(request.matches("GET", "/main/labels/x7/") for request in proxy.requests) <= 2


@pytest.mark.parametrize("name", ["sample", "old"])
def test_a_second_publish_uploads_nothing(hub, publish, releases, name):
    publish(releases.named(name))
    hub.requests.clear()
    lines = publish(releases.named(name)).stdout.splitlines()
    assert lines and all(line.endswith("up to date") for line in lines)
    assert not {"preupload", "commit"} & {request.action for request in hub.requests}
    assert_published(hub, releases.named(name))


def test_a_changed_card_alone_is_pushed(hub, publish, releases, tmp_path):
    store = releases.copy(tmp_path / "store")
    publish(store)
    hub.commits.clear()
    flip_bit(store.published / "main/labels/README.md")
    publish(store)
    assert [(commit.dataset, commit.added, commit.deleted) for commit in hub.commits] == [
        (LABELS, {"README.md"}, set())
    ]
    assert_published(hub, store)


def test_the_next_release_sends_what_differs_and_removes_stale_parts(hub, publish, releases):
    old, new = releases.named("old"), releases.named("new")
    publish(old)
    hub.commits.clear()
    publish(new)
    commits = [commit for commit in hub.commits if commit.dataset == LABELS]

    def parts(languages):
        return {f"{language}/part-0-of-1.parquet" for language in languages}

    assert set().union(*(commit.added for commit in commits)) == parts(LANGUAGES[10:-10]) | {"README.md"}
    assert commits[-1].deleted == parts(LANGUAGES[-10:])
    assert_published(hub, new)
    assert ours(hub.datasets[LABELS].tags["old"]) == table_files(old)


def test_files_that_are_not_parts_are_left_alone(hub, publish, releases):
    publish(releases.named("old"))
    branches, foreign = hub.datasets[LABELS].branches, {"LICENSE": b"text", "extra/notes.parquet": b"rows"}
    branches["main"] = branches["main"] | foreign
    publish(releases.named("new"))
    assert foreign.items() <= branches["main"].items() and ".gitattributes" in branches["main"]


def test_a_publish_that_is_cut_off_anywhere_resumes_and_main_never_shows_half_a_table(hub, publish, releases):
    old, new = releases.named("old"), releases.named("new")
    whole = table_files(old), table_files(new)
    publish(old)
    hub.requests.clear()
    publish(new)
    for cut in range(len(hub.requests)):
        hub.datasets.clear()
        publish(old)
        hub.commits.clear()
        refuse_from(hub, cut)
        assert "team/wd-" in publish(new, expect=1).stderr
        hub.before = lambda request: None
        publish(new)
        assert_published(hub, new)
        commits = [commit for commit in hub.commits if commit.dataset == LABELS]
        assert [ours(commit.files) for commit in commits if commit.revision == "main"] == [whole[1]]
        staged = [path for commit in commits if commit.revision != "main" for path in commit.added]
        assert len(staged) == len(set(staged)), f"after {cut} requests, files were sent again"


def test_a_commit_that_lands_but_times_out_does_no_harm(hub, publish, releases):
    """The client sends it again, and the stale parts that it deletes have gone by then."""
    publish(releases.named("old"))

    def time_out_once(request):
        if request == ("POST", "commit", "main"):
            hub.after = lambda request: None
            raise Refusal(504)

    hub.after = time_out_once
    publish(releases.named("new"))
    assert_published(hub, releases.named("new"))


@pytest.mark.parametrize("action", ["tree", "commit"])
def test_a_rate_limit_is_waited_out(hub, publish, releases, action):
    # For each of four datasets at once, one more than the Hub's own client tries before it gives up.
    refusals = iter(range(4 * 7))

    def limit(request):
        if request.action == action and next(refusals, None) is not None:
            raise Refusal(429, {"Retry-After": 1})

    hub.before = limit
    assert "pause" in publish(releases).stderr
    assert_published(hub, releases)


def test_a_dry_run_shows_the_plan_and_only_reads(hub, publish, releases):
    assert f"{LABELS}: would upload 121 files" in publish(releases.named("old"), "--dry-run").stdout
    assert not hub.datasets
    publish(releases.named("old"))
    hub.requests.clear()
    plan = publish(releases.named("new"), "--dry-run").stdout
    assert f"{LABELS}: would upload 101 files" in plan and "remove 10" in plan
    assert {request.method for request in hub.requests} == {"GET"}


def test_only_a_promoted_release_is_published(hub, publish, tmp_path):
    store = Store(tmp_path / "store")
    store("partition", QUIRKS)
    store("finalise")
    assert "promoted" in publish(store, expect=1).stderr
    assert not hub.requests


def test_a_damaged_part_is_not_published(hub, publish, releases, tmp_path):
    store, part = releases.copy(tmp_path / "store"), "en/part-0-of-1.parquet"
    flip_bit(store.published / "main/labels" / part)
    assert part in publish(store, expect=1).stderr
    assert LABELS not in [commit.dataset for commit in hub.commits]


def test_a_missing_card_does_not_drop_its_table_silently(publish, releases, tmp_path):
    store = releases.copy(tmp_path / "store")
    (store.published / "main/labels/README.md").unlink()
    assert "main/labels/README.md" in publish(store, expect=1).stderr


def test_a_wrong_token_is_reported_and_not_shown(hub, publish, releases):
    done = publish(releases, token="not-the-token", expect=1)
    assert "HF_TOKEN" in done.stderr and "not-the-token" not in done.stdout + done.stderr
    assert not hub.datasets


@pytest.mark.parametrize("target", ["team", "team/", "/wd", "team/a/b", "team/a b"])
def test_the_target_is_an_owner_and_a_prefix(releases, target):
    assert "OWNER/PREFIX" in releases("publish", "--to", target, expect=2).stderr
