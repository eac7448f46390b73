import subprocess
from pathlib import Path

import pytest
import yaml

from deploy.grafana import dashboard
from testing.services.programs import program
from testing.services.prometheus import CONFIG, RULES

RULE_TESTS = Path(__file__).with_name("rules_test.yml")
MANUAL = Path(__file__).parents[2] / "docs" / "monitoring.md"


def test_the_committed_dashboard_is_current():
    assert dashboard.JSON.read_text() == dashboard.render(), "run `make dashboard`"


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "config", CONFIG),
        ("check", "config", "--syntax-only", CONFIG.with_name("compose.yml")),  # its token is only in the container
        ("test", "rules", RULE_TESTS),
    ],
    ids=["config", "compose", "rules"],
)
def test_promtool_passes(arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_tested_and_in_the_manual():
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    alerts = [rule["alert"] for rule in rules if "alert" in rule]
    assert alerts
    for file in (RULE_TESTS, MANUAL):
        assert [alert for alert in alerts if alert not in file.read_text()] == []
