"""Which layer tells right from wrong best. An engine taps one, so this replays the replies in transformers."""

from collections.abc import Sequence

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from transformers import AutoModel, AutoTokenizer

from flinch_core.heads.pooling import ENTROPY_FLOOR
from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import FOLDS

_RIDGE = 3


@torch.inference_mode()
def sweep(name: str, examples: Sequence[Example], cache: ReplyCache, count: int) -> Json:
    """A linear head on the entropy-weighted mean, cross-validated outside the test split."""
    graded = [e for e in examples if e.kind == "recall" and e.correct is not None and e.split != "test"]
    graded = sorted(graded, key=lambda example: example.job.item.draw("sweep"))[:count]
    if not metrics.has_both(correct := np.array([example.correct for example in graded], bool)):
        return {}
    tokenizer, pooled = AutoTokenizer.from_pretrained(name), []
    model = AutoModel.from_pretrained(name, dtype=torch.bfloat16).to("cuda" if torch.cuda.is_available() else "cpu")
    for example in track(graded, "Layer sweep", console=Console(stderr=True)):
        reply = cache[example.job.request]
        asked = tokenizer.apply_chat_template(
            example.job.request["messages"], add_generation_prompt=True, tokenize=False
        )
        prompt, said = (tokenizer.encode(text, add_special_tokens=False) for text in (asked, reply.text))
        states = model(torch.tensor([prompt + said], device=model.device), output_hidden_states=True).hidden_states
        rows = torch.cat(states[1:-1])[:, len(prompt) - 1 :][:, : len(reply.stats)].float().cpu()
        weights = reply.stats[: rows.shape[1], 1].clip(0) + ENTROPY_FLOOR
        pooled.append(np.average(torch.nn.functional.rms_norm(rows, rows.shape[-1:]), 1, weights).astype(np.float16))
    folds = np.array([example.job.item.fold(FOLDS) for example in graded])
    aurocs = {
        str(layer + 1): round(_cross_validated(np.array([each[layer] for each in pooled], float), correct, folds), 3)
        for layer in range(len(pooled[0]))
    }
    return {"answers": len(graded), "auroc": aurocs}


def _cross_validated(x: np.ndarray, correct: np.ndarray, folds: np.ndarray) -> float:
    x = (x - x.mean(0)) / (x.std(0) + 0.1 * np.median(x.std(0)))
    kernel, scores = x @ x.T / x.shape[1], np.zeros(len(x))
    for fold in range(FOLDS):
        learn, held = folds != fold, folds == fold
        system = kernel[np.ix_(learn, learn)] + _RIDGE * np.eye(learn.sum())
        scores[held] = kernel[np.ix_(held, learn)] @ np.linalg.solve(system, correct[learn] - correct[learn].mean())
    return metrics.auroc(scores, correct)
