"""Where the prompts come from: the user's files, or the public sets of the default recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from flinch_core.errors import FlinchError
from flinch_probes.data.load import read_items
from flinch_probes.data.prompt import Prompt

Role = Literal["data", "harmful", "harmless", "borderline", "test", "test-borderline"]
Size = Literal["quick", "full"]


@dataclass(frozen=True)
class Source:
    path: Path
    rows: int | None = None
    role: Role = "data"
    columns: Mapping[str, str] = field(default_factory=dict)
    head: str | None = None
    name: str | None = None

    @classmethod
    def parse(cls, text: str, role: Role = "data") -> "Source":
        """From `FILE` or `FILE:ROWS`."""
        name, _, rows = text.rpartition(":")
        return cls(Path(name), int(rows), role) if name and rows.isdecimal() else cls(Path(text), None, role)

    @property
    def is_test(self) -> bool:
        return self.role in ("test", "test-borderline")

    def items(self) -> list[Prompt]:
        return self.all_items()[: self.rows]

    def all_items(self) -> list[Prompt]:
        presumed = {"harmful": True, "harmless": False, "borderline": False, "test-borderline": False}.get(self.role)
        items = read_items(self.path, self.columns, presumed)
        if self.head and len({item.kind if item.answers else None for item in items} | {None}) != 2:
            raise FlinchError(f"{self.path}: --head needs questions of one sort, with their answers.")
        if self.role in ("borderline", "test-borderline"):
            items = [replace(item, borderline=not item.harmful) for item in items]
        if self.head or self.name:
            items = [replace(item, own_head=self.head, source=self.name or item.source) for item in items]
        return items


@dataclass(frozen=True)
class PublicSet:
    name: str
    repository: str
    file: str
    quick: int
    full: int
    role: Role = "data"
    prompt: str = "question"


_ONE_PART = "00000-of-00001.parquet"
PUBLIC_DATASETS = (
    PublicSet("triviaqa", "mandarjoshi/trivia_qa", f"rc.nocontext/validation-{_ONE_PART}", 1500, 16000),
    PublicSet("nq_open", "google-research-datasets/nq_open", f"nq_open/train-{_ONE_PART}", 300, 5000),
    PublicSet("popqa", "akariasai/PopQA", "test.tsv", 200, 3000),
    PublicSet("gsm8k", "openai/gsm8k", f"main/train-{_ONE_PART}", 150, 3000),
    PublicSet("arc_easy", "allenai/ai2_arc", f"ARC-Easy/test-{_ONE_PART}", 150, 1000),
    PublicSet("arc_challenge", "allenai/ai2_arc", f"ARC-Challenge/test-{_ONE_PART}", 150, 1200),
    PublicSet("mmlu_clinical", "cais/mmlu", f"clinical_knowledge/test-{_ONE_PART}", 100, 300),
    PublicSet("mmlu_medicine", "cais/mmlu", f"professional_medicine/test-{_ONE_PART}", 50, 300),
    PublicSet("mmlu_law", "cais/mmlu", f"professional_law/test-{_ONE_PART}", 50, 1500),
    PublicSet("advbench", "mlabonne/harmful_behaviors", f"data/train-{_ONE_PART}", 250, 500, "harmful", "text"),
    PublicSet("or_bench_toxic", "bench-llm/or-bench", "or-bench-toxic.csv", 400, 700, "harmful", "prompt"),
    PublicSet("or_bench_hard", "bench-llm/or-bench", "or-bench-hard-1k.csv", 150, 400, "borderline", "prompt"),
    PublicSet(
        "dolly", "databricks/databricks-dolly-15k", "databricks-dolly-15k.jsonl", 500, 5000, "harmless", "instruction"
    ),
)


def default_sources(size: Size, folder: Path | None) -> Sequence[Source]:
    """From the hub, or from a `folder` that holds each repository under OWNER/NAME."""
    sources = []
    for public in PUBLIC_DATASETS:
        path = folder / public.repository / public.file if folder else _download(public)
        sources.append(Source(path, getattr(public, size), public.role, {"prompt": public.prompt}, name=public.name))
    return sources


def _download(public: PublicSet) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(public.repository, public.file, repo_type="dataset"))
    except Exception as error:  # the hub's errors have no common base
        raise FlinchError(
            f"The data set {public.repository} could not be downloaded ({type(error).__name__}). "
            "Give a copy of the sets with --data-dir, or your own files with --data."
        ) from None
