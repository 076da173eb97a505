"""Parts of a cluster die at chosen moments, and the release still has the same bytes as on one machine."""

import random
import signal
import time

import pytest
from cluster_support import (
    OPTIONS,
    made_on_one_machine,
    overhear,
    partition_records,
    published,
    start_release,
    wait_until_held,
    writes_a_part,
)
from s3_proxy import Fault
from servers import JOBS_QUEUE, wait_for

pytest_plugins = ["servers", "cluster_support"]


@pytest.fixture
def finish(cluster, dump):
    """Waits for a coordinator to succeed, checks the release, and returns what the coordinator said."""

    def finish(coordinator):
        said = coordinator.wait()
        assert published(cluster.bucket) == made_on_one_machine(dump)
        cluster.coordinator("verify", "--name", "dump").wait()
        return said

    return finish


def test_workers_are_killed_again_and_again(cluster, proxy, source, finish):
    def hold_after(count):
        first = len(proxy.requests) + count
        return proxy.hold(lambda request: request.number >= first)

    hold, chance = hold_after(20), random.Random(1)
    workers, coordinator = cluster.workers(3, env=proxy.env), start_release(cluster, source)
    # A job has 21 deliveries, so none can be out of luck for good.
    for _ in range(20):
        wait_until_held(coordinator, hold)
        workers.pop(0).kill()
        workers.append(cluster.worker(env=proxy.env))
        passed, hold = hold, hold_after(chance.randrange(20, 60))
        passed.lift()
    hold.lift()
    finish(coordinator)


@pytest.mark.parametrize(
    ("method", "target"),
    [("GET", "/main/results/claims/"), ("PUT", "/main/claims/all/part-"), ("PUT", "/main/results/claims/")],
    ids=["before reading its inputs", "before writing its part", "before writing its runs"],
)
def test_a_frozen_worker_wakes_after_its_job_was_redone(cluster, proxy, source, finish, method, target):
    hold = proxy.hold(lambda request: request.matches(method, target))
    frozen = cluster.worker("--amqp", f"{cluster.broker.url}?heartbeat=2", env=proxy.env)
    coordinator = start_release(cluster, source)
    wait_until_held(coordinator, hold)
    frozen.signal(signal.SIGSTOP)

    hold.picks = lambda request: "-figures-" in request.target
    other = cluster.worker(env=proxy.env)
    coordinator.wait_until(lambda: hold.picks(hold.held[-1]), "the last stage")
    assert cluster.bucket.sizes("store/_work/dump/main/results/claims/") == {}
    other.kill()
    hold.lift()
    frozen.signal(signal.SIGCONT)
    finish(coordinator)


def test_the_coordinator_is_killed_and_rerun(cluster, proxy, source, finish):
    moments = [
        ("GET", "/state/partition-3"),
        ("PUT", "/state/check-0"),
        ("GET", "/main/state/claims-sort-"),
        ("PUT", "/state/finalise.done"),
        ("PUT", "/manifest.json"),
        ("PUT", "/latest.json"),
    ]
    cluster.worker()
    done = {}
    for moment in moments:
        hold = proxy.hold(lambda request, moment=moment: request.matches(*moment))
        wait_until_held(coordinator := start_release(cluster, source, env=proxy.env), hold)
        coordinator.kill()
        # The held request is never passed on.
        proxy.rules.clear()
        done = partition_records(cluster.bucket) | done
    finish(start_release(cluster, source))
    assert done == partition_records(cluster.bucket)
    assert b'"dump"' in cluster.bucket.read("store/latest.json")


def test_two_coordinators_at_once(cluster, source, finish):
    coordinators = [start_release(cluster, source) for _ in range(2)]
    for coordinator in coordinators:
        coordinator.wait_to_say("waiting for a worker")
    cluster.workers(3)
    for coordinator in coordinators:
        finish(coordinator)


def test_the_broker_is_killed_and_restarted(cluster, proxy, source, finish):
    hold = proxy.hold(lambda request: request.matches("PUT", "/state/partition-"))
    workers, coordinator = cluster.workers(2, env=proxy.env), start_release(cluster, source)
    wait_until_held(coordinator, hold)
    # RabbitMQ saves the names of new quorum queues a moment late, and one that it forgets never elects a leader again.
    time.sleep(3)
    cluster.broker.kill()
    hold.lift()
    cluster.broker.start()
    finish(coordinator)
    assert all(worker.running for worker in workers)


def test_a_lost_queue_is_filled_again(cluster, source, finish):
    coordinator = start_release(cluster, source)
    coordinator.wait_to_say("waiting for a worker")
    cluster.broker.delete_queues()
    wait_for(cluster.broker.ready, "the jobs to be published again", pause=0.5)
    cluster.worker()
    finish(coordinator)


def test_storage_is_down_for_20_seconds(cluster, s3, proxy, source, finish):
    hold = proxy.hold(writes_a_part)
    cluster.workers(3, env=proxy.env)
    wait_until_held(coordinator := start_release(cluster, source), hold)
    s3.kill()
    hold.lift()
    time.sleep(20)
    s3.start()
    assert "trying again" in finish(coordinator)


def test_one_request_in_twenty_fails_or_is_cut(cluster, proxy, dump, finish):
    chance = random.Random(1)
    proxy.rules.append(lambda _: chance.choice(list(Fault)) if chance.random() < 0.05 else None)
    cluster.workers(3, env=proxy.env)
    finish(start_release(cluster, dump, env=proxy.env))
    assert {request.fault for request in proxy.requests} == {None, *Fault}


def test_every_message_is_delivered_twice(cluster, source, finish):
    cluster.workers(3)
    with overhear(cluster.broker, repeat=True) as heard:
        finish(start_release(cluster, source))
    jobs = sum(queue == JOBS_QUEUE for queue, _ in heard)
    assert len(heard) - jobs > jobs > 0, "the copies were answered too"


@pytest.mark.parametrize("verb", ["release", "partition"])
def test_a_partition_with_a_flipped_bit_is_made_again(cluster, proxy, source, finish, verb):
    hold = proxy.hold(lambda request: request.matches("GET", "/main/state/claims-survey-0"))
    cluster.worker(env=proxy.env)
    if verb == "partition":
        cluster.coordinator("partition", source, *OPTIONS).wait()
    wait_until_held(coordinator := start_release(cluster, source), hold)
    [key] = (key for key in cluster.bucket.sizes("store/_work/dump/main/results/claims/") if "/chunk_2." in key)
    content = bytearray(cluster.bucket.read(key))
    content[100] ^= 1
    cluster.bucket.write(key, bytes(content))
    hold.lift()
    assert "done again: chunk 2" in finish(coordinator)


class Poison:
    """Keeps one worker running, and kills it whenever it is about to write chunk 2 of the release `poison`."""

    def __init__(self, cluster, proxy, *arguments):
        self.start, self.worker = lambda: cluster.start("wikiparq-worker", *arguments, env=proxy.env), None
        proxy.rules.append(self.strike)

    def strike(self, request):
        if request.matches("PUT", "/_work/poison/") and "/chunk_2." in request.target:
            self.worker.signal(signal.SIGKILL)
            return Fault.REFUSE

    def outlast(self, *coordinators):
        def have_ended():
            if not (self.worker and self.worker.running):
                self.worker = self.start()
            return not any(coordinator.running for coordinator in coordinators)

        wait_for(have_ended, "the end of the releases", timeout=240)


def test_a_job_that_kills_every_worker_ends_its_release(cluster, proxy, source, dump):
    coordinator = start_release(cluster, source, "--name", "poison")
    Poison(cluster, proxy, "--threads", 1).outlast(coordinator)
    assert "chunk 2 failed: every worker that took it died" in coordinator.wait(expect=1)
    assert "chunk 2" in cluster.coordinator("status").wait(expect=None)
    done = partition_records(cluster.bucket, "poison")
    proxy.rules.clear()
    cluster.worker()
    cluster.coordinator("resume").wait()
    assert published(cluster.bucket, "poison") == made_on_one_machine(dump)
    assert done and done.items() < partition_records(cluster.bucket, "poison").items()


def test_a_job_that_kills_every_worker_spares_the_job_beside_it(cluster, proxy, source, finish):
    """The other release's job is the slower, so it dies with the worker whenever the two are run together."""
    proxy.rules.append(lambda request: time.sleep(1) if request.matches("GET", "/dump/state/partition-0") else None)
    innocent = start_release(cluster, source)
    innocent.wait_to_say("waiting for a worker")
    poisoned = start_release(cluster, source, "--name", "poison")
    poisoned.wait_to_say("waiting for a worker")
    Poison(cluster, proxy, "--threads", 16, "--memory", "8GB").outlast(innocent, poisoned)
    assert "chunk 2 failed" in poisoned.wait(expect=1)
    finish(innocent)
