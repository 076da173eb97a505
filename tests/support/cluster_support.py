"""What the cluster tests share: a dump, what one machine makes of it, and a view of the broker's traffic.

PYTEST_DONT_REWRITE
"""

import contextlib
import functools
import hashlib
import tempfile
import threading

import pika
import pytest
from harness import parquet_hashes, wikiparq
from s3_proxy import Proxy

# Small enough for several chunks, and for several parts of claims.
OPTIONS = ("--chunk-size", "140KB", "--part-size", "32KB")


@pytest.fixture(scope="session")
def dump(make_dump):
    return make_dump(1)


@pytest.fixture
def source(dump, bucket):
    """The URL of the dump in the bucket."""
    return bucket.write("dumps/dump.json", dump.read_bytes())


@pytest.fixture
def proxy(s3):
    with Proxy(s3) as proxy:
        yield proxy


@functools.cache
def made_on_one_machine(source, options=OPTIONS):
    with tempfile.TemporaryDirectory() as store:
        wikiparq("release", source, "--store", store, "--name", "alone", *options)
        return parquet_hashes(f"{store}/alone")


def published(bucket, name="dump"):
    """Like `parquet_hashes`, for a promoted release in the bucket."""
    sizes = bucket.sizes(prefix := f"store/{name}/")
    assert f"{prefix}manifest.json" in sizes, f"{name} is not promoted"
    parts = (key for key in sizes if key.endswith(".parquet"))
    return {key.removeprefix(prefix): hashlib.sha256(bucket.read(key)).hexdigest() for key in parts}


def partition_records(bucket, name="dump"):
    """A record says who did the task and when, so one that is unchanged was not done again."""
    return {key: bucket.read(key) for key in bucket.sizes(f"store/_work/{name}/state/partition-")}


def start_release(cluster, source, *arguments, env=None):
    return cluster.coordinator("release", source, *OPTIONS, *arguments, env=env)


def wait_until_held(coordinator, hold):
    coordinator.wait_until(lambda: hold.held, "the request that is to be held")


def writes_a_part(request):
    return request.matches("PUT", "/main/claims/all/part-")


@contextlib.contextmanager
def overhear(broker, repeat=False):
    """Yields a growing list of the (queue, body) of what is published. `repeat` publishes each a second time."""
    heard, stop = [], threading.Event()

    def hear(channel, _, trace, body):
        queue, properties = trace.headers["routing_keys"][0], trace.headers["properties"]
        if properties.get("app_id") != "repeat":
            heard.append((queue, body))
            if repeat:
                channel.basic_publish("", queue, body, pika.BasicProperties(app_id="repeat"))

    def listen(channel):
        while not stop.is_set():
            channel.connection.process_data_events(0.1)

    with broker.channel() as channel:
        traces = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(traces, "amq.rabbitmq.trace", "publish.#")
        channel.basic_consume(traces, hear, auto_ack=True)
        (listener := threading.Thread(target=listen, args=[channel])).start()
        try:
            yield heard
        finally:
            stop.set()
            listener.join()
