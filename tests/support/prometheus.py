"""Finds, runs and asks a Prometheus on loopback."""

import contextlib
import json
import math
import os
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml
from servers import Process, free_port


def get(url):
    """The body, or an empty one while the server is not ready."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
            return reply.read().decode()
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code != 503:
            raise AssertionError(f"{url}: {error.read().decode()}") from error
        return ""


class Prometheus:
    def __init__(self, port):
        self.port = port

    def values(self, query):
        """A number for each series that has one now."""
        body = get(f"http://127.0.0.1:{self.port}/api/v1/query?{urllib.parse.urlencode({'query': query})}")
        series = json.loads(body)["data"]["result"] if body else []
        return [value for one in series if math.isfinite(value := float(one["value"][1]))]

    def value(self, query):
        return next(iter(self.values(query)), None)


def prometheus_program(name):
    """`prometheus` or `promtool`, from PATH or else out of Debian's package, since conda-forge's has no promtool."""
    if found := shutil.which(name):
        return Path(found)
    folder = Path(os.environ.get("CARGO_TARGET_DIR") or tempfile.gettempdir()).resolve() / "wikiparq-test-prometheus"
    if not (folder / "unpacked").exists():
        assert shutil.which("apt-get"), "install Prometheus, with promtool"
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        # With lists of its own, apt needs no root and changes nothing on the machine.
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
        subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "download", "prometheus"], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder], check=True)
        (folder / "unpacked").touch()
    return folder / "usr/bin" / name


@contextlib.contextmanager
def run_prometheus(program, settings, folder):
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    client = Prometheus(free_port())
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"]
    server = Process([program, *options, f"--web.listen-address=127.0.0.1:{client.port}"], folder / "prometheus.log")
    try:
        yield client
    finally:
        server.kill()
