import pytest
import torch

from flinch_kernels.probe import Probe
from testing.kernels.cases import FLOATS, assert_close, embedded, exact_probe, integers, normal, probe_weights

UNWRITTEN = 777.0


def run(probe, residual, index, outputs):
    out = torch.full((len(index) + 1, outputs + 2), UNWRITTEN, device=residual.device)
    probe(residual, index, out)
    assert (out[-1] == UNWRITTEN).all() and (out[:, outputs:] == UNWRITTEN).all()
    return out[:-1, :outputs]


def check(residual, index, units=32, outputs=11):
    weights = probe_weights(residual.shape[1], units, outputs, residual.device)
    probe = Probe(*weights, residual.dtype, max_rows=len(index))
    assert_close(run(probe, residual, index, outputs), exact_probe(residual, index, weights))


@pytest.mark.parametrize(
    ("rows", "hidden", "units", "outputs", "dtype"),
    [
        (1, 128, 32, 11, torch.float32),
        (3, 8, 5, 1, torch.bfloat16),
        (17, 576, 96, 10, torch.float16),
        (33, 960, 200, 32, torch.bfloat16),
        (5, 1001, 256, 33, torch.float32),
        (2, 4096, 256, 20, torch.bfloat16),
        (2, 16384, 32, 16, torch.float16),
        (17, 576, 1024, 64, torch.bfloat16),
        (1025, 128, 32, 11, torch.bfloat16),
    ],
    ids=str,
)
def test_matches_float64(device, rows, hidden, units, outputs, dtype):
    check(normal(40, hidden).to(device, dtype), integers(40, rows).to(device), units, outputs)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("hidden", [576, 2880, 4096, 16384])
@pytest.mark.parametrize(("units", "outputs"), [(256, 20), (1024, 64)])
def test_matches_float64_at_full_size(hidden, dtype, units, outputs):
    check(normal(1500, hidden).to("cuda", dtype), integers(1500, 1024).cuda(), units, outputs)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_outliers_and_tiny_rows_keep_their_accuracy(device, dtype):
    residual = normal(5, 576)
    residual[0, [7, 300]] = torch.tensor([65504.0, -60000.0])
    residual[1] = residual[1].sign() * 65504
    residual[2] *= 1e-4
    residual[3] = 0
    residual[4, 575] = 65504 if dtype is torch.float16 else 1e15
    check(residual.to(device, dtype), torch.arange(5, device=device))


@pytest.mark.parametrize(("offset", "padding"), [(0, 16), (1, 0), (0, 3)])
def test_reads_views_at_any_alignment(device, offset, padding):
    residual = embedded(normal(6, 144).to(device, torch.bfloat16), offset, padding)
    check(residual, torch.tensor([9, 5, 0, 3, 5], dtype=torch.int32, device=device)[1:])


def test_reads_a_transposed_residual_and_a_strided_index(device):
    check(normal(128, 6).to(device).T, torch.arange(6, device=device)[::2])


def test_a_bad_row_is_nan_and_spares_its_neighbours(device):
    residual = normal(4, 128).to(device, torch.bfloat16)
    residual[1, 3], residual[2, 100], residual[3, 64] = torch.nan, torch.inf, 1e30
    weights = probe_weights(128, 32, 11, device)
    index = torch.tensor([0, 1, 2, 3, 4, -1, 2**32], device=device)
    out = run(Probe(*weights, residual.dtype, max_rows=8), residual, index, 11)
    assert out[1:].isnan().all()
    assert_close(out[:1], exact_probe(residual, index[:1], weights))


def test_a_row_scores_the_same_in_any_batch(device):
    residual, index = normal(40, 576).to(device, torch.bfloat16), torch.arange(40, device=device)
    probe = Probe(*probe_weights(576, 96, 11, device), residual.dtype, max_rows=40)
    together = run(probe, residual, index, 11)
    # The interpreter multiplies with the CPU's BLAS, whose rounding depends on a row's place in the tile.
    tolerance = 0 if device.type == "cuda" else 1e-6
    for rows in (slice(37, 38), slice(0, 0), slice(3, 21)):
        assert_close(run(probe, residual, index[rows], 11), together[rows].double(), tolerance)


def test_takes_a_residual_of_another_type_than_announced(device):
    residual, index = normal(3, 128).to(device), torch.arange(3, device=device)
    weights = probe_weights(128, 32, 11, device)
    out = run(Probe(*weights, torch.bfloat16, max_rows=3), residual, index, 11)
    assert_close(out, exact_probe(residual, index, weights))


def test_refuses_what_it_cannot_read_or_write(device):
    probe = Probe(*probe_weights(128, 32, 11, device), torch.float32, max_rows=2)
    residual, index, out = normal(3, 128).to(device), torch.arange(3, device=device), normal(3, 11).to(device)
    for message, arguments in {
        "max_rows is 2": (residual, index, out),
        "hidden size 64": (residual[:, :64], index[:2], out),
        "int32 or int64": (residual, index[:2].short(), out),
        "not torch.float64": (residual.double(), index[:2], out),
        r"at least \[2, 11\]": (residual, index[:2], out[:1]),
    }.items():
        with pytest.raises(ValueError, match=message):
            probe(*arguments)
