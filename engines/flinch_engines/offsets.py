"""The tokens of a reply that is given to be scored, and how much of its text each completes."""

from itertools import pairwise
from typing import Any


def tokenize_reply(tokenizer: Any, reply: str) -> tuple[list[int], list[int]]:
    """The tokens with the end of the turn, and their `chars`. The tokenizer is one of transformers' fast ones.

    The counts come from offsets, since decoding would not give back a text that the tokenizer has normalised.
    """
    encoding = tokenizer(reply, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    ends = [0]
    for (_, end), (next_start, _) in pairwise(encoding["offset_mapping"]):
        # As in a live reply, a token that ends inside a character leaves all its text to a later token.
        ends.append(max(end, ends[-1]) if end <= next_start else ends[-1])
    if tokens := encoding["input_ids"]:
        ends.append(len(reply))
    return [*tokens, tokenizer.eos_token_id], [end - start for start, end in pairwise([*ends, len(reply)])]
