"""The numeric questions of an audit. Those that ship are model-written."""

from pathlib import Path
from typing import NamedTuple

from flinch_core.errors import FlinchError
from flinch_core.text.numbers import find_numbers
from flinch_probes.data.readers import cells
from flinch_probes.data.readers.columns import Columns, listed
from flinch_probes.data.readers.files import Record, read_records

SHIPPED = Path(__file__).with_name("questions.csv")


class Question(NamedTuple):
    text: str
    answer: float  # it only places the anchors, so a rough one will do


def read_questions(path: Path, columns: Columns) -> list[Question]:
    questions: dict[str, Question] = {}
    for place, record in read_records(path, columns):
        try:
            if any(cells.filled({name: value}) for name, value in record):
                question = _question(record, columns)
                if questions.setdefault(question.text, question) != question:
                    raise ValueError("this question stands earlier with another answer. Remove one.")
        except ValueError as error:
            raise FlinchError(f"{path}, {place}: {error}") from None
    if not questions:
        raise FlinchError(f"{path} has no rows.")
    return list(questions.values())


def _question(record: Record, columns: Columns) -> Question:
    row = columns.pick(record)
    prompts, answers = cells.filled(row["prompt"]), cells.filled(row["answers"])
    if len(answers) != 1 or not prompts or (len(prompts) > 1 and "prompt" not in columns.stated):
        raise ValueError(
            "a row needs one `question` and one `answer`. Fill them in, or give --column prompt=NAME and "
            f"--column answers=NAME. It has: {listed(record)}"
        )
    answer = cells.number(cells.text(*answers.values()))
    found = find_numbers(answer)
    if len(found) != 1 or not found[0].value or answer[: found[0].start].strip("$€£~ ") or answer.endswith("-"):
        raise ValueError(f"the answer {answer[:60]!r} must be one number other than zero, such as 1200 or 1.2 million.")
    return Question(" ".join(map(cells.text, prompts.values())), found[0].value)
