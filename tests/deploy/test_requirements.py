"""The images, Compose and the chart agree with the distribution."""

import re
import tomllib

import yaml
from packaging.requirements import Requirement

from testing.deploy.chart import CHART
from testing.deploy.images import IMAGES, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
SOURCES = [*IMAGES.glob("*.Dockerfile"), *IMAGES.parent.glob("compose*.yaml"), CHART / "values.yaml"]


def named(lines):
    return {(found.name, *found.extras) for found in map(Requirement, lines)}


def test_the_engine_image_gets_every_dependency_that_its_base_lacks():
    lines = re.findall(r"(?m)^\w.*", "".join((IMAGES / name).read_text() for name in ("gateway.txt", "engine.txt")))
    wanted = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["otel"]
    assert named([*lines, "torch", "transformers", "triton"]) == named(wanted)
    assert {name for name, *_ in named(lines)} <= PINS.keys()


def test_versions_agree():
    text = "".join(source.read_text() for source in SOURCES)
    assert set(re.findall(r"vllm/vllm-openai[\w-]*:v([\d.]+)", text)) == {PINS["vllm"]}
    assert set(re.findall(r"flinch-(?:gateway|engine):([\d.]+)", text)) == {PROJECT["version"]}
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == PROJECT["version"]
