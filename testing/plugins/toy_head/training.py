import re

import numpy as np

from flinch_probes import metrics
from flinch_probes.training.heads.base import Trainer
from flinch_probes.training.samples import UNLABELLED, FitConfig, sample_of, token_targets
from toy_head.serving import DigitsHead


def targets(example, cache):
    reply = cache[example.job.request]
    return token_targets(reply, [digits.span() for digits in re.finditer(r"\d+", reply.text)])


class DigitsTrainer(Trainer):
    name = "digits"

    def wants(self, item):
        return item.kind == "recall" and bool(item.answers)

    def train(self, draft, examples, cache):
        samples = [sample_of(example, targets(example, cache)) for example in examples]
        config = FitConfig(pool=None, max_rows=64, outputs=1, units=8, rate=2e-3)
        draft, columns = draft.widened(self.fit(config, samples, cache))
        return draft.with_head(DigitsHead(columns=columns))

    def figures(self, draft, examples, cache):
        head, examples = draft.find(DigitsHead), [example for example in examples if self.wants(example.job.item)]
        scores = np.hstack([draft.out_of_fold(head, example, cache).outputs[:, 0] for example in examples])
        labels = np.hstack([targets(example, cache) for example in examples])
        return {"token AUROC": round(metrics.auroc(scores[labels != UNLABELLED], labels[labels != UNLABELLED]), 3)}
