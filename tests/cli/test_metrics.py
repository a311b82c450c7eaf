"""`kerf metrics` and `kerf serve --metrics`, read by Prometheus and its checker, on loopback."""

import json
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest

from conditions import plain_only
from harness import KERF, ROOT, run
from hooked import ACTOR, MIB
from serving import Server, eventually

NAME = 'a "b" \\ é'
LISTENING = r"metrics on (http://127\.0\.0\.1:\d+)/metrics"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def get(url, data=None):
    try:
        with DIRECT.open(url, data, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def value_of(name, text):
    return float(re.search(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)[1])


@pytest.fixture
def exporter(machine):
    flags = ["--tenant", NAME, "--memory=100M", "--compute=30", "--rate=0.5", "--on-limit=deny"]
    actor = machine.actor(flags, f"device:0 alloc:{60 * MIB} alloc:{60 * MIB} hold")
    assert actor.results() == [0, 0, 2]
    process = machine.start(KERF, "metrics", "--listen", "0", stderr=subprocess.PIPE)
    return re.search(LISTENING, process.stderr.readline())[1]


def test_it_serves_use_limits_and_health(machine, exporter):
    status, text = get(f"{exporter}/metrics")
    assert status == 200
    assert 'kerf_memory_used_bytes{tenant="a \\"b\\" \\\\ é",user="' in text
    assert value_of("kerf_memory_used_bytes", text) == 60 * MIB
    assert value_of("kerf_memory_limit_bytes", text) == 100 * MIB
    assert value_of("kerf_memory_denials_total", text) == 1
    assert value_of("kerf_compute_limit_ratio", text) == 0.3
    assert value_of("kerf_launch_limit_per_second", text) == 0.5
    assert machine.kerf("metrics", "--once").stdout == text
    assert get(f"{exporter}/healthz") == (200, "ok\n")
    assert get(f"{exporter}/other")[0] == 404
    assert get(f"{exporter}/metrics", b"")[0] == 405


def test_a_bad_or_taken_address_is_named(machine, exporter):
    assert "PORT or HOST:PORT" in machine.kerf("metrics", "--listen=99999", status=125).stderr
    assert "in use" in machine.kerf("metrics", "--listen", exporter, status=125).stderr


def test_a_tenant_with_no_limit_is_measured_while_metrics_are_served(machine):
    machine.workload([], kernel_us=1000, batch=20, ms=60_000)
    process = machine.start(KERF, "metrics", "--listen", "0", stderr=subprocess.PIPE)
    url = re.search(LISTENING, process.stderr.readline())[0].split()[-1]
    assert eventually(lambda: re.search(r"^kerf_device_seconds_total.* 0\.", get(url)[1], re.M))
    assert "kerf_memory_limit_bytes{" not in get(url)[1]


def dashboard_queries():
    dashboard = json.loads((ROOT / "packaging/grafana/kerf.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$(tenant|instance)", ".*", target["expr"]).replace(
                "$__rate_interval", "1m"
            )


def start_prometheus(machine, urls):
    job = {"job_name": "kerf", "static_configs": [{"targets": [url[7:] for url in urls]}]}
    config = machine.folder / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    log = machine.folder / "prometheus.log"
    with log.open("w") as file:
        machine.start(
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={machine.folder / 'data'}",
            "--web.listen-address=127.0.0.1:0",
            stderr=file,
        )
    found = eventually(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()))
    assert found, log.read_text()

    def query(expression):
        status, text = get(f"http://{found[1]}/api/v1/query?query={urllib.parse.quote(expression)}")
        return json.loads(text)["data"]["result"] if status == 200 else []

    return query


@plain_only  # it is slow, and the plain build runs it
def test_prometheus_scrapes_both_and_answers_every_query_of_the_dashboard(machine, exporter):
    need("prometheus")
    need("promtool")
    assert machine.actor(["--tenant", "swapping", "--swap"], "device:0 hold").results() == [0]
    with Server("--metrics", "0") as server:
        served = server.logs(LISTENING)[1]
        run(KERF, "run", "--device", server.unix, ACTOR, "device:0", "room", env=server.env)
        assert eventually(
            lambda: value_of("kerf_server_round_trips_total", get(f"{served}/metrics")[1])
        )
        for url in (exporter, served):
            run("promtool", "check", "metrics", input=get(f"{url}/metrics")[1])

        query = start_prometheus(machine, [exporter, served])
        [sample] = eventually(lambda: query("kerf_memory_peak_bytes > 0"))
        assert (sample["metric"]["tenant"], sample["value"][1]) == (NAME, str(60 * MIB))
        for expression in dashboard_queries():
            assert eventually(lambda expression=expression: query(expression)), expression
