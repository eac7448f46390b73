"""A real kube-apiserver on etcd. It has no controllers and no nodes, so no pod starts."""

import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import yaml

from testing.servers import free_port, wait_until
from testing.services.programs import program

_OPERATOR = "monitoring.coreos.com"


class Cluster:
    def __init__(self, http, kubeconfig):
        self.http, self.kubeconfig = http, kubeconfig

    def create(self, path, body, **parameters):
        reply = self.http.post(path, json=body, params={"fieldValidation": "Strict", **parameters})
        assert reply.is_success and "warning" not in reply.headers, (reply.text, reply.headers.get("warning"))
        return reply.json()

    def new_namespace(self):
        """It admits only pods that meet the `restricted` security standard."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        name = self.create("/api/v1/namespaces", {"metadata": {"generateName": "test-", "labels": labels}})
        name = name["metadata"]["name"]
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name

    def try_out(self, item):
        group = "api" if item["apiVersion"] == "v1" else "apis"
        base = f"/{group}/{item['apiVersion']}"
        kinds = self.http.get(base).raise_for_status().json()["resources"]
        plural = next(kind["name"] for kind in kinds if kind["kind"] == item["kind"] and "/" not in kind["name"])
        self.create(f"{base}/namespaces/{item['metadata']['namespace']}/{plural}", item, dryRun="All")

    def define(self, kind):
        """One of the Prometheus Operator's kinds. Its metadata is checked, but any `spec` is taken."""
        plural = f"{kind.lower()}s"
        schema = {
            "type": "object",
            "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        names = {"kind": kind, "plural": plural}
        spec = {"group": _OPERATOR, "scope": "Namespaced", "names": names, "versions": [version]}
        definition = {"metadata": {"name": f"{plural}.{_OPERATOR}"}, "spec": spec}
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        wait_until(lambda: plural in self.http.get(f"/apis/{_OPERATOR}/v1").text)


def _succeeds(http, path):
    with suppress(httpx.TransportError):
        return http.get(path).is_success


@contextmanager
def cluster(folder):
    store, peer, url = (f"{scheme}://127.0.0.1:{free_port()}" for scheme in ("http", "http", "https"))
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},tests,1,system:masters\n")
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=tests -addext"
    argv = [program("openssl"), *certificate.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    etcd = f"""--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}
        --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    server = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={url.rpartition(":")[2]} --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-key-file=key.pem --service-account-signing-key-file=key.pem --service-account-issuer={url}"""
    config = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": "cert.pem"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name, flags in ("etcd", etcd), ("kube-apiserver", server):
            argv = [program(name), *flags.split()]
            process = stack.enter_context(subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log))
            stack.callback(process.kill)
        trust, headers = ssl.create_default_context(cafile=folder / "cert.pem"), {"authorization": f"Bearer {token}"}
        http = stack.enter_context(
            httpx.Client(base_url=url, verify=trust, headers=headers, timeout=60, trust_env=False)
        )
        wait_until(lambda: process.poll() is not None or _succeeds(http, "/readyz"), 120)
        assert process.poll() is None, (folder / "log").read_text()[-4000:]
        yield Cluster(http, folder / "kubeconfig")
