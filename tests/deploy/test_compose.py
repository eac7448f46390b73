"""The Compose files, as Compose itself reads them."""

import pytest
import yaml

from testing.deploy.compose import DEPLOY, SECRETS, config, project, services
from testing.deploy.images import instructions

pytestmark = pytest.mark.deployment
each_stack = pytest.mark.parametrize("gpu", [False, True], ids=["cpu", "gpu"])


@each_stack
def test_ports_are_on_loopback_and_only_the_gateway_is_beside_the_engine(gpu):
    stack = services(gpu)
    published = {name: [port["host_ip"] for port in service.get("ports", ())] for name, service in stack.items()}
    assert published == {"engine": []} | {key: ["127.0.0.1"] for key in ("gateway", "prometheus", "grafana")}
    beside = {
        name for name, service in stack.items() if service["networks"].keys() & stack["engine"]["networks"].keys()
    }
    assert beside == {"engine", "gateway"}


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    done = config(gpu=True, env=SECRETS | {secret: ""})
    assert done.returncode and secret in done.stderr


def test_the_gpu_stack_runs_vllm_with_the_gateways_key():
    engine, gateway = map(services(gpu=True).get, ("engine", "gateway"))
    assert "--backend=vllm" in engine["command"]
    assert engine["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert engine["environment"]["VLLM_API_KEY"] == gateway["environment"]["FLINCH_ENGINE_KEY"]
    assert ["ARG", f"BASE={engine['build']['args']['BASE']}"] in instructions("engine")


def test_prometheus_and_grafana_find_their_files_and_each_other():
    stack = services(gpu=False)

    def outside(name, path):
        (volume,) = (v for v in stack[name]["volumes"] if v["type"] == "bind" and path.startswith(v["target"]))
        return DEPLOY / volume["source"] / path.removeprefix(volume["target"]).lstrip("/")

    scraping = yaml.safe_load(outside("prometheus", stack["prometheus"]["command"][0].partition("=")[2]).read_text())
    (job,) = scraping["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"gateway:{stack['gateway']['ports'][0]['target']}"]}]
    (secret,) = stack["prometheus"]["secrets"]
    assert job["authorization"] == {"credentials_file": secret["target"]}
    variable = project(gpu=False)["secrets"][secret["source"]]["environment"]
    assert SECRETS[variable] == stack["gateway"]["environment"]["FLINCH_METRICS_TOKEN"]
    provider = yaml.safe_load(outside("grafana", "/etc/grafana/provisioning/dashboards/flinch.yaml").read_text())
    env = stack["grafana"]["environment"]
    dashboards = outside("grafana", provider["providers"][0]["options"]["path"]).glob("*.json")
    assert list(dashboards) == [outside("grafana", env["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])]
    assert env["PROMETHEUS_URL"] == f"http://prometheus:{stack['prometheus']['ports'][0]['target']}"
    for client, server in ("grafana", "prometheus"), ("prometheus", "gateway"):
        assert stack[client]["networks"].keys() & stack[server]["networks"].keys()
