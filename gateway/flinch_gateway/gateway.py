"""What all requests share."""

from collections import defaultdict

from flinch_gateway.access import Allowance
from flinch_gateway.fleet import Fleet
from flinch_gateway.history import NoticeRemover
from flinch_gateway.metrics import Metrics
from flinch_gateway.rules import Rules


class Gateway:
    def __init__(self, rules: Rules, no_auth: bool) -> None:
        self.rules, self.no_auth, self.metrics = rules, no_auth, Metrics()
        self.fleet = Fleet(lambda: self.rules.config.limits, self._declare_series)
        self.allowances: defaultdict[str | None, Allowance] = defaultdict(Allowance)
        self.without_notices = NoticeRemover()
        self.apply(rules)

    def apply(self, rules: Rules | None) -> None:
        """None reports a bad edit, which changes nothing else."""
        self.metrics.config_valid.set(rules is not None)
        if rules:
            self.rules = rules
            self.without_notices.add(rules.config.domains.values())
            self._declare_series()

    def _declare_series(self) -> None:
        models = [model for model, generates in self.fleet.models.items() if generates]
        self.metrics.declare(models, self.rules.config.domains)
