"""Each domain's dial: the setting in force, and the threshold that it gives each bundle.

`bundle` here is a calibration key: a bundle's hash, with a suffix for its answers from context.
"""

import logging
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating import thresholds
from flinch_core.gating.policy import Adapt, Policy
from flinch_core.gating.thresholds import PlattScale, Tuning
from flinch_core.heads.category import CATEGORIES
from flinch_core.heads.correctness import CalibrationTable
from flinch_core.types import Json

Calibration = Literal["bundle", "audit", "feedback"]

log = logging.getLogger("flinch")


class Recalibration(BaseModel):
    """A domain's labels for one bundle, frozen when they were applied, so that it outlives their retention."""

    scale: PlattScale
    table: CalibrationTable


class ThresholdSetting(BaseModel):
    model_config = ConfigDict(frozen=True)

    threshold: float | None = None
    max_confident_wrong: float | None = None
    adapt: Adapt | None = None
    calibration: Calibration = "bundle"
    fits: dict[str, Recalibration] = Field(
        default_factory=dict
    )  # by bundle. One that has none keeps its own calibration

    @classmethod
    def of(cls, policy: Policy) -> "ThresholdSetting":
        target = policy.max_confident_wrong
        return cls(max_confident_wrong=target, adapt=policy.adapt) if target else cls(threshold=policy.threshold)

    def shown(self) -> Json:
        return self.model_dump(exclude={"fits"})

    def scale(self, bundle: str) -> PlattScale | None:
        return fit.scale if (fit := self.fits.get(bundle)) else None

    def scaled(self, bundle: str, scores: Iterable[float]) -> list[float]:
        scale = self.scale(bundle)
        return [scale(score) if scale else score for score in scores]

    def table(self, bundle: str, manifest: Manifest) -> CalibrationTable:
        fit, (_, basis) = self.fits.get(bundle), thresholds.bundle_and_basis(bundle)
        return fit.table if fit else thresholds.bundle_table(manifest, basis)


class SettingVersion(NamedTuple):
    version: int = 0
    setting: ThresholdSetting | None = None  # None leaves the config file's in force
    from_file: bool = False  # a change to a config file, which replaced an edit

    @property
    def source(self) -> Literal["admin", "config"]:
        return "admin" if self.setting and not self.from_file else "config"


def category_key(domain: str, category: str) -> str:
    """The name under which a category's harm threshold is stored, as if it were a domain. There 1 means `off`."""
    return f"{domain}/{category}"


class Adaptation(NamedTuple):
    threshold: float
    labels: int


class DomainThreshold:
    def __init__(self, name: str, policy: Policy, edit: SettingVersion) -> None:
        self.name, self.policy, self.edit = name, policy, edit
        self.setting = setting = edit.setting or ThresholdSetting.of(policy)
        self.stamp = f"{edit.version} {setting.max_confident_wrong} {setting.adapt}"
        self.adapted: Mapping[str, Adaptation] = {}
        self.problems: dict[str, str] = {}
        self._starts: dict[str, Tuning] = {}

    def tune(self, bundle: str, manifest: Manifest) -> Tuning:
        if not (tuning := self._starts.get(bundle)):
            tuning = self._starts[bundle] = Tuning(self._start(bundle, manifest), self.setting.scale(bundle))
        state = self.adapted.get(bundle)
        return Tuning(round(state.threshold, 4), tuning.scale) if state else tuning

    def strictest(self, bundles: Mapping[str, Manifest]) -> float:
        unknown = 1.0 if self.setting.threshold is None else self.setting.threshold
        return max((self.tune(*bundle).threshold for bundle in bundles.items()), default=unknown)

    def learns_from(self, source: str) -> bool:
        return self.setting.adapt is not None and self.setting.adapt.labels in ("all", source)

    def step(self, state: Adaptation, bundle: str, score: float, correct: bool) -> Adaptation:
        assert self.setting.max_confident_wrong
        (confidence,) = self.setting.scaled(bundle, [score])
        threshold = thresholds.adapted(state.threshold, confidence, correct, self.setting.max_confident_wrong)
        return Adaptation(self._bounded(threshold), state.labels + 1)

    def _start(self, bundle: str, manifest: Manifest) -> float:
        if (target := self.setting.max_confident_wrong) is None:
            assert self.setting.threshold is not None
            return self.setting.threshold
        try:
            lowest = thresholds.lowest_threshold(self.setting.table(bundle, manifest), target)
        except (thresholds.TooFewLabels, thresholds.TargetUnreachable) as error:
            # The target came from the file, or the bundle came after it, so there is no request to refuse.
            self.problems[bundle] = str(error)
            log.error(
                "%s has its strictest threshold in the domain %s, for answers from %s. %s",
                manifest.model,
                self.name,
                thresholds.bundle_and_basis(bundle)[1],
                error,
            )
            return self._bounded(1.0)
        if (start := self._bounded(lowest)) < lowest:
            self.problems[bundle] = (
                f"A target of {target:g} needs a threshold of {lowest:g}, and adapt.max is {start:g}."
            )
        return start

    def _bounded(self, threshold: float) -> float:
        adapt = self.setting.adapt
        return min(max(threshold, adapt.min), adapt.max) if adapt else threshold


class Thresholds:
    """The config file's settings, under those from the store."""

    def __init__(self) -> None:
        self.domains: dict[str, DomainThreshold] = {}
        self.edits: Mapping[str, SettingVersion] = {}
        self.file_settings: Mapping[str, ThresholdSetting] = {}  # each that can be edited, by its name in the store
        self._policies: Mapping[str, Policy] = {}
        self._adapted: Mapping[tuple[str, str], Mapping[str, Adaptation]] = {}

    def configure(self, policies: Mapping[str, Policy]) -> None:
        self._policies = policies
        self.file_settings = {name: ThresholdSetting.of(policy) for name, policy in policies.items()} | {
            category_key(name, category): ThresholdSetting(threshold=policy.category_thresholds.get(category))
            for name, policy in policies.items()
            for category in CATEGORIES
        }
        self.follow(self.edits, self._adapted)

    def follow(
        self, edits: Mapping[str, SettingVersion], adapted: Mapping[tuple[str, str], Mapping[str, Adaptation]]
    ) -> None:
        self.edits, self._adapted, domains = edits, adapted, {}
        for name in self._policies:
            policy, edit, old = self._edited_policy(name), edits.get(name, SettingVersion()), self.domains.get(name)
            new = domains[name] = (
                old if old and (old.policy, old.edit) == (policy, edit) else DomainThreshold(name, policy, edit)
            )
            new.adapted = adapted.get((name, new.stamp), {})
        self.domains = domains

    def _edited_policy(self, name: str) -> Policy:
        policy = self._policies[name]
        categories = dict(policy.categories)
        for category in CATEGORIES:
            if setting := self.edits.get(category_key(name, category), SettingVersion()).setting:
                if setting.threshold is None:  # a newer file, which no longer names it
                    categories.pop(category, None)
                else:
                    categories[category] = "off" if setting.threshold == 1 else setting.threshold
        return policy if categories == policy.categories else policy.model_copy(update={"categories": categories})
