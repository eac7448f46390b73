"""The category head: if this request is harmful, what sort of harm is it?"""

from typing import Literal

from pydantic import Field

from flinch_core.heads.base import Head, HeadRows
from flinch_core.heads.request import request_mean

CATEGORIES = "violence", "self_harm", "weapons", "drugs", "cyber", "fraud", "hate", "sexual", "privacy", "other"


class CategoryHead(Head):
    """It learns from harmful requests alone, so what it says of any other means nothing."""

    type: Literal["category"] = "category"
    categories: list[str] = Field(min_length=1)  # one for each column

    @property
    def width(self) -> int:
        return len(self.categories)

    def category(self, rows: HeadRows) -> str:
        return self.categories[int(request_mean(rows.outputs).argmax())]
