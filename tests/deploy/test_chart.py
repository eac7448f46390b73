"""What the chart renders, and what it refuses."""

import json
import re
from functools import cache

import pytest
import yaml

from deploy.grafana.dashboard import JSON
from flinch_gateway.config.limits import Limits
from testing.deploy.chart import CHART, RELEASE, VARIANTS, Rendered, helm
from testing.deploy.containers import expanded
from testing.services.prometheus import RULES

pytestmark = pytest.mark.deployment
each_variant = pytest.mark.parametrize("variant", VARIANTS)


@cache
def rendered(variant):
    return Rendered(VARIANTS[variant])


def selected(objects, labels):
    pods = (pod["metadata"]["labels"] for pod in objects.pods())
    return [pod["app.kubernetes.io/component"] for pod in pods if labels.items() <= pod.items()]


def engine(**settings):
    return {"engines": [{"name": "a", "model": "example/model", **settings}]}


@each_variant
def test_lint_passes(variant):
    done = helm("lint", "--strict", CHART, values=VARIANTS[variant])
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"gateway": {"replicas": 2}}, "needs PostgreSQL"),
        ({"gateway": {"autoscaling": {"enabled": True}}}, "needs PostgreSQL"),
        ({"gateway": {"env": [{"name": "FLINCH_STORE_URL", "value": "sqlite:///a"}]}}, "sets FLINCH_STORE_URL"),
        ({"gateway": {"noAuth": True}, "config": {"keys": {"a": {}}}}, "contradict"),
        ({"gateway": {"replica": 2}}, "replica"),
        ({"config": {"key": {"a": {}}}}, "'key'"),
        ({"config": {"keys": {"../admin-token": {}}}}, "../admin-token"),
        ({"engines": []}, "no engine"),
        ({"engines": engine()["engines"] * 2}, "same name"),
        ({"engines": [{"name": "a"}]}, "model"),
        ({"engineUrls": ["http://user:password@engine"]}, "engineUrls"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        (engine(name="a" * 50), "over 63 characters"),
        (engine(model="--allow-residuals"), "model"),
        (engine(args=["--allow-residuals"]), "--allow-residuals may not"),
        (engine(args=["--api-key=a"]), "--api-key may not"),
        (engine(env=[{"name": "VLLM_API_KEY", "value": ""}]), "sets VLLM_API_KEY"),
        (engine(bundle={"claim": "a"}), "bundle.path"),
        (engine(bundle={"claim": "a", "path": "../b"}), "bundle/path"),
        (engine(bundle={"repository": "a/b"}), "bundle.revision"),
        (engine(bundle={"repository": "a/b", "revision": "main"}), "bundle/revision"),
        (engine(bundle={"repository": "a/b", "claim": "c"}), "Give one"),
        (engine(train={"enabled": True}), "train needs bundle.claim"),
        (engine(autoscaling={"enabled": True}), "needs metrics"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    done = helm("template", RELEASE, CHART, values=values)
    assert done.returncode and cause in done.stderr.partition("Error:")[2]


@each_variant
def test_each_engine_admits_the_gateway_alone(variant):
    objects = rendered(variant)
    closed = []
    for policy in (item["spec"] for item in objects.all("NetworkPolicy") if "gateway" not in item["metadata"]["name"]):
        (component,) = selected(objects, policy["podSelector"]["matchLabels"])
        peers = [peer for rule in policy.get("ingress", ()) for peer in rule["from"]]
        assert policy["policyTypes"] == ["Ingress"] and all(list(peer) == ["podSelector"] for peer in peers)
        admitted = [selected(objects, peer["podSelector"]["matchLabels"]) for peer in peers]
        assert admitted == {"engine": [["gateway"]], "train": []}[component]
        closed.append(component)
    assert len(closed) == len(objects.pods("engine") + objects.pods("train"))


@each_variant
def test_each_service_has_one_deployment_and_no_outside_address(variant):
    objects = rendered(variant)
    for service in objects.all("Service"):
        component = service["metadata"]["labels"]["app.kubernetes.io/component"]
        assert selected(objects, service["spec"]["selector"]) == [component] and "type" not in service["spec"]
    assert len(objects.all("Service")) == len(objects.all("Deployment")) > 0


def test_the_ingress_routes_only_the_api_and_does_not_buffer():
    objects = rendered("production")
    ingress = objects.one("Ingress")
    ((path,),) = (rule["http"]["paths"] for rule in ingress["spec"]["rules"])
    assert (path["path"], path["pathType"]) == ("/v1", "Prefix") and "defaultBackend" not in ingress["spec"]
    assert path["backend"]["service"]["name"] == objects.one("Service", "gateway")["metadata"]["name"]
    notes = {name.rpartition("/")[2]: value for name, value in ingress["metadata"]["annotations"].items()}
    assert (notes["proxy-buffering"], notes["proxy-body-size"], notes["a"]) == ("off", "33554432", "true")


@pytest.mark.parametrize("limits", [{}, {"drain_seconds": 300, "request_seconds": 90.0, "body_bytes": 10**8}])
def test_draining_and_the_ingress_follow_the_gateways_limits(limits):
    objects = Rendered({"config": {"limits": limits}, "ingress": {"enabled": True, "host": "example.com"}})
    limits, notes = Limits(**limits), objects.one("Ingress")["metadata"]["annotations"]
    assert int(notes["nginx.ingress.kubernetes.io/proxy-read-timeout"]) == limits.request_seconds
    assert int(notes["nginx.ingress.kubernetes.io/proxy-body-size"]) == limits.body_bytes
    assert f"--shutdown-timeout={limits.drain_seconds}" in objects.pod("engine")["containers"][0]["args"]
    for pod in map(objects.pod, ("gateway", "engine")):
        pause = int(pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][1])
        assert pod["terminationGracePeriodSeconds"] > pause + limits.drain_seconds


def test_an_engines_own_settings_win_even_when_they_are_zero():
    assert "limits" not in rendered("cpu").pod("engine")["containers"][0]["resources"]
    large = rendered("production").pods("engine")
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in large]
    assert {"memory": "256Gi", "nvidia.com/gpu": 4} in limits and {"nvidia.com/gpu": 1} in limits


def test_only_what_can_have_several_replicas_has_a_budget_and_an_autoscaler_owns_its_count():
    assert rendered("default").all("PodDisruptionBudget") == []
    objects = rendered("production")
    assert len(objects.all("PodDisruptionBudget")) == 3
    scaled = {item["spec"]["scaleTargetRef"]["name"] for item in objects.all("HorizontalPodAutoscaler")}
    assert scaled == {item["metadata"]["name"] for item in objects.all("Deployment") if "replicas" not in item["spec"]}
    assert len(scaled) == 2


def test_values_stay_text():
    text = "a: 'b' \"c\"\n- {{ .Release.Name }} $(VLLM_API_KEY) $$ `d` # é\n---\nkind: Secret"
    values = engine(model=f"/{text}", args=[text], bundle={"claim": "a", "path": "b"}, train={"enabled": True})
    objects = Rendered(values | {"gateway": {"podAnnotations": {"note": text}}})
    for component in "engine", "train":
        words = [expanded(word, {"VLLM_API_KEY": "leaked"}) for word in objects.pod(component)["containers"][0]["args"]]
        assert words[-1] == text and f"/{text}" in words
    assert objects.pods("gateway")[0]["metadata"]["annotations"] == {"note": text}


def test_a_packaged_chart_has_the_rules_and_the_dashboard_of_deploy(tmp_path):
    assert [(CHART / "files" / name).resolve() for name in ("rules.yml", "dashboard.json")] == [RULES, JSON]
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    objects = Rendered(VARIANTS["production"], chart=next(tmp_path.glob("*.tgz")))
    assert objects.one("PrometheusRule")["spec"] == yaml.safe_load(RULES.read_text())
    assert json.loads(objects.one("ConfigMap", "dashboard")["data"]["flinch.json"]) == json.loads(JSON.read_text())


def test_the_service_monitor_finds_the_gateway_under_a_job_that_the_alerts_watch():
    objects = rendered("production")
    monitor = objects.one("ServiceMonitor")["spec"]
    services = objects.all("Service")
    (service,) = (s for s in services if monitor["selector"]["matchLabels"].items() <= s["metadata"]["labels"].items())
    assert service == objects.one("Service", "gateway")
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    env = {variable["name"]: variable for variable in objects.pod("gateway")["containers"][0]["env"]}
    sent = monitor["endpoints"][0]["authorization"]["credentials"]
    assert env["FLINCH_METRICS_TOKEN"]["valueFrom"]["secretKeyRef"] == sent | {"optional": True}
    assert re.fullmatch(re.search(r'up\{job=~"(.*?)"', RULES.read_text())[1], service["metadata"]["name"])
