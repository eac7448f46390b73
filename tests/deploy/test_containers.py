"""The images' own steps, and then the commands that Compose and the chart give them."""

import shutil
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flinch_engines.process import model_files
from flinch_probes.catalog import SHIPPED
from testing.deploy import compose
from testing.deploy.chart import VARIANTS, Rendered
from testing.deploy.containers import Node
from testing.deploy.hub import hub
from testing.deploy.images import Image, scratch
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import ADMIN_TOKEN, SMALL, wait_until
from testing.services.postgres import postgres

pytestmark = pytest.mark.deployment

BUNDLE = SHIPPED / "huggingfacetb--smollm2-135m-instruct"
KEY, ENGINE_KEY = compose.SECRETS["FLINCH_API_KEY"], compose.SECRETS["FLINCH_ENGINE_KEY"]
METRICS_TOKEN = compose.SECRETS["FLINCH_METRICS_TOKEN"]
SECRET = {"admin-token": ADMIN_TOKEN, "engine-key": ENGINE_KEY, "key-default": f"{KEY}\n", "key-clinic": KEY}


@pytest.fixture(scope="module")
def images():
    """The engine's stand-in base has the tests' own vLLM, torch and transformers."""
    bases = {"gateway": None, "engine": sysconfig.get_path("purelib")}
    with scratch() as folder, ThreadPoolExecutor() as pool:
        built = {name: pool.submit(Image, name, Path(folder, name), packages) for name, packages in bases.items()}
        model_files.fetch(SMALL, on_gpu=False)
        yield {name: image.result() for name, image in built.items()}


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def scripted():
    with ScriptedEngine() as engine:
        engine.play(Script([row(confidence=0.7)] * 8))
        yield engine


class Release:
    def __init__(self, images, node, values, secret=SECRET):
        self._images, self._node, self.objects = images, node, Rendered(values)
        self._secret = secret

    def container(self, component, among="containers"):
        pod = self.objects.pod(component)
        files = {item["metadata"]["name"]: item["data"] for item in self.objects.all("ConfigMap")}
        image = self._images[pod[among][0]["image"].partition(":")[0].removeprefix("flinch-")]
        return self._node.from_pod(image, pod, pod[among][0], files | {"flinch": self._secret})

    def service(self, component):
        return self.objects.one("Service", component)["metadata"]["name"]

    def serving(self, component, container=None):
        """Once its own readiness probe passes."""
        (spec,) = self.objects.pod(component)["containers"]
        port, path = spec["ports"][0]["containerPort"], spec["readinessProbe"]["httpGet"]["path"]
        return self._node.serving(container or self.container(component), self.service(component), port, path)

    def probes(self, component):
        (spec,) = self.objects.pod(component)["containers"]
        return [spec[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")]


def ask(gateway, model, stream=True):
    gateway.sdk.api_key = KEY
    return gateway.ask("What is the capital of France?", model=model, stream=stream, temperature=0, max_tokens=8)


@pytest.mark.parametrize("name", ["gateway", "engine"])
def test_an_image_is_not_root_and_installs_no_torch(images, name):
    image = images[name]
    assert "usage: flinch" in image.run(image.entrypoint + image.default_arguments).stdout
    assert image.run(["sh", "-c", "touch ~/file && id -u"]).stdout == "2000\n"
    assert (
        image.run(["python3", "-c", "import sys; print(sys.prefix, sys.base_prefix)"]).stdout == "/opt/base /opt/base\n"
    )
    (site,) = image.root.glob("opt/base/lib/*/site-packages")
    assert {"torch", "transformers", "triton", "flinch_gateway"} & {p.name for p in site.iterdir()} == {
        "flinch_gateway"
    }


def test_the_gateway_image_has_all_that_the_gateway_imports(images):
    script = """
import importlib, pkgutil, flinch_gateway
names = [module.name for module in pkgutil.walk_packages(flinch_gateway.__path__, "flinch_gateway.")]
for name in names + [f"flinch_cli.commands.{command}" for command in ("chat", "check", "key", "serve")]:
    print(importlib.import_module(name).__name__)
"""
    done = images["gateway"].run(["python3", "-c", script])
    assert done.returncode == 0 and "flinch_gateway.telemetry.otel" in done.stdout, done.stdout


def test_compose_serves_a_real_model(images, node):
    stack = compose.services(gpu=False)
    engine, gateway = (node.from_compose(images[name], stack[name]) for name in ("engine", "gateway"))
    with (
        node.serving(engine.with_cached_models(), "engine", 8001, "/v1/flinch/handshake"),
        node.serving(gateway, "gateway", 8000, "/readyz") as server,
    ):
        assert server.http.get("/v1/models").status_code == 401
        assert "Paris" in ask(server, SMALL).text
        assert ask(server, f"{SMALL}@medical").verdict["domain"] == "medical"
        scrape = {"host": "gateway:8000", "authorization": f"Bearer {METRICS_TOKEN}"}
        assert server.http.get("/metrics", headers=scrape).is_success
        gateway.argv = [word.replace("127.0.0.1", "gateway") for word in stack["gateway"]["healthcheck"]["test"][1:]]
        assert node.run(gateway).returncode == 0


def test_the_chart_serves_a_real_model_with_a_bundle_from_the_hub(images, node):
    bundle = {"repository": "example/probe", "revision": "ab" * 20}
    with hub(*bundle.values(), BUNDLE) as url:
        own = {"bundle": bundle, "env": [{"name": "HF_ENDPOINT", "value": url}]}
        release = Release(images, node, VARIANTS["cpu"] | {"engines": [VARIANTS["cpu"]["engines"][0] | own]})
        fetched = node.run(release.container("engine", "initContainers"))
    assert fetched.returncode == 0, fetched.stdout
    with (
        release.serving("engine", release.container("engine").with_cached_models()) as engine,
        release.serving("gateway") as gateway,
    ):
        assert "Paris" in ask(gateway, SMALL).text
        assert all(map(engine.answers, release.probes("engine")))
        assert engine.http.get("/v1/flinch/handshake").json()["serves_residuals"] is False


def test_the_gateway_starts_from_the_charts_config_and_keeps_its_store(images, node, scripted):
    wording = "No: 'sure' \"here\" $(KEY) {{ x }} # é 🙂 <b>\n"
    config = {
        "domains": {
            "general": {"threshold": 0.8, "notices": {"low_confidence_opening": wording}},
            "rare": {"audit_rate": 1e-5},
        },
        "limits": {"held_bytes": 10**8},
    }
    release = Release(images, node, {"config": config, "engineDefaults": {"port": scripted.port}})
    node.hosts[release.service("engine")] = "127.0.0.1"
    with release.serving("gateway") as gateway:
        assert all(map(gateway.answers, release.probes("gateway")))
        assert gateway.http.get("/v1/models").status_code == 401
        assert ask(gateway, MODEL, stream=False).text.startswith(wording)
        assert scripted.headers[-1]["authorization"] == f"Bearer {ENGINE_KEY}"
        assert gateway.admin.get("/admin/audit").is_success and gateway.http.get("/console").is_success
        gateway.admin.put("/admin/domains/general", json={"threshold": 0.6}).raise_for_status()
    with release.serving("gateway") as gateway:
        assert ask(gateway, MODEL).verdict["threshold"] == 0.6


def test_production_replicas_share_their_dial_through_postgresql(images, node, scripted):
    with postgres() as database:
        values = VARIANTS["production"] | {"engines": [], "engineUrls": [scripted.url]}
        release = Release(images, node, values, SECRET | {"store-url": database.database()})
        with release.serving("gateway") as first, release.serving("gateway") as second:
            first.admin.put("/admin/domains/medical", json={"threshold": 0.6}).raise_for_status()
            wait_until(lambda: ask(second, MODEL).verdict["threshold"] == 0.6)


@pytest.mark.parametrize("no_auth", [False, True])
def test_helm_test_passes_only_while_the_engine_is_ready_and_closed(images, node, scripted, no_auth):
    release = Release(images, node, {"engineDefaults": {"port": scripted.port}, "gateway": {"noAuth": no_auth}})
    node.hosts[release.service("engine")] = "127.0.0.1"
    with release.serving("gateway") as gateway:
        done = node.run(release.container("test"))
        assert done.returncode and "does not enforce NetworkPolicy" in done.stdout
        node.hosts[release.service("engine")] = node.new_address()  # at which nothing listens
        done = node.run(release.container("test"))
        assert done.returncode == 0 and "'reason': 'confident'" in done.stdout, done.stdout
        scripted.tapped = False
        wait_until(lambda: not gateway.answers("/readyz"))
        done = node.run(release.container("test"))
        assert done.returncode and "Not every engine is ready" in done.stdout


def test_helm_test_of_a_scraped_release_needs_the_metrics_token(images, node, scripted):
    values = {"engines": [], "engineUrls": [scripted.url], "monitoring": {"serviceMonitor": True}}
    release = Release(images, node, values, SECRET | {"metrics-token": f"{METRICS_TOKEN}\n"})
    with release.serving("gateway"):
        done = node.run(release.container("test"))
        assert done.returncode == 0, done.stdout
        done = node.run(Release(images, node, values).container("test"))
        assert done.returncode and "metrics-token" in done.stdout


def test_the_charts_vllm_arguments_give_a_tapped_command(images, node):
    shutil.copytree(BUNDLE, node.volume("claim-bundles") / "v1")
    engine = {"name": "a", "model": SMALL, "args": ["--seed=1"], "bundle": {"claim": "bundles", "path": "v1"}}
    container = Release(images, node, {"engines": [engine]}).container("engine").with_cached_models()
    container.argv.insert(container.argv.index("--"), "--print-command")
    done = node.run(container)
    assert done.returncode == 0, done.stdout
    expected = {"FLINCH_PROBE=/bundles/v1", "FLINCH_ALLOW_RESIDUALS=0", "--shutdown-timeout=30", "--seed=1"}
    assert expected <= set(done.stdout.split()) and container.env["VLLM_API_KEY"] == ENGINE_KEY


def test_the_training_job_reads_the_offline_folder_and_keeps_a_bundle_that_is_there(images, node):
    engine = VARIANTS["training"]["engines"][1]
    container = Release(images, node, {"engines": [engine]}).container("train")
    done = node.run(container)
    assert done.returncode == 1 and "/datasets/mandarjoshi/trivia_qa" in done.stdout, done.stdout
    shutil.copytree(BUNDLE, node.volume("claim-bundles") / engine["bundle"]["path"])
    done = node.run(container)
    assert (done.returncode, done.stdout) == (0, "/bundles/second/v1 is already trained.\n")
