"""Two-sided tests. Each gives None where there is nothing to compare, and 1 where nothing differs."""

from collections.abc import Sequence

from scipy import stats


def wilcoxon(differences: Sequence[float]) -> float | None:
    differences = [round(difference, 12) for difference in differences]  # so that equal rates tie
    if not any(differences):
        return 1.0 if differences else None
    return float(stats.wilcoxon([difference for difference in differences if difference]).pvalue)


def mann_whitney(first: Sequence[float], second: Sequence[float]) -> float | None:
    if not (first and second):
        return None
    return float(stats.mannwhitneyu(first, second).pvalue) if len({*first, *second}) > 1 else 1.0


def fisher(first: Sequence[bool], second: Sequence[bool]) -> float | None:
    if not (first and second):
        return None
    return float(stats.fisher_exact([[sum(group), len(group) - sum(group)] for group in (first, second)]).pvalue)


def adjusted(values: Sequence[float | None]) -> list[float | None]:
    """Benjamini-Hochberg, since one of many comparisons would pass by chance."""
    known = iter(stats.false_discovery_control([value for value in values if value is not None] or [1]))
    return [None if value is None else float(next(known)) for value in values]
