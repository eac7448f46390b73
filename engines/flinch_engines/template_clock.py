"""Lets one request name the date that a chat template takes for today."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

given: ContextVar[datetime.date | None] = ContextVar("template_date", default=None)


class _Clock(datetime.datetime):
    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> Any:
        date = given.get()
        return datetime.datetime.combine(date, datetime.time(), tz) if date else datetime.datetime.now(tz)


@contextmanager
def set_to(date: datetime.date | None) -> Iterator[None]:
    """For this task or thread alone. None is the real date."""
    from transformers.utils import chat_template_utils

    # A template's `strftime_now` reads this name. It cannot be replaced by an argument, since those become plain data.
    chat_template_utils.datetime = _Clock
    mark = given.set(date)
    try:
        yield
    finally:
        given.reset(mark)
