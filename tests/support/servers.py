"""Real RabbitMQ and S3 servers on loopback, and wikiparq's processes around them.

A test module gets the fixtures at the end with `pytest_plugins = ["servers"]`. PYTEST_DONT_REWRITE
"""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path

import boto3
import botocore.config
import pika
import pytest

# The same keys as harness.environment gives to the binaries.
USER, S3_SECRET, BROKER_SECRET = "wikiparq", "wikiparq-secret", "broker-secret"
JOBS_QUEUE, DEAD_QUEUE = "wikiparq.jobs.v3", "wikiparq.dead.v3"
RABBITMQ_IMAGE, SEAWEEDFS_IMAGE = "rabbitmq:4.2", "chrislusf/seaweedfs:4.18"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout=120, pause=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def find_program(name, package=None):
    """A program from PATH, or else from its conda-forge package. None if there is neither it nor micromamba."""
    if found := shutil.which(name):
        return Path(found)
    cache = Path(os.environ.get("CARGO_TARGET_DIR") or tempfile.gettempdir()).resolve() / "wikiparq-test-programs"
    prefix = cache / (package or name)
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            if not shutil.which("micromamba"):
                return None
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, "--prefix", prefix, prefix.name], check=True, stdout=subprocess.DEVNULL)
            (prefix / "installed").touch()
    return prefix / "bin" / name


def program(name, package=None):
    """Like `find_program`, but says what to install."""
    found = find_program(name, package)
    assert found, f"install {package or name}, or micromamba so that the tests can get it from conda-forge"
    return found


class Process:
    """A command in its own process group, with its output in a file."""

    def __init__(self, command, log, env=None):
        self.log = Path(log)
        with open(log, "ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.child = subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **streams)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def running(self):
        return self.child.poll() is None

    def signal(self, number):
        if self.running:
            os.killpg(self.child.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.child.wait()

    def wait(self, expect=0, timeout=240):
        """Its output, after checking its exit code unless `expect` is None."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(timeout)
        assert not self.running, f"it does not end\n{self.output}"
        assert expect in (None, self.child.returncode), f"exit {self.child.returncode}\n{self.output}"
        return self.output

    def wait_until(self, condition, what):
        """Like `wait_for`, but fails at once if the process has ended."""

        def met():
            running, value = self.running, condition()
            assert value or running, f"it ended before {what}\n{self.output}"
            return value

        return wait_for(met, what)

    def wait_to_say(self, text):
        self.wait_until(lambda: text in self.output, f"the words {text!r}")


class Server:
    """A program or a container that keeps its data in a folder, and can be killed and started again."""

    def __init__(self, folder, name, package):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.program, self.port = find_program(name, package), free_port()
        assert self.program or shutil.which("docker"), f"install {package}, micromamba or Docker"
        self.container, self.processes = f"wikiparq-test-{uuid.uuid4().hex[:12]}", []

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        if self.program:
            self.start_program()
        else:
            self.start_container()
        self.processes[-1].wait_until(self.answers, f"an answer on port {self.port}")

    def kill(self):
        """Ends it as a crash would."""
        if not self.program:
            subprocess.run(["docker", "rm", "--force", self.container], check=False, capture_output=True)
        while self.processes:
            self.processes.pop().kill()

    def run(self, command, env):
        self.processes.append(Process(command, self.folder / "server.log", os.environ | env))

    def run_container(self, command, env, ports):
        options = ["--name", self.container, "--user", f"{os.getuid()}:{os.getgid()}"]
        options += ["--volume", f"{self.folder}:{self.folder}"]
        options += [f"--publish=127.0.0.1:{port}:{port}" for port in ports]
        options += [f"--env={name}={value}" for name, value in env.items()]
        self.run(["docker", "run", *options, *command], {})


class Broker(Server):
    """RabbitMQ at `url`, and at `tls_url` for clients that trust `authority`.

    `settings` are lines of its config. If it is `traced`, it copies every message to the exchange amq.rabbitmq.trace.
    """

    def __init__(self, folder, plugins=(), settings=(), traced=False):
        super().__init__(folder, "rabbitmq-server", "rabbitmq-server")
        self.tls_port = free_port()
        self.url = f"amqp://{USER}:{BROKER_SECRET}@127.0.0.1:{self.port}"
        self.tls_url = f"amqps://{USER}:{BROKER_SECRET}@127.0.0.1:{self.tls_port}"
        self.authority = self.folder / "authority.pem"
        self.make_certificates()
        interface = "127.0.0.1" if self.program else "0.0.0.0"
        config = [
            f"listeners.tcp.1 = {interface}:{self.port}",
            f"listeners.ssl.1 = {interface}:{self.tls_port}",
            "distribution.listener.interface = 127.0.0.1",
            f"ssl_options.certfile = {self.folder}/server.pem",
            f"ssl_options.keyfile = {self.folder}/server.key",
            "ssl_options.verify = verify_none",
            f"default_user = {USER}",
            f"default_pass = {BROKER_SECRET}",
            *settings,
        ]
        (self.folder / "rabbitmq.conf").write_text("\n".join(config) + "\n")
        (self.folder / "plugins").write_text(f"[{','.join(plugins)}].\n")
        (self.folder / "advanced.config").write_text('[{rabbit, [{trace_vhosts, [<<"/">>]}]}].' if traced else "[].")
        self.env = {
            "HOME": str(self.folder),
            "RABBITMQ_NODENAME": "wikiparq@localhost",
            "RABBITMQ_CONFIG_FILE": f"{self.folder}/rabbitmq.conf",
            "RABBITMQ_ADVANCED_CONFIG_FILE": f"{self.folder}/advanced.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{self.folder}/plugins",
            "RABBITMQ_MNESIA_BASE": f"{self.folder}/data",
            "RABBITMQ_LOG_BASE": f"{self.folder}/log",
            "RABBITMQ_PID_FILE": f"{self.folder}/pid",
        }

    def make_certificates(self):
        request = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
        authority = "-subj /CN=authority -keyout authority.key -out authority.pem"
        server = "-subj /CN=broker -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key"
        server += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        for options in (authority, server):
            subprocess.run([*request, *options.split()], cwd=self.folder, check=True, capture_output=True)

    def start_program(self):
        # Debian's program on PATH is a wrapper that switches to another user.
        debian = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
        script = debian if self.program.parent.name == "sbin" and debian.exists() else self.program
        path, epmd_port = f"{self.program.parent}{os.pathsep}{os.environ['PATH']}", str(free_port())
        env = self.env | {"PATH": path, "ERL_EPMD_PORT": epmd_port, "RABBITMQ_DIST_PORT": str(free_port())}
        # Left to itself, Erlang starts an epmd that outlives the broker.
        self.run([shutil.which("epmd", path=path), "-address", "127.0.0.1", "-port", epmd_port], env)
        self.run([script], env | {"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false"})

    def start_container(self):
        self.run_container([RABBITMQ_IMAGE], self.env, [self.port, self.tls_port])

    @contextlib.contextmanager
    def channel(self):
        """A pika channel with confirms."""
        with pika.BlockingConnection(pika.URLParameters(f"{self.url}?heartbeat=0")) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel

    def answers(self):
        with contextlib.suppress(OSError, pika.exceptions.AMQPError):
            socket.create_connection(("127.0.0.1", self.tls_port)).close()
            with self.channel():
                return True

    def ready(self, queue=JOBS_QUEUE):
        """How many messages nobody has taken: 0 if there is no such queue."""
        with contextlib.suppress(pika.exceptions.ChannelClosedByBroker), self.channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count
        return 0

    def delete_queues(self):
        with self.channel() as channel:
            for queue in (JOBS_QUEUE, DEAD_QUEUE):
                channel.queue_delete(queue)


class S3(Server):
    """MinIO, or in Docker SeaweedFS, because MinIO publishes no images. `env` points a program at it."""

    def __init__(self, folder):
        super().__init__(folder, "minio", "minio-server")
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        config = botocore.config.Config(proxies={}, defaults_mode="legacy", s3={"addressing_style": "path"})
        session = boto3.Session(USER, S3_SECRET, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=self.endpoint, config=config)

    def start_program(self):
        env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": S3_SECRET, "HOME": str(self.folder)}
        env |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
        self.run([self.program, "server", self.folder / "data", "--address", f"127.0.0.1:{self.port}", "--quiet"], env)

    def start_container(self):
        command = [SEAWEEDFS_IMAGE, "server", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=0.0.0.0"]
        command += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024"]
        command += ["-volume.max=1000", "-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0"]
        self.run_container(command, self.env | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}, [self.port])

    def answers(self):
        health = "/minio/health/cluster" if self.program else "/healthz"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(self.endpoint + health, timeout=5):
            return True


class Bucket:
    """A new, empty bucket. `url` is s3://NAME, and `env` points a program at its server."""

    def __init__(self, server):
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.url, self.env, self.client = f"s3://{self.name}", server.env, server.client
        self.client.create_bucket(Bucket=self.name)

    def sizes(self, prefix=""):
        """The size of each object, by its key."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}

    def read(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, key, content):
        """Returns the object's URL."""
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"


class Cluster:
    """Starts wikiparq's binaries in the background, set up for a broker and a bucket. `store` is in that bucket."""

    def __init__(self, folder, broker, bucket):
        self.folder, self.broker, self.bucket = Path(folder), broker, bucket
        self.store, self.env, self.processes = f"{bucket.url}/store", dict(bucket.env), []

    def __enter__(self):
        self.broker.delete_queues()
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def start(self, name, *arguments, env=None):
        # Not at the top, because the servers alone must work before the binaries are built.
        from harness import BINARIES, environment

        env = environment(**{"WIKIPARQ_AMQP": self.broker.url, "WIKIPARQ_STORE": self.store} | self.env | (env or {}))
        log = self.folder / f"{self.bucket.name}-{len(self.processes)}-{name}.log"
        self.processes.append(Process([BINARIES / name, *arguments], log, env))
        return self.processes[-1]

    def coordinator(self, *arguments, env=None):
        return self.start("wikiparq", *arguments, env=env)

    def worker(self, *arguments, env=None):
        """A worker that is taking jobs. It has one thread, unless `arguments` say otherwise."""
        worker = self.start("wikiparq-worker", *arguments, env={"WIKIPARQ_THREADS": 1} | (env or {}))
        worker.wait_to_say("taking jobs")
        return worker

    def workers(self, count, *arguments, env=None):
        return [self.worker(*arguments, env=env) for _ in range(count)]


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:BlockingConnection is deprecated")
    # Only teardown stops the servers, so it must run when pytest is told to end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), traced=True) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture
def cluster(tmp_path, broker, bucket):
    """Empty queues, an empty bucket, and no worker yet."""
    with Cluster(tmp_path, broker, bucket) as cluster:
        yield cluster
    # pytest shows this if the test has failed.
    for process in cluster.processes:
        print(f"--- {process.log.name}\n{process.output[-3000:]}")
