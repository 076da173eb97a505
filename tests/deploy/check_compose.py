"""Runs releases through deploy/compose.yaml, on stand-in images. It needs root, Docker, debootstrap and micromamba.

python -m pytest tests/deploy/check_compose.py
"""

import contextlib
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import ROOT, WIKIPARQ, WORKER, assert_matches_model, environment, parquet_hashes, wikiparq
from prometheus import Prometheus
from servers import Process, free_port, wait_for

HERE = Path(__file__).parent
WORKERS = 3
SERVICES = ["rabbitmq", "storage", "prometheus", "monitor", "worker"]

pytestmark = pytest.mark.timeout(1800)


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def docker_can(*arguments):
    return subprocess.run(["docker", *arguments], check=False, capture_output=True).returncode == 0


def build(tag, dockerfile, context, *options):
    # Without the buildx plug-in, only an older client such as Debian's can use BuildKit.
    client = "docker" if docker_can("buildx", "version") else "/usr/bin/docker"
    env = os.environ | {"DOCKER_BUILDKIT": "1"}
    run(client, "build", "--tag", tag, "--file", dockerfile, *options, context, env=env)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Those of Debian and of the servers are made once, and kept."""
    folder, stand_ins = tmp_path_factory.mktemp("images"), HERE / "stand-ins.Dockerfile"
    if not docker_can("image", "inspect", "wikiparq-stand-in-debian"):
        run("debootstrap", "--variant=minbase", "bookworm", folder / "debian")
        run("tar", "-C", folder / "debian", "--exclude=*.deb", "-cf", folder / "debian.tar", ".")
        run("docker", "import", folder / "debian.tar", "wikiparq-stand-in-debian")
    if not docker_can("image", "inspect", "wikiparq-stand-in-servers"):
        create = "micromamba create --yes --override-channels --channel conda-forge --relocate-prefix /opt/conda"
        run(*create.split(), "--prefix", folder / "conda", "prometheus", "rabbitmq-server=4.2", "seaweedfs=4.18")
        build("wikiparq-stand-in-servers", stand_ins, folder, "--target=servers")
    for binary in (WIKIPARQ, WORKER):
        shutil.copy(binary, folder)
    build("wikiparq-stand-in-rust", stand_ins, folder, "--target=rust")
    bases = ["--build-arg=RUST_IMAGE=wikiparq-stand-in-rust", "--build-arg=BASE_IMAGE=wikiparq-stand-in-debian"]
    build("wikiparq-stand-in", ROOT / "deploy/Dockerfile", ROOT, *bases)
    shutil.rmtree(folder)


class Stack:
    """A compose project of its own, on free ports, that makes releases of one dump."""

    def __init__(self, folder, dump):
        self.folder, self.dump, self.project = folder, dump, f"wikiparq-check-{uuid.uuid4().hex[:8]}"
        ports = {f"WIKIPARQ_{name}_PORT": free_port() for name in ("RABBITMQ", "S3", "PROMETHEUS")}
        self.env = environment(WIKIPARQ_DUMPS=dump.parent, WIKIPARQ_OTLP_ENDPOINT="", **ports)
        self.prometheus = Prometheus(ports["WIKIPARQ_PROMETHEUS_PORT"])
        self.s3 = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['WIKIPARQ_S3_PORT']}"}
        self.command = ["docker", "compose"] if docker_can("compose", "version") else ["docker-compose"]
        self.command += ["-p", self.project, "-f", ROOT / "deploy/compose.yaml", "-f", HERE / "compose.stand-ins.yaml"]

    def compose(self, *arguments):
        return run(*self.command, *arguments, env=self.env)

    def start(self, *arguments):
        return Process([*self.command, *arguments], self.folder / f"{uuid.uuid4().hex}.log", self.env)

    def scale(self, workers, *only):
        return self.start("up", "-d", "--no-build", "--scale", f"worker={workers}", *only)

    def wait_until_healthy(self):
        inspect = ["docker", "inspect", "--format={{.State.Health.Status}}"]
        containers = [one for service in SERVICES for one in self.containers(service)]
        wait_for(lambda: set(run(*inspect, *containers).split()) == {"healthy"}, "the health checks", pause=1)

    def containers(self, service):
        labels = {"project": self.project, "service": service}
        filters = [f"--filter=label=com.docker.compose.{name}={value}" for name, value in labels.items()]
        return run("docker", "ps", "--quiet", *filters).split()

    def wait_for_workers(self):
        """Until Prometheus has found them all by itself, and the broker has them all as consumers."""
        for query in ('sum(up{job="wikiparq-worker"})', 'sum(rabbitmq_queue_consumers{queue=~"wikiparq.jobs.+"})'):
            wait_for(lambda query=query: self.prometheus.value(query) == WORKERS, query, pause=1)

    def busy_workers(self):
        def is_busy(worker):
            metrics = run("docker", "exec", worker, "wget", "-qO-", "http://127.0.0.1:9100/metrics")
            return "wikiparq_worker_busy_slots 0" not in metrics

        return list(filter(is_busy, self.containers("worker")))

    def release(self, name):
        self.wait_until_healthy()
        self.wait_for_workers()
        arguments = ["release", f"/dumps/{self.dump.name}", "--name", name, "--chunk-size", "200KB"]
        return self.start("run", "--rm", "-T", "--use-aliases", "coordinator", *arguments)

    @contextlib.contextmanager
    def jobs_in_hand(self, coordinator):
        """Freezes the storage at a moment when workers hold jobs, so that a fault cannot miss them.

        Docker calls it unhealthy from then until its next check.
        """
        storage = self.containers("storage")

        def freeze():
            if not self.busy_workers():
                return None
            run("docker", "pause", *storage)
            if not (busy := self.busy_workers()):
                run("docker", "unpause", *storage)
            return busy

        busy = coordinator.wait_until(freeze, "a worker with a job")
        try:
            yield busy
        finally:
            run("docker", "unpause", *storage)

    def download(self, coordinator, name):
        coordinator.wait(timeout=900)
        wikiparq("download", self.folder / name, "--store", "s3://wikiparq", "--name", name, env=self.s3)
        return self.folder / name


@pytest.fixture(scope="module")
def stack(images, make_dump, tmp_path_factory):
    dump = make_dump(8).with_suffix(".json.gz")
    # The containers' user is not the folder's owner.
    dump.parent.chmod(0o755)
    stack = Stack(tmp_path_factory.mktemp("stack"), dump)
    try:
        stack.scale(WORKERS).wait()
        yield stack
    finally:
        print(stack.compose("logs", "--no-color", "--tail=40"))
        stack.compose("down", "--volumes", "--remove-orphans", "--timeout=1")


@pytest.fixture(scope="module")
def undisturbed(stack):
    return stack.download(stack.release("undisturbed"), "undisturbed")


def test_three_workers_make_the_release(stack, undisturbed):
    assert_matches_model(stack.dump.with_suffix(""), undisturbed)
    query = 'wikiparq_release_progress_ratio{job="wikiparq-monitor"}'
    wait_for(lambda: stack.prometheus.value(query) == 1, "the monitor to see the release", pause=1)


def test_scaling_to_one_and_back(stack, undisturbed):
    coordinator = stack.release("scaled")
    with stack.jobs_in_hand(coordinator):
        shrinking = stack.scale(1, "--no-deps", "worker")
        wait_for(lambda: "worker" in shrinking.output, "compose to stop the workers")
    shrinking.wait()
    assert len(stack.containers("worker")) == 1
    stack.scale(WORKERS, "--no-deps", "worker").wait()
    assert parquet_hashes(stack.download(coordinator, "scaled")) == parquet_hashes(undisturbed)


def test_restarting_the_broker(stack, undisturbed):
    coordinator = stack.release("restarted")
    with stack.jobs_in_hand(coordinator):
        stack.compose("restart", "rabbitmq")
    assert parquet_hashes(stack.download(coordinator, "restarted")) == parquet_hashes(undisturbed)


def test_cutting_a_busy_worker_off_the_network(stack, undisturbed):
    coordinator, network = stack.release("cut"), f"{stack.project}_default"
    with stack.jobs_in_hand(coordinator) as busy:
        run("docker", "network", "disconnect", network, busy[0])
    assert parquet_hashes(stack.download(coordinator, "cut")) == parquet_hashes(undisturbed)
    run("docker", "network", "connect", "--alias=worker", network, busy[0])
    stack.wait_for_workers()
