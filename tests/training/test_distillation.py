import numpy as np
import pytest
import torch

from streamsed.detection.features import FrontEnd
from streamsed.errors import SettingsError
from streamsed.training.distributed import ProcessGroup
from streamsed.training.recipe_files import load_recipe
from streamsed.training.run import make_first_state, make_task
from streamsed.training.tasks.distillation import DistillationTeacher
from tests.detection.feeding import demo

CPU = torch.device("cpu")
OUTPUTS = ["kettle", "dog", "speech"]


def teacher(*changes):
    recipe = load_recipe("home", ["distillation.model=home-10s", *changes])
    return DistillationTeacher(recipe.distillation, recipe, OUTPUTS, CPU)


def test_scores_go_by_name_and_an_unknown_class_takes_no_loss():
    features = torch.from_numpy(FrontEnd(load_recipe("home").front_end).features(demo()))[None, :, :500]
    scores = teacher().scores(features)
    talk, bark = scores[0, 30:100].mean(0), scores[0, 135:145].mean(0)
    assert talk[2] > 0.5 > talk[1]
    assert bark[1] > 0.5 > bark[2]
    assert (teacher().loss_by_output(torch.zeros_like(scores), scores) > 0).tolist() == [False, True, True]


def test_it_adds_to_the_loss_in_the_last_part_of_a_run_alone(bank, cache):
    small = ["further_classes=[]", "data.scenes={}", "classes=[beep, alarm]", "data.scenes.synthetic={alarm: 1}"]
    small += ["pretrained=null", "off_by_default=[]"]

    def loss(distillation, step):
        recipe = load_recipe("home", [*small, "data={takes: 0.01, batch_size: 2}", f"distillation={distillation}"])
        task = make_task(recipe, bank, cache, ProcessGroup(CPU))
        state = make_first_state(recipe, task)
        networks = {"student": state.network(state.weights["student"])}
        return task.loss(networks, step, 10, np.random.default_rng(0)).item()

    late = "{model: home-10s, share: 0.5}"
    assert loss("null", 5) == loss(late, 4) < loss(late, 5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [("distillation.model=home", "no windowed crnn"), ("front_end.mels=32", "front_end and frames")],
)
def test_a_model_that_cannot_teach_is_refused(change, cause):
    with pytest.raises(SettingsError, match=cause):
        teacher(change)
