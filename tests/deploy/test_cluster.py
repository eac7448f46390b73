"""The chart on a real API server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from testing.deploy import cluster as clusters
from testing.deploy.chart import CHART, RELEASE, VARIANTS, Rendered, helm
from testing.servers import wait_until

pytestmark = pytest.mark.deployment


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with clusters.cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.define("ServiceMonitor")
        cluster.define("PrometheusRule")
        cluster.create("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
        yield cluster


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


@pytest.fixture
def run(cluster, namespace):
    def run(*arguments, values=None):
        done = helm(*arguments, "--namespace", namespace, values=values, kubeconfig=cluster.kubeconfig)
        assert done.returncode == 0, done.stderr

    return run


def listed(cluster, group, namespace, plural):
    return cluster.http.get(f"/{group}/namespaces/{namespace}/{plural}").raise_for_status().json()["items"]


def set_status(cluster, group, plural, item, status):
    path = "/{}/namespaces/{namespace}/{}/{name}/status".format(group, plural, **item["metadata"])
    reply = cluster.http.patch(path, json={"status": status}, headers={"content-type": "application/merge-patch+json"})
    assert reply.is_success, reply.text


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_object_and_every_pod_is_accepted(cluster, namespace, variant):
    objects = Rendered(VARIANTS[variant], namespace)
    for item in objects:
        cluster.try_out(item)
    for pod in objects.pods():
        metadata = pod["metadata"] | {"name": "pod", "namespace": namespace}
        cluster.try_out({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})


@pytest.mark.parametrize(
    ("change", "cause"), [({"dnsPolicies": "None"}, "unknown field"), ({"securityContext": {}}, "PodSecurity")]
)
def test_the_server_refuses_a_misspelt_field_and_a_pod_that_may_be_root(cluster, namespace, change, cause):
    pod = Rendered({}, namespace).one("Pod")
    with pytest.raises(AssertionError, match=cause):
        cluster.try_out(pod | {"spec": pod["spec"] | change})


def test_a_release_upgrades_through_every_variant_and_its_store_outlives_it(cluster, namespace, run):
    for variant in "default", "production", "existing-engines", "training", "default":
        run("upgrade", "--install", "--no-hooks", "--reset-values", RELEASE, CHART, values=VARIANTS[variant])
        deployed = listed(cluster, "apis/apps/v1", namespace, "deployments")
        assert len(deployed) == len(Rendered(VARIANTS[variant]).all("Deployment"))
    run("uninstall", RELEASE)
    assert listed(cluster, "apis/apps/v1", namespace, "deployments") == []
    (claim,) = listed(cluster, "api/v1", namespace, "persistentvolumeclaims")
    assert "deletionTimestamp" not in claim["metadata"]


def test_training_comes_first_and_runs_again_only_for_a_new_bundle(cluster, namespace, run):
    def jobs():
        return listed(cluster, "apis/batch/v1", namespace, "jobs")

    def engines():
        deployments = listed(cluster, "apis/apps/v1", namespace, "deployments")
        return [item for item in deployments if "flinch/engine" in item["metadata"]["labels"]]

    def upgrade(path):
        values = {"engineDefaults": {"bundle": {"claim": "bundles", "path": path}, "train": {"enabled": True}}}
        run("upgrade", "--install", "--timeout=60s", RELEASE, CHART, values=values)

    def served():
        return [engine["metadata"]["annotations"]["flinch/bundle"] for engine in engines()]

    now = "2026-01-01T00:00:00Z"
    conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    complete = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
    for path, before in ("v1", []), ("v2", ["bundles/v1"]):
        with ThreadPoolExecutor() as pool:
            upgrading = pool.submit(upgrade, path)
            (job,) = wait_until(lambda: [job for job in jobs() if not job["status"]])
            assert served() == before
            set_status(cluster, "apis/batch/v1", "jobs", job, complete)
            upgrading.result()
        assert served() == [f"bundles/{path}"]
        set_status(cluster, "apis/apps/v1", "deployments", engines()[0], {"replicas": 1, "readyReplicas": 1})
        upgrade(path)
        assert [left["metadata"]["uid"] for left in jobs()] == [job["metadata"]["uid"]]
