"""Helm, the variants of the chart that are tested, and what they render."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from testing.services.programs import program

CHART = Path(__file__).parents[2] / "helm" / "flinch"
MANUAL = (CHART.parents[1] / "docs" / "deployment.md").read_text()
VARIANTS = {"default": {}, "manual": yaml.safe_load(MANUAL.partition("```yaml")[2].partition("```")[0])}
VARIANTS |= yaml.safe_load(Path(__file__).with_name("variants.yml").read_text())
RELEASE = "demo"


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Never on the user's own cluster."""
    argv = [program("helm"), *arguments, *(() if values is None else ("--values", "-"))]
    env = {"KUBECONFIG": kubeconfig, "HOME": Path(kubeconfig).parent / "helm"}
    return subprocess.run(
        argv, input=json.dumps(values, ensure_ascii=False), capture_output=True, text=True, env=env, timeout=120
    )


class Rendered(list):
    def __init__(self, values, namespace="default", chart=CHART, release=RELEASE):
        done = helm("template", release, chart, "--namespace", namespace, values=values)
        assert done.returncode == 0, done.stderr
        super().__init__(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)))

    def all(self, kind, component=None):
        items = (item for item in self if item["kind"] == kind)
        return [
            item for item in items if component in (None, item["metadata"]["labels"]["app.kubernetes.io/component"])
        ]

    def one(self, kind, component=None):
        (item,) = self.all(kind, component)
        return item

    def pods(self, component=None):
        items = [item for kind in ("Deployment", "Job", "Pod") for item in self.all(kind, component)]
        return [item["spec"].get("template", item) for item in items]

    def pod(self, component):
        (pod,) = self.pods(component)
        return pod["spec"]
