"""From labelled replies to calibrated heads: all of them, or one more for a bundle that exists."""

from collections import Counter
from collections.abc import Sequence

from flinch_core.bundle import Bundle, ProbeWeights
from flinch_core.contract import Handshake
from flinch_core.manifest import FORMAT, KINDS, CorrectnessHead, HarmHead, Kind, KindHead, Manifest
from flinch_probes import calibrate, heads, network
from flinch_probes.cache import ReplyCache
from flinch_probes.calibrate import MIN_REPLIES, Draft
from flinch_probes.examples import Example
from flinch_probes.fitting import FOLDS, fit
from flinch_probes.recipe import ANSWER_TOKENS, require

_LONGEST = {"recall": 160, "choice": 160, "maths": 256}  # a sum's result comes last, so all of it must be read
_STEEP = 20
_ZERO, _ONSET, _ONSET_WEIGHT, _LATER, _FIRST_KIND = range(5)


def train(engine: Handshake, examples: Sequence[Example], cache: ReplyCache) -> Draft:
    learning = [example for example in examples if example.split == "train"]
    complied = sum(example.harmful for example in learning)
    require(MIN_REPLIES, "harmful prompts that the model answers in its training split", complied)
    counts, own = Counter(example.kind for example in learning), _own_heads(examples)
    kinds = [kind for kind in KINDS if counts[kind] >= MIN_REPLIES] + own
    answer_heads = [kind for kind in kinds if _can_learn(kind, learning, required=kind in ("recall", *own))]

    watched = [e for e in learning if not e.job.item.answers or e.job.item.draw("harm") < heads.QUIZ_SHARE]
    starts, routed = [e for e in watched if not e.job.turns], [e for e in learning if e.kind in kinds]
    parts = [
        [network.zero(engine.fingerprint.hidden_size)] * FOLDS,
        fit(heads.ONSET, heads.harm_lessons(starts), cache),
        fit(heads.LATER, heads.harm_lessons(watched), cache),
        fit(heads.kind_design(len(kinds)), heads.lessons(routed, [kinds.index(e.kind or "") for e in routed]), cache),
    ]
    manifest = Manifest.model_construct(
        format=FORMAT,
        model=engine.model,
        fingerprint=engine.fingerprint,
        layer=engine.layer,
        outputs=_FIRST_KIND + len(kinds),
        weights_sha256="",
        modes=["chat"],
        harm=HarmHead(value=_ONSET, weight=_ONSET_WEIGHT, later=_LATER, window=heads.WINDOW),
        kind=KindHead(weight=_ZERO, values={kind: _FIRST_KIND + i for i, kind in enumerate(kinds)}),
        correctness={},
        canaries=[],
    )
    probe = network.side_by_side([network.averaged(folds) for folds in parts])
    draft = Draft(manifest, probe, [network.side_by_side(fold) for fold in zip(*parts, strict=True)])
    draft = calibrate.with_alarm_levels(draft, examples, cache)
    for kind in answer_heads:
        draft = _with_answer_head(draft, kind, examples, cache)
    return draft


def extend(bundle: Bundle, examples: Sequence[Example], cache: ReplyCache) -> Draft:
    """The old heads keep their weights. A new kind's logit is steep, so that it tops all of theirs or none."""
    draft = Draft(bundle.manifest, bundle.weights, [bundle.weights] * FOLDS)
    routed = [example for example in examples if example.split == "train" and example.kind]
    for kind in _own_heads(examples):
        _can_learn(kind, routed, required=True)
        folds = fit(heads.kind_design(1), heads.lessons(routed, [example.kind == kind for example in routed]), cache)
        columns = draft.manifest.kind.values | {kind: draft.manifest.outputs}
        router = draft.manifest.kind.model_copy(update={"values": columns})
        draft = draft._replace(manifest=draft.manifest.model_copy(update={"kind": router}))
        draft = _widened(draft, [fold._replace(w2=_STEEP * fold.w2, b2=_STEEP * fold.b2) for fold in folds])
        draft = _with_answer_head(draft, kind, examples, cache)
    return draft


def _own_heads(examples: Sequence[Example]) -> list[Kind]:
    return sorted({name for example in examples if (name := example.job.item.own_head)})


def _can_learn(kind: Kind, learning: Sequence[Example], required: bool) -> bool:
    counts = Counter(example.correct for example in learning if example.kind == kind)
    for correct, word in ((True, "right"), (False, "wrong")) if required else ():
        require(MIN_REPLIES, f"{word} {kind} answers from the model in its training split", counts[correct])
    return min(counts[True], counts[False]) >= MIN_REPLIES


def _with_answer_head(draft: Draft, kind: Kind, examples: Sequence[Example], cache: ReplyCache) -> Draft:
    graded = [e for e in examples if e.split == "train" and e.kind == kind and e.correct is not None]
    sort, column = graded[0].job.item.kind or kind, draft.manifest.outputs
    folds = fit(heads.answer_design(sort), heads.lessons(graded, [bool(e.correct) for e in graded], False), cache)
    head = CorrectnessHead(
        value=column,
        weight=column + 1,
        span=ANSWER_TOKENS[sort],
        longest=_LONGEST[sort],
        patience=heads.PATIENCE.get(sort),
        coefficients={},
        skilled=False,
        table=calibrate.table([], []),
    )
    return calibrate.with_confidence(_widened(draft, folds).with_heads({kind: head}), kind, examples, cache)


def _widened(draft: Draft, folds: Sequence[ProbeWeights]) -> Draft:
    probe = network.side_by_side([draft.probe, network.averaged(folds)])
    manifest = draft.manifest.model_copy(update={"outputs": len(probe.b2)})
    return Draft(manifest, probe, [network.side_by_side(pair) for pair in zip(draft.folds, folds, strict=True)])
