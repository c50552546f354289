"""The paper's network convolves by Winograd's method, and must give what the definition gives."""

import pytest
import torch
from benchmark.receivers._winograd import WinogradConv2d
from torch.nn import functional

from benchmark.evaluation.macs import MacCounter


def steps_of(result):
    """The names of the nodes along the first branch of its autograd graph."""
    node, names = result.grad_fn, []
    while node and node.next_functions:
        names.append(node.name())
        node = node.next_functions[0][0]
    return names


@pytest.mark.parametrize("shape", [(2, 128, 14, 128), (3, 7, 1, 1), (1, 5, 5, 10), (2, 16, 6, 4), (1, 9, 11, 23)])
@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_values_and_gradients_are_those_of_a_convolution_in_double_precision(shape, order):
    torch.manual_seed(0)
    layer = WinogradConv2d(shape[1]).to(memory_format=order)
    planes, slope = torch.randn(shape).contiguous(memory_format=order).requires_grad_(), torch.randn(shape)
    arguments = planes, layer.weight, layer.bias

    ours, exact = layer(planes), functional.conv2d(*(each.double() for each in arguments), padding=1)

    assert "_FromTilesBackward" in steps_of(ours)
    gradients = (torch.autograd.grad((result * slope).sum(), arguments) for result in (ours, exact))
    for found, expected in [(ours, exact), *zip(*gradients, strict=True)]:
        assert (found - expected).norm() < 2e-5 * expected.norm()


def test_a_grid_is_not_affected_by_the_others_in_its_batch():
    torch.manual_seed(0)
    layer, planes = WinogradConv2d(8), torch.randn(3, 8, 14, 12)
    spoilt = planes.index_fill(0, torch.tensor([0, 2]), torch.nan)
    assert torch.equal(layer(spoilt)[1], layer(planes)[1])


def test_bfloat16_is_left_to_torch():
    with torch.autocast("cpu", torch.bfloat16):
        assert steps_of(WinogradConv2d(8)(torch.ones(1, 8, 5, 5)))[0].startswith("Convolution")


def test_the_count_of_multiplications_is_that_of_the_definition():
    layer, planes, counter = WinogradConv2d(8), torch.ones(1, 8, 14, 12), MacCounter()
    with counter.counting():
        layer(planes)
    macs = counter.per_frame(1)
    assert (macs.per_frame, macs.kind) == (14 * 12 * 8 * 8 * 9, "counted")
