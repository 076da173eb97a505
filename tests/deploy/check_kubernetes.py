"""Applies deploy/kubernetes to a real kube-apiserver, from conda-forge. It has no nodes, so no pod runs.

python -m pytest tests/deploy/check_kubernetes.py
"""

import json
import secrets
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import ROOT
from prometheus import get, run_prometheus
from servers import JOBS_QUEUE, Process, free_port, program, wait_for

KUSTOMIZATIONS = ROOT / "deploy/kubernetes"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs kubectl against an empty API server that knows KEDA's two kinds."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    client, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").touch()
    subprocess.run([program("openssl"), "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
    api = [program("kube-apiserver", "kubernetes-server"), f"--etcd-servers={client}", f"--cert-dir={folder}"]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    api += [f"--secure-port={port}", f"--token-auth-file={folder}/tokens.csv", "--service-account-issuer=test"]
    api += [f"--service-account-{use}-file={folder}/accounts.key" for use in ("key", "signing-key")]
    command = [program("kubectl", "kubernetes-client"), f"--kubeconfig={folder}/kubeconfig", f"--token={token}"]
    command += [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={folder}/apiserver.crt"]
    command += [f"--cache-dir={folder}/cache", "--namespace=wikiparq", "--warnings-as-errors"]

    def run(*arguments, expect=0, manifest=None):
        done = subprocess.run(
            [*command, *arguments], input=json.dumps(manifest), capture_output=True, text=True, check=False
        )
        assert expect in (None, done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    # How Prometheus reaches it.
    run.discovery = {"api_server": f"https://127.0.0.1:{port}", "authorization": {"credentials": token}}
    run.discovery["tls_config"] = {"ca_file": f"{folder}/apiserver.crt"}
    servers = [Process(etcd, folder / "etcd.log"), Process(api, folder / "api.log")]
    try:
        servers[-1].wait_until(lambda: run("get", "--raw=/readyz", expect=None) == "ok", "it was ready")
        run("apply", "-f", Path(__file__).with_name("keda-fields.yaml"))
        run("wait", "--for=condition=established", "crd", "--all")
        yield run
    finally:
        for server in servers:
            server.kill()


def pod_of(workload):
    """The pod that a controller would make. Only pods are refused for their security level."""
    spec = workload["spec"].get("jobTemplate", workload)["spec"]
    pod = spec["template"]["spec"]
    for name in (claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])):
        pod["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    # The account `default` is made by a controller, and none runs here.
    pod.setdefault("serviceAccountName", "wikiparq")
    metadata = {"name": workload["metadata"]["name"], "labels": spec["template"]["metadata"]["labels"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}


def apply(kubectl, folder):
    """Returns a pod of each workload."""
    # A Job cannot be changed, and each kustomization gives it other settings.
    kubectl("delete", "job", "release", "--ignore-not-found")
    kubectl("apply", "--validate=strict", "-k", KUSTOMIZATIONS / folder)
    return list(map(pod_of, json.loads(kubectl("get", "deploy,sts,job,cronjob", "-o=json"))["items"]))


@pytest.mark.parametrize(("folder", "servers"), [(".", set()), ("standalone", {"rabbitmq", "storage"})])
def test_every_pod_is_admitted_at_the_restricted_level(kubectl, folder, servers):
    pods = apply(kubectl, folder)
    assert {pod["metadata"]["name"] for pod in pods} == {"worker", "monitor", "release", "weekly-release"} | servers
    for pod in pods:
        kubectl("create", "--dry-run=server", "-f=-", manifest=pod)
        del pod["spec"]["securityContext"]
        assert 'violates PodSecurity "restricted' in kubectl("create", "-f=-", manifest=pod, expect=1)
    assert json.loads(kubectl("get", "secrets", "-o=json"))["items"] == []

    scaled = json.loads(kubectl("get", "scaledobject", "worker", "-o=json"))["spec"]
    assert scaled["triggers"][0]["metadata"]["queueName"] == JOBS_QUEUE
    kubectl("get", "deployment", scaled["scaleTargetRef"]["name"])
    kubectl("get", "triggerauthentication", scaled["triggers"][0]["authenticationRef"]["name"])


def test_prometheus_finds_the_pods(kubectl, tmp_path):
    running = json.dumps({"status": {"phase": "Running", "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}})
    for pod in apply(kubectl, "standalone"):
        # So that Prometheus scrapes nothing else on this machine.
        for port in pod["spec"]["containers"][0]["ports"]:
            port["containerPort"] = free_port()
        kubectl("create", "-f=-", manifest=pod)
        kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--type=merge", "--patch", running)
    settings = json.loads(kubectl("get", "configmap", "wikiparq-prometheus", "-o=json"))["data"]["scrape.yml"]
    settings = yaml.safe_load(settings)
    settings["scrape_configs"][0]["kubernetes_sd_configs"][0] |= kubectl.discovery

    # Debian's build cannot discover pods.
    with run_prometheus(program("prometheus"), settings, tmp_path) as prometheus:
        wait_for(lambda: prometheus.value("count(up)") == 5, "the pods", pause=1)
        targets = json.loads(get(f"http://127.0.0.1:{prometheus.port}/api/v1/targets"))["data"]["activeTargets"]
    assert {(target["labels"]["job"], target["scrapeUrl"].split("/", 3)[3]) for target in targets} == {
        ("wikiparq-worker", "metrics"),
        ("wikiparq-coordinator", "metrics"),
        ("wikiparq-monitor", "metrics"),
        ("wikiparq-rabbitmq", "metrics/per-object"),
    }
