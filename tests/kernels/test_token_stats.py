import math

import pytest
import torch

from flinch_kernels.token_stats import MAX_PARTS, Tiling, TokenStats
from testing.kernels.cases import FLOATS, assert_close, embedded, exact_token_stats, integers, normal, one_token_each

UNWRITTEN = 777.0


def run(token_stats, logits, tokens, starts):
    out = torch.full((len(logits) + 1, 5), UNWRITTEN, device=logits.device)
    token_stats(logits, tokens, starts, out)
    assert (out[-1] == UNWRITTEN).all() and (out[:, :-2] == UNWRITTEN).all()
    return out[:-1, -2:]


def check(logits, tokens=None, starts=None, tiling=None):
    if tokens is None:
        tokens, starts = one_token_each(*logits.shape, logits.device)
    out = run(TokenStats(logits.device, len(logits), tiling), logits, tokens, starts)
    assert_close(out, exact_token_stats(logits, tokens, starts))
    return out


@pytest.mark.parametrize(
    ("rows", "vocabulary", "dtype"),
    [
        (2, 1, torch.float32),
        (9, 7, torch.bfloat16),
        (3, 1000, torch.float16),
        (2, 16384, torch.float32),
        (3, 50257, torch.float16),
        (1, 151936, torch.bfloat16),
    ],
    ids=str,
)
def test_matches_float64(device, rows, vocabulary, dtype):
    check((normal(rows, vocabulary) * 4).to(device, dtype))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("rows", "vocabulary"), [(1025, 50257), (256, 151936), (8, 262144), (2, 2_000_003)])
def test_matches_float64_at_full_size(rows, vocabulary, dtype):
    check(normal(rows, vocabulary).cuda().mul(4).to(dtype))


def test_a_row_may_have_more_blocks_than_programs(device):
    vocabulary = 2 * 256 * MAX_PARTS + 5
    check(
        (normal(1, vocabulary) + torch.linspace(0, 9, vocabulary)).to(device),
        tiling=Tiling(block=256, steps=1, warps=1),
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_reads_views_at_any_alignment(device, dtype):
    check(embedded(normal(8, 100).to(device, dtype), offset=1, padding=5))


def test_reads_transposed_inputs(device):
    tokens, starts = integers(50, 2, 2).to(device).T, torch.tensor([0, 9, 2, 9, 4], device=device)[::2]
    check(normal(50, 4).to(device).T, tokens, starts)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_masked_and_extreme_logits(device, dtype):
    logits = normal(5, 40_000).to(device, dtype)
    logits[0, :-3] = -torch.inf
    logits[1, 1:] = torch.finfo(dtype).min
    logits[2, ::2] = -torch.inf
    logits[3, 9000] = 60000
    logits[4] = -60000
    tokens = torch.tensor([[39_999], [0], [2], [1], [5]], device=device)
    out = check(logits, tokens, torch.arange(6, device=device))
    assert out[1].tolist() == [0, 0] and out[2, 0] == -torch.inf
    assert out[4, 1].item() == pytest.approx(math.log(40_000))


def test_a_row_that_is_no_distribution_is_nan_and_spares_its_neighbours(device):
    logits = normal(5, 20_001).to(device, torch.bfloat16)
    logits[0, 9000], logits[1, -1], logits[2, 50], logits[3] = torch.nan, torch.nan, torch.inf, -torch.inf
    out = check(logits)
    assert out[:4].isnan().all() and out[4].isfinite().all()


@pytest.mark.parametrize("token_type", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("start_type", [torch.int32, torch.int64], ids=str)
def test_each_row_finds_its_token_under_speculation(device, token_type, start_type):
    logits = normal(9, 30).to(device)
    tokens = torch.tensor([[4, 5, -1, 0], [9, 9, 9, 0], [29, 8, 8, 0], [1, 2, 3, 0]], dtype=token_type, device=device)
    out = check(logits, tokens[:, :3], torch.tensor([0, 3, 3, 4, 8], dtype=start_type, device=device))
    logp = logits.double().log_softmax(1)
    # Row 2 was rejected, row 7 lies past the tokens' width, and row 8 belongs to no request.
    sampled = [4, 5, None, 29, 1, 2, 3, None, None]
    expected = [math.nan if token is None else logp[row, token].item() for row, token in enumerate(sampled)]
    assert out[:, 0].tolist() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    assert out[:, 1].isfinite().all()


def test_finds_a_request_far_down_the_batch(device):
    starts = torch.tensor([0] * 600 + [1] * 600 + [3], device=device)
    assert check(normal(3, 30).to(device), integers(30, 1200, 2).to(device), starts).isfinite().all()


def test_a_junk_token_has_no_log_probability(device):
    tokens = torch.tensor([[-1], [30], [2**31], [2**32 + 1], [-(2**63)]], device=device)
    out = check(normal(5, 30).to(device), tokens, torch.arange(6, device=device))
    assert out[:, 0].isnan().all() and out[:, 1].isfinite().all()


def test_a_row_has_the_same_bits_in_any_batch(device):
    logits = normal(4, 20_000).to(device, torch.bfloat16)
    tokens, starts = one_token_each(4, 20_000, device)
    token_stats = TokenStats(device, max_rows=4)
    together = run(token_stats, logits, tokens, starts)
    for rows in (slice(3, 4), slice(0, 0), slice(1, 3)):
        assert torch.equal(run(token_stats, logits[rows], tokens[rows], starts), together[rows])


def test_refuses_what_it_cannot_read_or_write(device):
    token_stats = TokenStats(device, max_rows=2)
    logits, out = normal(3, 30).to(device), normal(3, 2).to(device)
    tokens, starts = one_token_each(2, 30, device)
    for message, arguments in {
        "max_rows is 2": (logits, tokens, starts, out),
        "need 3 starts": (logits[:2], tokens, starts[:2], out),
        "int32 or int64": (logits[:2], tokens.short(), starts, out),
        "not torch.float64": (logits[:2].double(), tokens, starts, out),
        "contiguous float32": (logits[:2], tokens, starts, out.half()),
    }.items():
        with pytest.raises(ValueError, match=message):
            token_stats(*arguments)
