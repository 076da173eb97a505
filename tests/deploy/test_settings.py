"""Settings in deploy/ that must agree with each other. It needs no image."""

import re
from pathlib import PurePosixPath

import pytest
import yaml
from harness import ROOT
from servers import Broker, wait_for

DEPLOY = ROOT / "deploy"


def first_of(kind, file):
    documents = yaml.safe_load_all((DEPLOY / "kubernetes" / file).read_text())
    return next(one for document in documents for one in document.get("items", [document]) if one["kind"] == kind)


def pod_of(kind, file):
    spec = first_of(kind, file)["spec"]
    return (spec["jobTemplate"]["spec"] if kind == "CronJob" else spec)["template"]["spec"]


def test_rabbitmq_holds_publishers_back_before_its_pod_is_killed(tmp_path):
    limit = pod_of("StatefulSet", "standalone/rabbitmq.yaml")["containers"][0]["resources"]["limits"]["memory"]
    settings = (DEPLOY / "servers/rabbitmq.conf").read_text().splitlines()
    with Broker(tmp_path, settings=[*settings, "log.console = true"]) as broker:
        said = re.compile(r"Memory high watermark set to \d+ MiB \((\d+) bytes\)")
        watermark = int(wait_for(lambda: said.search(broker.processes[-1].output), "the watermark")[1])
    assert 0.4 < watermark / (int(limit.removesuffix("Gi")) * 2**30) < 0.7


@pytest.mark.parametrize(
    ("kind", "file"), [("Job", "coordinator.yaml"), ("CronJob", "coordinator.yaml"), ("Deployment", "monitor.yaml")]
)
def test_pods_that_run_commands_can_write_xets_cache(kind, file):
    [config] = first_of("Kustomization", "base/kustomization.yaml")["configMapGenerator"]
    cache = PurePosixPath(dict(literal.split("=", 1) for literal in config["literals"])["HF_XET_CACHE"])
    pod = pod_of(kind, f"base/{file}")
    [container] = pod["containers"]
    assert {"configMapRef": {"name": config["name"]}} in container["envFrom"]
    [mount] = [mount for mount in container["volumeMounts"] if cache.is_relative_to(mount["mountPath"])]
    assert not mount.get("readOnly")
    assert {"name": mount["name"], "emptyDir": {}} in pod["volumes"]


def test_the_compose_coordinator_can_write_xets_cache_and_takes_variables_from_the_shell():
    coordinator = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["coordinator"]
    variables = coordinator["environment"]
    assert PurePosixPath(variables["HF_XET_CACHE"]).is_relative_to("/tmp")
    assert not coordinator.get("read_only")
    from_shell = {name for name, value in variables.items() if value is None}
    assert from_shell == {"HF_TOKEN", "WIKIPARQ_CONTACT", "WIKIPARQ_MIRROR"}
    assert {"WIKIPARQ_AMQP", "WIKIPARQ_STORE"} < variables.keys()


def test_keda_adds_workers_as_soon_as_jobs_wait():
    """While a source is fetched, only about two jobs for each thread are open, so those at work must count too."""
    [trigger] = first_of("ScaledObject", "base/scaling.yaml")["spec"]["triggers"]
    [worker] = pod_of("Deployment", "base/worker.yaml")["containers"]
    assert {"name": "WIKIPARQ_THREADS", "value": trigger["metadata"]["value"]} in worker["env"]
    assert (trigger["metadata"]["protocol"], trigger["metadata"]["excludeUnacknowledged"]) == ("http", "false")
