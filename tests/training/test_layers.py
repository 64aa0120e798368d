"""The layers, against slow transcriptions of their formulas."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from streamsed.detection.features import FrontEndSettings
from streamsed.training.networks.base import parameter_count
from streamsed.training.networks.convolution import convolve_mixed, mix_kernels
from streamsed.training.networks.crnn import ConvBlock, Crnn
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.networks.timeline import Clip, StreamMemory
from streamsed.training.recipe_files import load_recipe, load_recipes
from tests.training.networks import shaken


def array(tensor):
    return tensor.detach().double().numpy()


def convolve(x, kernel, bias=None, dilation=(1, 1)):
    """(I, T, F) by (O, I, rows, columns), with zeros around."""
    (_, frames, bands), (outputs, _, rows, columns) = x.shape, kernel.shape
    y = np.zeros((outputs, frames, bands)) + (0 if bias is None else array(bias)[:, None, None])
    for t, f, row, column in np.ndindex(frames, bands, rows, columns):
        at = t + (row - rows // 2) * dilation[0], f + (column - columns // 2) * dilation[1]
        if 0 <= at[0] < frames and 0 <= at[1] < bands:
            y[:, t, f] += kernel[:, :, row, column] @ x[:, at[0], at[1]]
    return y


def layer(conv, x):
    return convolve(x, array(conv.weight), conv.bias)


def norm(batch_norm, x):
    mean, variance, scale, shift = (
        array(getattr(batch_norm, name))[:, None, None] for name in ("running_mean", "running_var", "weight", "bias")
    )
    return (x - mean) / np.sqrt(variance + batch_norm.eps) * scale + shift


def encode(encoder, x):
    return layer(encoder.expand, np.maximum(0, norm(encoder.norm, layer(encoder.convolution.layer, x))))


def pool(pooling, x, settings):
    values = expit(encode(pooling.saliency, x)) if pooling.saliency else x
    seen = {"time": x, "velocity": np.abs(x - np.roll(x, 1, axis=1))}
    return sum(
        x.mean(1) if term == "mean" else (softmax(encode(pooling.attention[term], seen[term]), 1) * values).sum(1)
        for term in settings.pooling_terms
    )[:, None]


def dynamic(branch, x, dilations, settings):
    attention = branch.attention
    hidden = np.maximum(0, norm(attention.norm, layer(attention.squeeze, pool(attention.pooling, x, settings))))
    shares = softmax(layer(attention.choose, hidden) / settings.temperature, 0)
    assert np.ptp(shares) > 0.05
    return sum(
        share * convolve(x, kernel.transpose(3, 2, 0, 1), dilation=(d if settings.dilate_time else 1, d))
        for share, kernel, d in zip(shares, array(branch.kernels), dilations, strict=True)
    )


MULTI = {"branches": [[1, 1, 1, 1], [1, 1, 2, 3], [1, 2, 3, 3]], "branch_share": "1/4", "dilate_time": True}
VARIANTS = {
    "fdy": {"pooling_terms": ["mean"]},
    "dfd": {"pooling_terms": ["mean"], "branches": [[1, 2, 3, 3]]},
    "pfd": {"pooling_terms": ["mean"], "branch_share": "1/8"},
    "mdfd": {"pooling_terms": ["mean"], **MULTI},
    "tfd": {},
    "tap-mdfd": MULTI,
    "ta-raw": {"pooling_terms": ["time"], "saliency": False},
    "va": {"pooling_terms": ["velocity"]},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_block_equals_its_formula(name):
    shapes = [{"widths": 1, "pool": [2, 2]}]
    settings = NetworkSettings(
        width=8, shapes=shapes, dynamic_blocks=[1], activation="gate", temperature=1, **VARIANTS[name]
    )
    block = shaken(lambda: ConvBlock(5, settings.blocks[0], settings))
    batch = torch.randn(2, 5, 8, 6)
    for x, got in zip(array(batch), array(block(batch, Clip())), strict=True):
        parts = [layer(block.static.layer, x)] if block.static else []
        parts += [dynamic(each, x, d, settings) for each, d in zip(block.branches, settings.branches, strict=True)]
        y = norm(block.norm, np.concatenate(parts))
        gated = y * expit(layer(block.gate, y))
        np.testing.assert_allclose(got, gated.reshape(8, 4, 2, 3, 2).mean((2, 4)), atol=1e-5)


@pytest.mark.parametrize(("stride", "dilation"), list(itertools.product([(1, 1), (2, 2)], [(1, 1), (1, 3)])))
def test_the_mixed_convolution_has_the_right_gradient(stride, dilation):
    torch.manual_seed(0)
    shapes = (1, 2, 7 - stride[0] + 4 * (stride[0] - 1), 4), (2, 3, 3, 2, 2), (1, 2, 4 // stride[1], 2)
    inputs = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(
        lambda x, *rest: convolve_mixed(x, [mix_kernels(*rest)], stride, dilation)[0], inputs
    )


def test_running_pooling_is_a_decaying_softmax_over_earlier_cells():
    stream_memory = StreamMemory(load_recipe("home").network.causal)
    stream_memory.cells, x, logits = 3, torch.randn(1, 2, 48, 1), torch.randn(1, 2, 48, 1)
    got = array(stream_memory.pool("key", x, logits))
    weights = np.exp(array(logits)[0, :, :32, 0]) * np.repeat([np.exp(-16 / 125), 1], 16)
    np.testing.assert_allclose(got[0, :, 2, 0], np.average(array(x)[0, :, :32, 0], 1, weights), atol=1e-5)
    assert not got[:, :, 0].any()


def test_a_causal_network_sees_no_future_and_carries_its_past():
    settings = load_recipe("home").network
    network, features = shaken(lambda: Crnn(settings, FrontEndSettings(), 3)), torch.randn(1, 1, 192, 64)
    whole, stream_memory = network(features).early, StreamMemory(settings.causal)
    torch.testing.assert_close(
        torch.cat([network(cell, stream_memory).early for cell in features.split(64, 2)], 1), whole
    )
    features[:, :, 100:] += torch.randn(64)
    changed = network(features).early
    torch.testing.assert_close(changed[:, :50], whole[:, :50])
    assert not torch.allclose(changed[:, 50:52], whole[:, 50:52])


def count(recipe):
    with torch.device("meta"):
        return parameter_count(Crnn(recipe.network, recipe.front_end, len(recipe.classes)))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("crnn", 4_427_956),
        ("fdy", 11_061_468),
        ("dfd", 11_061_468),
        ("pfd", 5_400_540),
        ("mdfd", 18_157_168),
        ("tfd", 12_702_516),
        ("tap-mdfd", 25_265_684),
    ],
)
def test_the_papers_networks_have_its_parameter_counts(name, parameters):
    assert count(load_recipe(f"desed/{name}")) == parameters


@pytest.mark.parametrize(
    ("table", "millions"),
    [
        (6, [6.435, 6.637, 7.042, 7.850, 8.659, 9.468, 10.276, 11.085, 11.894]),
        (7, [11.274, 14.697, 17.501, 20.116, 26.532, 28.742, 30.953, 40.100, 25.266, 25.266, 25.266, 25.266]),
    ],
)
def test_the_sweeps_have_the_sizes_in_the_papers_tables(table, millions):
    assert [round(count(recipe) / 1e6, 3) for recipe in load_recipes(f"desed/table-{table}").values()] == millions


def test_no_row_is_in_two_recipes():
    names = ["crnn", "fdy", "dfd", "pfd", "mdfd", "tfd", "tap-mdfd", *(f"table-{n}" for n in (1, 2, 5, 6, 7))]
    recipes = [recipe for name in names for recipe in load_recipes(f"desed/{name}").values()]
    assert len({recipe.network for recipe in recipes}) == len({recipe.name for recipe in recipes}) == len(recipes) == 39
