"""Metrics, dashboards, alerts, traces and logs, with a real broker, store and Prometheus."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from harness import QUIRKS, ROOT, model, wikiparq
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus import get, prometheus_program, run_prometheus
from servers import Broker, Cluster, free_port, wait_for

pytest_plugins = ["servers"]

SETTINGS = ROOT / "deploy/prometheus"
# Fewer files, and still every stage.
FEW_KEYS = ["--languages", "en", "--sites", "enwiki"]


@pytest.fixture(scope="module")
def broker_port():
    return free_port()


@pytest.fixture(scope="module")
def metered_broker(tmp_path_factory, broker_port):
    settings = ["prometheus.tcp.ip = 127.0.0.1", f"prometheus.tcp.port = {broker_port}"]
    settings += ["collect_statistics_interval = 500"]
    with Broker(tmp_path_factory.mktemp("metered"), ["rabbitmq_prometheus"], settings) as broker:
        yield broker


@pytest.fixture
def metered(tmp_path, metered_broker, bucket):
    with Cluster(tmp_path, metered_broker, bucket) as cluster:
        yield cluster


@pytest.fixture
def ports(broker_port):
    """Where each job of prometheus.yml is scraped."""
    return {name: free_port() for name in ("worker", "coordinator", "monitor")} | {"rabbitmq": broker_port}


@pytest.fixture
def prometheus(tmp_path, ports):
    """The real settings and rules, but for their targets and intervals."""
    settings = yaml.safe_load((SETTINGS / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(SETTINGS / name) for name in settings["rule_files"]]
    for job in settings["scrape_configs"]:
        job.pop("dns_sd_configs", None)
        job["static_configs"] = [{"targets": [f"127.0.0.1:{ports[job['job_name'].removeprefix('wikiparq-')]}"]}]
    with run_prometheus(prometheus_program("prometheus"), settings, tmp_path) as client:
        yield client


def metrics_at(port):
    return ["--metrics", f"127.0.0.1:{port}"]


def scrape(port):
    """Each series' value."""
    lines = wait_for(lambda: get(f"http://127.0.0.1:{port}/metrics"), "/metrics").splitlines()
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line and line[0] != "#"}


def dashboard_queries():
    dashboards = [json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")]
    queries = {target["expr"] for board in dashboards for panel in board["panels"] for target in panel["targets"]}
    assert len(dashboards) == 2
    return {query.replace("$__rate_interval", "10m").replace("$__range", "10m") for query in queries}


def wait_for_alert(prometheus, name, is_active=True):
    """A pending alert is active: alerts.test.yml covers the time from there to firing."""
    query = f'count(ALERTS{{alertname="Wikiparq{name}"}}) or vector(0)'
    wait_for(lambda: prometheus.value(query) == is_active, f"{name} to be {is_active}", pause=0.3)


@pytest.mark.parametrize("arguments", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(arguments):
    subprocess.run([prometheus_program("promtool"), *arguments.split()], cwd=SETTINGS, check=True)


def test_every_dashboard_query_has_data_from_a_release(metered, prometheus, ports):
    unanswered = dashboard_queries()

    def wait_to_see(*queries):
        for query in queries:
            wait_for(lambda query=query: prometheus.values(query), query, pause=0.3)
        unanswered.difference_update(list(filter(prometheus.values, unanswered)))

    def hold_at(stage, *arguments):
        """Starts a command while there is no worker, so that Prometheus cannot miss its first stage."""
        coordinator = metered.coordinator(*arguments, *metrics_at(ports["coordinator"]))
        wait_to_see(f'wikiparq_stage_open{{job="wikiparq-monitor", {stage}}} == 1', "rabbitmq_queue_messages_ready > 0")
        return coordinator

    metered.coordinator("status", *metrics_at(ports["monitor"]))
    coordinator = hold_at('step="partition"', "partition", QUIRKS)
    wait_to_see('up{job="wikiparq-coordinator"} == 1')
    wait_for_alert(prometheus, "NoWorkers")
    worker = metered.worker()
    coordinator.wait()
    metered.coordinator("group").wait()
    worker.kill()
    coordinator = hold_at('set="main"', "finalise", "--set", "main")
    worker = metered.worker()
    coordinator.wait()
    worker.kill()
    coordinator = hold_at('set="scholar"', "resume")
    wait_to_see('wikiparq_stage_waiting_for_other_set{job="wikiparq-monitor"} == 1')
    metered.worker(*metrics_at(ports["worker"]))
    coordinator.wait()
    wait_for_alert(prometheus, "NoWorkers", False)

    # A rate needs a sample from before the work.
    wait_to_see("wikiparq_worker_slots > 0")
    metered.coordinator("release", QUIRKS, "--name", "second").wait()
    wait_to_see(
        'wikiparq_latest_release_timestamp_seconds{job="wikiparq-monitor"} > 0',
        'rate(wikiparq_jobs_total{kind="partition", outcome="done"}[10m]) > 0',
    )
    assert not unanswered


def test_the_alert_for_a_failure_clears_when_the_release_is_promoted(tmp_path, prometheus, ports, metered):
    dump, store = tmp_path / "bad.json", ["--store", tmp_path / "store"]
    dump.write_text("\n".join([*map(json.dumps, model.entities(QUIRKS)), '{"id": oops}', ""]))
    wait_for_alert(prometheus, "MonitorDown")
    metered.coordinator("status", *store, *metrics_at(ports["monitor"]))
    wait_for_alert(prometheus, "NoFirstRelease")
    wikiparq("release", dump, *store, expect=1)
    wait_for_alert(prometheus, "ReleaseFailed")
    wikiparq("release", dump, *store, "--skip-bad-lines")
    for name in ("ReleaseFailed", "NoFirstRelease", "MonitorDown"):
        wait_for_alert(prometheus, name, False)


def test_the_monitor_tells_a_cancelled_release_from_a_stalled_one(tmp_path, metered):
    port, store = free_port(), ["--store", tmp_path / "store"]
    wikiparq("partition", QUIRKS, *store)
    metered.coordinator("status", *store, *metrics_at(port))
    wait_for(lambda: scrape(port)["wikiparq_release_last_progress_timestamp_seconds"], "the release", pause=0.3)
    assert scrape(port)["wikiparq_release_cancelled"] == 0
    wikiparq("cancel", *store)
    wait_for(lambda: scrape(port)["wikiparq_release_cancelled"], "the cancellation", pause=0.3)


def test_a_worker_has_every_series_from_the_start_and_counts_truly(metered):
    port = free_port()
    metered.worker(*metrics_at(port))
    before = scrape(port)
    assert get(f"http://127.0.0.1:{port}/healthz") == "ok\n"
    assert all(name.startswith("wikiparq_") for name in before)
    metered.coordinator("release", QUIRKS, *FEW_KEYS).wait()
    after = scrape(port)
    assert after.keys() == before.keys()
    assert after["wikiparq_entities_total"] == len(model.entities(QUIRKS))
    assert after['wikiparq_jobs_total{kind="partition",outcome="done"}'] == 1
    assert after["wikiparq_rows_written_total"] > 0 and after["wikiparq_memory_bytes"] > 0


@pytest.fixture
def collector():
    """An OTLP server, as the environment that points at it and a list that fills with (service, span)."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in request.resource_spans if self.path == "/v1/traces" else []:
                (service,) = (one.value.string_value for one in batch.resource.attributes if one.key == "service.name")
                spans.extend((service, span) for scope in batch.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}, spans
        server.shutdown()


def test_a_workers_spans_are_under_the_coordinators_trace(metered, collector):
    env, spans = collector
    worker = metered.worker(env=env)
    metered.coordinator("release", QUIRKS, *FEW_KEYS, env=env).wait()
    # It sends its last spans as it exits.
    worker.child.terminate()
    worker.wait()

    (root,) = (span for _, span in spans if not span.parent_span_id)
    assert root.name == "release"
    assert {span.trace_id for _, span in spans} == {root.trace_id}
    stages = {span.span_id: span.name for _, span in spans if span.parent_span_id == root.span_id}
    assert {"partition", "promote"} <= set(stages.values())
    jobs = [span for service, span in spans if service == "wikiparq-worker"]
    assert "partition job" in {job.name for job in jobs}
    assert [job.name for job in jobs] == [f"{stages.get(job.parent_span_id)} job" for job in jobs]


def test_json_logs_are_one_object_a_line(metered):
    log = metered.worker("--log-format", "json").output
    assert all({"timestamp", "level", "message"} <= json.loads(line).keys() for line in log.splitlines())
