"""A real Prometheus on the shipped config and rules, with its clocks sped up."""

import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from testing.servers import free_port, wait_until
from testing.services.programs import program

CONFIG = Path(__file__).parents[2] / "deploy" / "prometheus" / "prometheus.yml"
RULES = CONFIG.with_name("rules.yml")


class Prometheus:
    def __init__(self, http):
        self._http = http

    def get(self, path, **parameters):
        body = self._http.get(f"/api/v1/{path}", params=parameters).json()
        assert body["status"] == "success", (parameters, body)
        return body["data"]

    def query(self, expression, **parameters):
        """Each series' labels and value."""
        found = self.get("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def value(self, expression, **parameters):
        ((_, value),) = self.query(expression, **parameters)
        return value

    def next_scrape(self):
        """The time of a scrape of every target that began after this call."""
        now = self.value("vector(time())")
        latest = wait_until(lambda: self.query(f"min(timestamp(up)) > {now} and on () min(up) == 1"), 60)
        return latest[0][1]

    def firing(self):
        return [alert for alert in self.get("alerts")["alerts"] if alert["state"] == "firing"]

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success


@contextmanager
def scraping(folder, *gateways, token=None):
    """Alerts fire with no delay here. `promtool test rules` checks the delays. A token means Compose's config."""
    config = yaml.safe_load((CONFIG.with_name("compose.yml") if token else CONFIG).read_text())
    if token:
        (folder / "token").write_text(token)
        config["scrape_configs"][0]["authorization"]["credentials_file"] = "token"
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    targets = [gateway.url.removeprefix("http://") for gateway in gateways]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (folder / CONFIG.name).write_text(yaml.safe_dump(config))
    (folder / RULES.name).write_text(re.sub(r"(?m)^ +for: \w+\n", "", RULES.read_text()))
    address = f"127.0.0.1:{free_port()}"
    argv = [program("prometheus"), f"--config.file={CONFIG.name}", "--storage.tsdb.path=data"]
    with (
        subprocess.Popen([*argv, f"--web.listen-address={address}", "--log.level=warn"], cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http,
    ):
        try:
            prometheus = Prometheus(http)
            wait_until(lambda: process.poll() is not None or prometheus.is_ready(), 60)
            prometheus.next_scrape()
            yield prometheus
        finally:
            process.kill()
