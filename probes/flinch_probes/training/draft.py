"""A bundle in the making."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from flinch_core.bundle.io import Bundle, ProbeWeights
from flinch_core.bundle.manifest import FORMAT, Manifest
from flinch_core.heads.base import Head, HeadRows
from flinch_core.protocol.contract import Handshake
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.labelling.example import Example
from flinch_probes.training import network

FOLDS = 4


class BundleDraft(NamedTuple):
    """Its manifest is enough to pool rows with, and is validated when it is saved."""

    manifest: Manifest
    probe: ProbeWeights
    # Each is the probe as fitted without one fold of the training split. There are none if it was fitted elsewhere.
    folds: Sequence[ProbeWeights] = ()

    @classmethod
    def empty(cls, engine: Handshake) -> Self:
        manifest = Manifest.model_construct(
            format=FORMAT,
            model=engine.model,
            fingerprint=engine.fingerprint,
            layer=engine.layer,
            outputs=0,
            weights_sha256="",
            modes=["chat"],
            heads=[],
            canaries=[],
        )
        probe = network.empty(engine.fingerprint.hidden_size)
        return cls(manifest, probe, [probe] * FOLDS)

    @classmethod
    def extending(cls, bundle: Bundle) -> Self:
        return cls(bundle.manifest, bundle.weights, [bundle.weights] * FOLDS)

    def find[SomeHead: Head](self, head_class: type[SomeHead]) -> SomeHead | None:
        return next((head for head in self.manifest.heads if isinstance(head, head_class)), None)

    def has_learnt(self, example: Example) -> bool:
        return bool(self.folds) and example.split == "train"

    def out_of_fold(
        self, head: Head, example: Example, cache: ReplyCache, all_rows: bool = False, fold: int | None = None
    ) -> HeadRows:
        """The head's rows for a reply, from weights that have not seen it.

        `fold` is the one that left it out, for a head that learns from more than the training split.
        """
        if fold is None and self.has_learnt(example):
            fold = example.job.item.fold(FOLDS)
        probe = self.folds[fold] if self.folds and fold is not None else self.probe
        reply, first = cache[example.job.request], slice(None if all_rows else head.max_rows)
        outputs = network.apply(network.selected(probe, head.columns), reply.residuals[first].astype(np.float32))
        return HeadRows(np.hstack([outputs, reply.stats[first]]).astype(float), len(reply.stats))

    def widened(self, folds: Sequence[ProbeWeights]) -> tuple[Self, list[int]]:
        """With newly fitted weights beside its own, and the columns that they fill."""
        probe = network.concat([self.probe, network.averaged(folds)])
        wider = [network.concat(pair) for pair in zip(self.folds, folds, strict=True)]
        manifest = self.manifest.model_copy(update={"outputs": len(probe.b2)})
        return type(self)(manifest, probe, wider), list(range(self.manifest.outputs, len(probe.b2)))

    def with_head(self, head: Head) -> Self:
        """It takes the place of any earlier head of its type and name."""
        heads = {(each.type, each.name): each for each in (*self.manifest.heads, head)}
        return self._replace(manifest=self.manifest.model_copy(update={"heads": list(heads.values())}))

    def shifted(self, by: dict[int, float]) -> Self:
        """With a constant added to some columns."""
        shift = np.zeros_like(self.probe.b2)
        shift[list(by)] = list(by.values())
        probe, *folds = (weights._replace(b2=weights.b2 + shift) for weights in (self.probe, *self.folds))
        return type(self)(self.manifest, probe, folds)

    def scaled(self, column: int, by: float) -> Self:
        factors = np.ones_like(self.probe.b2)
        factors[column] = by
        every = self.probe, *self.folds
        probe, *folds = (weights._replace(w2=weights.w2 * factors, b2=weights.b2 * factors) for weights in every)
        return type(self)(self.manifest, probe, folds)

    def pruned(self) -> tuple[Manifest, ProbeWeights]:
        """Without the columns and units that no head reads, such as those of a head that was trained again."""
        used = sorted({column for head in self.manifest.heads for column in head.columns})
        heads = [head.model_copy(update={"columns": [*map(used.index, head.columns)]}) for head in self.manifest.heads]
        manifest = self.manifest.model_copy(update={"heads": heads, "outputs": len(used)})
        return manifest, network.selected(self.probe, used)
