"""Times the networks on one core: a window, an export and a training step, beside the plain torch form."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import cpu_seconds, run_cases, show
from plain_form import make_plain

from streamsed.detection.features import FrontEnd
from streamsed.detection.session import graph_session
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.export.exporter import export
from streamsed.training.networks.crnn import Crnn
from streamsed.training.recipe_files import load_recipe

FULL_SIZE = ("desed/tfd", "desed/tap-mdfd")
STEP_CLIPS = 2


def untrained(name, sound, clips=1):
    recipe = load_recipe(name)
    network, front_end = Crnn(recipe.network, recipe.front_end, len(recipe.classes)), FrontEnd(recipe.front_end)
    features = front_end.features(sound)[None, :, : recipe.clip_frames]
    state = Checkpoint(recipe, list(recipe.classes), {"student": network.state_dict()}, 1)
    return state, network, features.repeat(clips, axis=0)


def exported(state, features, provider="cpu"):
    model = export(state, "student", Path())
    run = graph_session(model, "0/window/", ["scores"], provider, 1)
    return lambda: run(features=features)[0]


def plain_form(network, features, device="cpu"):
    plain, batch = make_plain(network).eval().to(device), torch.tensor(features, device=device)
    return torch.no_grad()(lambda: plain(batch).strong.sigmoid().cpu().numpy())


def window(shared):
    for name in FULL_SIZE:
        state, network, features = untrained(name, shared.sound(30))
        run, plain = exported(state, features), plain_form(network, features)
        ours, theirs, gap = cpu_seconds(run), cpu_seconds(plain), float(np.abs(run() - plain()).max())
        show(f"window, {name}, plain torch", ms=1000 * theirs)
        show(f"window, {name}, exported", ms=1000 * ours, times_plain=theirs / ours, largest_gap=gap)


def step_seconds(network, features):
    return cpu_seconds(lambda: network(torch.tensor(features)).strong.sum().backward(), repeats=2)


def step(shared):
    """Forward and backward."""
    for name in FULL_SIZE:
        _, network, features = untrained(name, shared.sound(30), STEP_CLIPS)
        ours, theirs = step_seconds(network, features), step_seconds(make_plain(copy.deepcopy(network)), features)
        show(f"training step, {name}", clips=STEP_CLIPS, seconds=ours, plain_seconds=theirs, times_plain=theirs / ours)
    for name in ("home", "home-10s"):
        recipe = load_recipe(name)
        _, network, features = untrained(name, shared.sound(30), recipe.data.batch_size)
        seconds, sound = step_seconds(network, features), recipe.data.batch_size * recipe.data.clip_seconds
        show(f"training step, {name}", clips=len(features), seconds=seconds, times_real_time=sound / seconds)


def export_time(shared):
    for name in ("home", "home-10s", *FULL_SIZE):
        state, _, _ = untrained(name, shared.sound(30))
        show(f"export, {name}", seconds=cpu_seconds(partial(export, state, "student", Path()), repeats=1))


if __name__ == "__main__":
    torch.set_num_threads(1)
    run_cases(__doc__, {"window": window, "step": step, "export": export_time})
