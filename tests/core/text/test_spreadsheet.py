import csv
import io
import random
import re

from flinch_core.text.spreadsheet import unescape, write_rows

ALPHABET = "=+-@\uff1d\uff0b,;\uff1b|\t\n\r\u2028\"'  \u200ba1"


def random_rows():
    rng = random.Random(0)
    return [["".join(rng.choices(ALPHABET, k=rng.randrange(9))) for _ in range(3)] for _ in range(3000)]


def cells(text, separator):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


def test_any_text_comes_back_unchanged():
    rows = random_rows()
    assert [list(map(unescape, row)) for row in cells(write_rows(rows).decode(), ",")] == rows


def test_no_cell_opens_a_formula_however_the_file_is_split():
    text = write_rows(random_rows()).decode()
    found = [cell for separator in ",;\uff1b|\t" for row in cells(text, separator) for cell in row]
    found += re.split("[,;\uff1b|\t\n\r\u2028]", text)  # all at once, and with no regard for quotes
    opened = {cell for cell in found if re.match('[\\s"\u200b]*[=+\\-@\uff1d\uff0b]', cell)}
    assert {cell for cell in opened if not re.fullmatch("-1+", cell)} == set()


def test_ordinary_text_and_negative_numbers_are_written_as_they_are():
    assert write_rows([["What is 2 - 7?", "-5", "it's a=b"]]) == b"What is 2 - 7?,-5,it's a=b\r\n"
