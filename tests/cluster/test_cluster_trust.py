"""A worker does not trust its jobs, and credentials stay where they were given."""

import pytest
from cluster_support import made_on_one_machine, overhear, published, start_release
from harness import parquet_hashes
from servers import BROKER_SECRET, JOBS_QUEUE, S3_SECRET, wait_for

pytest_plugins = ["servers", "cluster_support"]

JOB_FIELDS = {"protocol": 1, "store": 2, "release": 3, "plan": 4, "epoch": 5, "task": 6, "invocation": 7}
REPLIES_QUEUE = "wikiparq.replies.test"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def altered(job, **fields):
    """In Protocol Buffers, the last value of a field wins."""
    for name, value in fields.items():
        tag = JOB_FIELDS[name] << 3
        if isinstance(value, int):
            job += varint(tag) + varint(value)
        else:
            job += varint(tag | 2) + varint(len(value.encode())) + value.encode()
    return job


def take(channel, queue):
    return wait_for(lambda: channel.basic_get(queue, auto_ack=True)[2], f"a message in {queue}")


@pytest.fixture
def channel(broker):
    with broker.channel() as channel:
        channel.queue_declare(REPLIES_QUEUE, exclusive=True)
        yield channel


@pytest.fixture
def job(cluster, channel, source):
    """A real job that is still to be done, and replies to the test. Nothing is running or queued."""
    coordinator = start_release(cluster, source)
    coordinator.wait_until(cluster.broker.ready, "queued jobs")
    coordinator.kill()
    job = take(channel, JOBS_QUEUE)
    cluster.broker.delete_queues()
    return altered(job, invocation="test")


def test_bad_jobs_write_nothing_and_the_worker_goes_on(cluster, channel, job, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    refused = [
        ({"release": "../elsewhere"}, "cannot name a release"),
        ({"release": "_work"}, "cannot name a release"),
        ({"release": "another"}, "the plan has changed"),
        ({"store": str(folder)}, "may not touch"),
        ({"store": f"{cluster.store}/../elsewhere"}, "cannot hold"),
        ({"store": f"{cluster.store}/elsewhere"}, "the plan has changed"),
        ({"plan": 1}, "the plan has changed"),
        ({"epoch": 99}, "the plan has changed"),
        ({"task": "main/claims-sort-0"}, "is not done"),
        ({"task": "main/claims-seal-0"}, "is not done"),
        ({"task": "main/claims-survey-0"}, "is not done"),
        ({"task": "main/claims_labels-prepare-0"}, "is not done"),
        ({"task": "main/finish-0"}, "coordinator's work"),
        ({"task": "both/partition-4000000000"}, "chunk"),
    ]
    worker, before = cluster.worker(), cluster.bucket.sizes()
    for nonsense in (b"", b"\xff" * 100, job[:20], altered(job, task="main/../../claims-sort-0")):
        channel.basic_publish("", JOBS_QUEUE, nonsense)
    for fields, cause in refused:
        channel.basic_publish("", JOBS_QUEUE, altered(job, **fields))
        reply = take(channel, REPLIES_QUEUE)
        assert cause.encode() in reply and cluster.bucket.sizes() == before, fields
    assert list(folder.iterdir()) == []
    assert worker.output.count("dropped a message that is not a job") == 4
    assert "panicked" not in worker.output

    channel.basic_publish("", JOBS_QUEUE, job)
    take(channel, REPLIES_QUEUE)
    written = cluster.bucket.sizes().keys() - before.keys()
    assert written and all(key.startswith("store/_work/dump/") for key in written)


def test_a_job_of_another_version_waits_for_a_worker_of_that_version(cluster, channel, job):
    cluster.worker()
    before, newer = cluster.bucket.sizes(), altered(job, protocol=99)
    channel.basic_publish("", JOBS_QUEUE, newer)
    wait_for(lambda: cluster.broker.ready("wikiparq.jobs.v99"), "the job in its own queue")
    assert take(channel, "wikiparq.jobs.v99") == newer
    assert cluster.bucket.sizes() == before


@pytest.mark.parametrize("allowed", [["store"], ["dumps"], ["stor", "dumps"]], ids="+".join)
def test_allow_keeps_a_worker_from_other_stores_and_sources(cluster, source, allowed):
    cluster.worker(*(f"--allow={cluster.bucket.url}/{prefix}" for prefix in allowed))
    forbidden = source if allowed == ["store"] else cluster.store
    assert f"may not touch {forbidden}: start it with --allow" in start_release(cluster, source).wait(expect=1)
    assert cluster.bucket.sizes("store/_work/dump/main/") == {}


def test_allow_admits_what_it_names(cluster, source, dump):
    cluster.worker("--allow", cluster.store, "--allow", f"{cluster.bucket.url}/dumps/")
    start_release(cluster, source).wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


def test_a_shared_folder_needs_allow(cluster, dump, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    cluster.store, strict = shared / "store", cluster.worker()
    assert "may not touch" in start_release(cluster, dump).wait(expect=1)
    strict.kill()
    cluster.worker("--allow", shared)
    start_release(cluster, dump).wait()
    assert parquet_hashes(cluster.store / "dump") == made_on_one_machine(dump)


def test_a_link_does_not_lead_out_of_an_allowed_folder(cluster, dump, tmp_path):
    for name in ("shared", "private"):
        (tmp_path / name).mkdir()
    cluster.store = tmp_path / "shared/link"
    cluster.store.symlink_to(tmp_path / "private")
    cluster.worker("--allow", tmp_path / "shared")
    assert "may not touch" in start_release(cluster, dump).wait(expect=1)


def test_credentials_are_in_no_message_log_or_stored_file(cluster, source):
    cluster.env["RUST_LOG"] = "trace"
    worker = cluster.worker()
    with overhear(cluster.broker) as heard:
        start_release(cluster, source).wait()
    cluster.coordinator("release", "--help").wait()
    cluster.start("wikiparq-worker", "--help").wait()
    assert heard and "amqp://wikiparq:***@127.0.0.1" in worker.output
    places = {key: cluster.bucket.read(key) for key in cluster.bucket.sizes()}
    places |= {process.log.name: process.log.read_bytes() for process in cluster.processes}
    places["messages"] = b"".join(body for _, body in heard)
    for secret in (BROKER_SECRET, S3_SECRET):
        # Rust prints bytes as a list of numbers.
        forms = (secret.encode(), str(list(secret.encode()))[1:-1].encode())
        assert [place for place, content in places.items() if any(form in content for form in forms)] == []


def test_wrong_credentials_fail_at_once_and_are_not_repeated(cluster, source):
    wrong = {"WIKIPARQ_AMQP": cluster.broker.url.replace(BROKER_SECRET, "wrong-secret")}
    attempts = [
        (cluster.start("wikiparq-worker", env=wrong), "ACCESS"),
        (start_release(cluster, source, env=wrong), "ACCESS"),
        (start_release(cluster, source, env={"AWS_SECRET_ACCESS_KEY": "wrong-secret"}), "403"),
    ]
    for process, cause in attempts:
        said = process.wait(expect=1)
        assert cause in said and "wrong-secret" not in said and "trying again" not in said
    assert not any(b"wrong-secret" in cluster.bucket.read(key) for key in cluster.bucket.sizes())


def test_a_password_that_ends_the_host_early_is_not_shown(cluster):
    said = cluster.start("wikiparq-worker", env={"WIKIPARQ_AMQP": "amqp://127.0.0.1:1/hidden@127.0.0.1"}).wait(expect=2)
    assert "percent-encoded" in said and "hidden" not in said
