"""The network that a recipe asks for."""

from streamsed.training.networks.base import Network
from streamsed.training.networks.capsule_settings import CapsuleSettings
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.networks.crnn import Crnn
from streamsed.training.recipe import Recipe


def build_network(recipe: Recipe, outputs: int) -> Network:
    if isinstance(recipe.network, CapsuleSettings):
        return CapsNet(recipe.network, recipe.front_end, outputs)
    return Crnn(recipe.network, recipe.front_end, outputs)
