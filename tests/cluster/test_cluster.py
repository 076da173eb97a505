"""Releases on real RabbitMQ and S3 while nothing breaks: the same bytes as on one machine, from every kind of source."""

import base64
import json
import random
import re
import signal

import pytest
from cluster_support import (
    OPTIONS,
    made_on_one_machine,
    partition_records,
    published,
    start_release,
    wait_until_held,
    writes_a_part,
)
from harness import parquet_hashes, tool, wikiparq
from mock_site import Site
from s3_proxy import Fault
from servers import wait_for

pytest_plugins = ["servers", "cluster_support"]

MULTIPART_BYTES = 16 << 20


@pytest.fixture(scope="module")
def heavy_dump(tmp_path_factory):
    """Few entities, whose claims and labels are tens of megabytes that do not compress."""
    chance = random.Random(1)

    def noise(size):
        return base64.b64encode(chance.randbytes(size)).decode()

    def statements(name, datatype, kind, value):
        datavalue = {"type": kind, "value": value}
        snak = {"snaktype": "value", "property": name, "datatype": datatype, "datavalue": datavalue}
        return {name: [{"mainsnak": snak, "type": "statement", "rank": "normal"}]}

    def entity(number):
        claims = statements("P1", "string", "string", noise(60_000))
        claims |= statements("P2", "wikibase-item", "wikibase-entityid", {"entity-type": "item", "id": f"Q{number}"})
        labels = {"en": {"language": "en", "value": noise(40_000)}}
        return json.dumps({"type": "item", "id": f"Q{number}", "labels": labels, "claims": claims})

    path = tmp_path_factory.mktemp("heavy") / "dump.json"
    path.write_text("\n".join(map(entity, range(1, 330))))
    return path


def test_three_workers_publish_the_same_bytes_as_one_machine(cluster, source, dump):
    cluster.workers(3)
    start_release(cluster, source).wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)
    cluster.coordinator("verify").wait()
    work = cluster.bucket.sizes("store/_work/")
    assert [key for key in work if "/state/" not in key and "/audit/" not in key] == []


def test_the_heavy_stages_spread_over_the_workers(cluster, proxy, heavy_dump):
    records = ["/state/partition-", "/main/state/claims-sort-", "/main/state/claims_labels-sort-"]
    holds = [proxy.hold(lambda request, record=record: request.matches("PUT", record)) for record in records]
    cluster.workers(3, env=proxy.env)
    coordinator = cluster.coordinator("release", heavy_dump, "--chunk-size", "8MB", "--part-size", "1MB")
    for record, hold in zip(records, holds):
        coordinator.wait_until(lambda held=hold.held: len({each.target for each in held}) == 3, f"three of {record}")
        hold.lift()
    coordinator.wait()


@pytest.mark.parametrize("where", ["local", "s3"])
def test_s3_works_without_a_broker(bucket, source, dump, where):
    given = dump if where == "local" else source
    wikiparq("release", given, "--store", f"{bucket.url}/store", *OPTIONS, env=bucket.env)
    assert published(bucket) == made_on_one_machine(dump)


def test_a_source_in_s3_is_released_into_a_folder(bucket, source, dump, tmp_path):
    wikiparq("release", source, "--store", tmp_path, *OPTIONS, env=bucket.env)
    assert parquet_hashes(tmp_path / "dump") == made_on_one_machine(dump)


@pytest.mark.parametrize("suffix", [".json", ".json.gz", ".json.bz2"])
def test_a_local_source_is_uploaded_for_the_workers(cluster, dump, suffix):
    local, options = dump.with_suffix(suffix), ("--chunk-size", "140KB" if suffix == ".json" else "32KB")
    coordinator = cluster.coordinator("release", local, *options)
    coordinator.wait_until(lambda: cluster.bucket.sizes("store/_work/dump/source/"), "the upload")
    cluster.workers(2)
    coordinator.wait()
    assert published(cluster.bucket) == made_on_one_machine(local, options)
    assert cluster.bucket.sizes("store/_work/dump/source/") == {}


def test_large_files_go_up_in_parts_even_if_answers_are_lost(cluster, proxy, heavy_dump):
    completed = set()

    def lose_the_first_completion(request):
        if request.matches("POST", "uploadId=") and (key := request.target.split("?")[0]) not in completed:
            completed.add(key)
            return Fault.CUT_RESPONSE

    proxy.rules.append(lose_the_first_completion)
    cluster.worker(env=proxy.env)
    options = ("--chunk-size", "64MB")
    cluster.coordinator("release", heavy_dump, *options, env=proxy.env).wait()
    assert published(cluster.bucket) == made_on_one_machine(heavy_dump, options)
    assert max(cluster.bucket.sizes("store/dump/").values()) > MULTIPART_BYTES
    assert any("/main/claims/all/part-" in key for key in completed)
    assert "Uploads" not in cluster.bucket.client.list_multipart_uploads(Bucket=cluster.bucket.name)


def test_amqps(cluster, source, dump):
    cluster.env |= {"WIKIPARQ_AMQP": cluster.broker.tls_url, "SSL_CERT_FILE": cluster.broker.authority}
    cluster.worker()
    start_release(cluster, source).wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


def test_amqps_refuses_a_broker_that_it_has_no_reason_to_trust(cluster):
    assert "certificate" in cluster.start("wikiparq-worker", "--amqp", cluster.broker.tls_url).wait(expect=1)


def test_the_coordinator_says_that_it_waits_for_a_worker(cluster, source, dump):
    coordinator = start_release(cluster, source)
    coordinator.wait_to_say("waiting for a worker")
    cluster.worker()
    coordinator.wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


def test_a_worker_takes_no_more_jobs_than_it_can_start(cluster, proxy, source):
    hold = proxy.hold(lambda request: request.matches("GET", "/state/partition-"))
    coordinator = start_release(cluster, source)
    coordinator.wait_to_say("waiting for a worker")
    queued = cluster.broker.ready()
    cluster.worker("--threads", 2, "--memory", "1GB", env=proxy.env)
    wait_for(lambda: len(hold.held) == 2 and cluster.broker.ready() < queued, "two jobs to be taken")
    assert cluster.broker.ready() == queued - 2


@pytest.mark.parametrize("signals", [1, 2])
def test_sigterm_finishes_the_job_in_hand_and_a_second_returns_it(cluster, proxy, source, dump, signals):
    hold = proxy.hold(lambda request: request.matches("GET", "dumps/dump.json"))
    worker, coordinator = cluster.worker(env=proxy.env), start_release(cluster, source)
    wait_until_held(coordinator, hold)
    worker.signal(signal.SIGTERM)
    worker.wait_to_say("finishing the jobs in hand")
    if signals == 1:
        hold.lift()
    else:
        worker.signal(signal.SIGTERM)
    worker.wait()
    assert len(partition_records(cluster.bucket)) == (1 if signals == 1 else 0)
    cluster.worker()
    assert "published again" not in coordinator.wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


def test_cancel_drops_the_queued_jobs_and_resume_goes_on(cluster, source, dump):
    coordinator = start_release(cluster, source)
    coordinator.wait_until(cluster.broker.ready, "queued jobs")
    cluster.coordinator("cancel").wait()
    assert "was cancelled" in coordinator.wait(expect=1)
    before, worker = cluster.bucket.sizes(), cluster.worker()
    wait_for(lambda: cluster.broker.ready() == 0, "an empty queue")
    worker.signal(signal.SIGTERM)
    worker.wait()
    assert cluster.bucket.sizes() == before
    cluster.worker()
    cluster.coordinator("resume").wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


def test_a_bad_release_names_its_fault_and_leaves_its_neighbour_alone(cluster, proxy, source, dump):
    lines = dump.read_bytes().split(b"\n")
    lines[-3] = b'{"type":"item","id":"Q1",oops},'
    bad = cluster.bucket.write("dumps/bad.json", b"\n".join(lines))
    hold = proxy.hold(writes_a_part)
    workers, good = [cluster.worker(env=proxy.env)], start_release(cluster, source)
    wait_until_held(good, hold)
    workers.append(cluster.worker())
    said = start_release(cluster, bad).wait(expect=1)
    assert re.search(r"chunk \d failed: .*bad\.json", said)
    hold.lift()
    good.wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)
    assert all(worker.running for worker in workers)

    done = partition_records(cluster.bucket, "bad")
    cluster.coordinator("resume", "--name", "bad", "--skip-bad-lines").wait()
    assert done and done.items() < partition_records(cluster.bucket, "bad").items()


def test_the_stages_one_at_a_time(cluster, source, dump):
    cluster.workers(2)
    cluster.coordinator("partition", source, *OPTIONS).wait()
    cluster.coordinator("group").wait()
    assert "main is waiting" in cluster.coordinator("finalise", "--set", "main").wait()
    for set_name in ("scholar", "main"):
        assert f"Finalised {set_name}" in cluster.coordinator("finalise", "--set", set_name).wait()
    cluster.coordinator("promote").wait()
    assert published(cluster.bucket) == made_on_one_machine(dump)


@pytest.mark.parametrize("where", ["local", "s3"])
def test_processed_tables(cluster, dump, tmp_path, where):
    tool("make-processed", dump, tables := tmp_path / "tables", "--chunk", 25)
    for path in tables.rglob("*.parquet"):
        cluster.bucket.write(str(path.relative_to(tmp_path)), path.read_bytes())
    cluster.workers(2)
    cluster.coordinator("release", tables if where == "local" else f"{cluster.bucket.url}/tables").wait()
    assert published(cluster.bucket, "tables") == made_on_one_machine(tables, ())


def test_a_subset(cluster, source, dump, tmp_path):
    entities = [json.loads(line.rstrip(",")) for line in dump.read_text().splitlines()[1:-1]]
    (ids := tmp_path / "ids").write_text("\n".join(entity["id"] for entity in entities[::3]))
    subset = ("subset", "--ids", ids, "--to", "some")
    wikiparq("release", dump, "--store", tmp_path / "store", *OPTIONS)
    wikiparq(*subset, "--store", tmp_path / "store")
    cluster.workers(2)
    start_release(cluster, source).wait()
    cluster.coordinator(*subset).wait()
    assert published(cluster.bucket, "some") == parquet_hashes(tmp_path / "store/some")


def test_workers_never_contact_the_dump_site(cluster, dump):
    cluster.workers(2)
    with Site() as site:
        site.files["/dump.json"] = dump.read_bytes()
        cluster.coordinator("release", site.url.replace("//", "//me:secret@") + "/dump.json", *OPTIONS).wait()
    # Only the coordinator knows the password, which is in no plan or job.
    assert site.requests and all("authorization" in request.headers for request in site.requests)
    assert published(cluster.bucket) == made_on_one_machine(dump)
