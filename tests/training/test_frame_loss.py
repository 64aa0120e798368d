import pytest
import torch
from torch.nn import functional

from streamsed.training.data.settings import MixtureSettings
from streamsed.training.tasks.frame_loss import FrameLoss


@pytest.fixture
def labels():
    """One class, on in frames 20 to 49, and one other kind."""
    labels = torch.zeros(1, 128, 2)
    labels[0, 20:50, 0] = 1
    return labels


def pull(logits, labels, **settings):
    """How hard the loss pushes each frame of the class up."""
    logits = logits.clone().requires_grad_()
    FrameLoss(MixtureSettings(**settings), 1, 0.04)(logits, labels).backward()
    return -logits.grad[0, :, 0]


def test_the_plain_loss_is_cross_entropy(labels):
    logits = torch.randn(labels.shape, generator=torch.Generator().manual_seed(0))
    loss = FrameLoss(MixtureSettings(positive_weight=1, other_weight=0.25), 1, 0.04)(logits, labels)
    own, other = (functional.binary_cross_entropy_with_logits(logits[..., k], labels[..., k]) for k in (0, 1))
    assert loss.item() == pytest.approx(own + 0.25 * other)


def test_the_frames_around_an_edge_weigh_more(labels):
    logits = torch.zeros_like(labels)
    ratio = pull(logits, labels, edge_weight=2) / pull(logits, labels)
    expected = torch.ones(128)
    expected[14:26] = expected[44:56] = 3
    torch.testing.assert_close(ratio, expected)


def test_the_event_loss_moves_the_peaks_alone(labels):
    logits = torch.full_like(labels, -4)
    for start in (2, 30, 50, 100):  # a false peak, a true one, the true sound's echo, and another false one
        logits[0, start : start + 5, 0] = 1
    added = pull(logits, labels, event_weight=1) - pull(logits, labels)
    assert (added > 1e-4).nonzero().flatten().tolist() == [*range(30, 35)]
    assert (added < -1e-4).nonzero().flatten().tolist() == [*range(2, 7), *range(100, 105)]
