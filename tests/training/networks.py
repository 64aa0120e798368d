import torch


@torch.no_grad()
def shaken(build):
    """A network whose norms and biases are far from their first values, so that a mistake in folding them shows."""
    torch.manual_seed(0)
    network = build()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            for values, centre in ((layer.running_mean, 0), (layer.running_var, 1), (layer.weight, 1), (layer.bias, 0)):
                values.uniform_(centre - 0.4, centre + 0.4)
    return network.eval()
