"""The hook on a layer, in the cases that no model on the CPU reaches."""

import pytest
import torch
from torch import nn

from flinch_core.errors import FlinchError
from flinch_engines.vllm_plugin import residual

OURS, THEIRS, STREAM = torch.randn(3, 5, 16, generator=torch.Generator().manual_seed(0))


class Layer(nn.Module):
    def forward(self, positions, hidden_states, residual):
        return hidden_states + residual


def read(hidden_states, ranks=1, add_up=None):
    layer, buffer = Layer(), torch.zeros(8, 16)
    residual.attach(layer, buffer, ranks, add_up)
    layer(None, hidden_states, residual=STREAM)
    return buffer[:5]


@pytest.mark.parametrize(("other_rank", "output"), [(THEIRS, OURS + THEIRS), (OURS, OURS), (OURS * 1.004, OURS)])
def test_the_ranks_outputs_are_added_up_only_if_the_model_has_not_done_so(other_rank, output):
    assert torch.equal(read(ours := OURS.clone(), 2, lambda own: own.add_(other_rank)), output + STREAM)
    assert torch.equal(ours, OURS)


def test_several_vectors_a_token_are_refused():
    with pytest.raises(FlinchError, match="one vector a token"):
        read(OURS.expand(4, 5, 16))


def test_a_layer_with_no_hidden_states_is_refused_by_name():
    with pytest.raises(FlinchError, match="cannot tap Identity"):
        residual.stream_arguments(nn.Identity())
