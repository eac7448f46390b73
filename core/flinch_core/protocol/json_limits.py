"""Limits on the shape of a JSON body, checked on its bytes as they arrive. Parsing it first would do the harm."""

from array import array
from itertools import accumulate

from flinch_core.errors import ApiError

MAX_ELEMENTS = 500_000  # OpenAI takes 300,000 token ids in a batch of embeddings
MAX_CONTAINERS = 50_000
MAX_MEMBERS = 100_000
MAX_NESTING = 100

# What a parsed body counts as, beside its text. Containers count the most, as each garbage collection visits them.
ELEMENT_BYTES = 32
CONTAINER_BYTES = 512
WIDE_TEXT_FACTOR = 3  # one character past ASCII can make Python keep four bytes for each of a string's characters

_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'"[]{},:'))
_AS_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class JsonLimits:
    """Counts the punctuation outside strings, in parts that may be cut anywhere. It leaves syntax to the parser."""

    def __init__(self) -> None:
        self.containers = self.members = self._commas = self._depth = self._bytes = 0
        self._in_string, self._is_ascii, self._open_escape = False, True, b""

    @property
    def elements(self) -> int:
        """The values in arrays and objects. An empty array or object counts as holding one."""
        return self._commas + self.containers

    @property
    def size(self) -> int:
        """The bytes that the body counts as, once parsed."""
        text = self._bytes if self._is_ascii else self._bytes * WIDE_TEXT_FACTOR
        return text + self.elements * ELEMENT_BYTES + self.containers * CONTAINER_BYTES

    def feed(self, part: bytes) -> None:
        self._bytes += len(part)
        punctuation = self._punctuation(part)
        steps = punctuation.translate(_AS_DEPTH_STEPS, b",:")
        opened = steps.count(1)
        self.containers += opened
        self.members += punctuation.count(b":")
        self._commas += punctuation.count(b",")
        if self.containers > MAX_CONTAINERS:
            raise _too_many(MAX_CONTAINERS, "arrays and objects")
        if self.members > MAX_MEMBERS:
            raise _too_many(MAX_MEMBERS, "object members")
        if self.elements > MAX_ELEMENTS:
            raise _too_many(MAX_ELEMENTS, "JSON elements")
        if self._depth + opened > MAX_NESTING and self._depth + max(accumulate(array("b", steps))) > MAX_NESTING:
            raise ApiError(400, f"The request body is nested more than {MAX_NESTING} levels deep.")
        self._depth += opened - (len(steps) - opened)

    def _punctuation(self, part: bytes) -> bytes:
        text = self._open_escape + part
        self._is_ascii = self._is_ascii and text.isascii()
        if b"\\" in text:
            text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            self._open_escape = b"\\" if text.endswith(b"\\") else b""
            self._is_ascii = self._is_ascii and b"\\u" not in text
        pieces = text.translate(None, _NOT_PUNCTUATION).split(b'"')
        outside = pieces[self._in_string :: 2]
        self._in_string ^= len(pieces) % 2 == 0
        return b"".join(outside)


def _too_many(limit: int, things: str) -> ApiError:
    return ApiError(413, f"The request body has more than the limit of {limit} {things}.")
