"""Bundled models, changed so that tests can tell what they were given."""

from dataclasses import replace

import numpy as np
import onnx

from streamsed.detection.model import Model, load_model, save_model


def with_class_off(path, label):
    model = load_model("home")
    card = replace(model.card, off_by_default=(*model.card.off_by_default, label))
    save_model(Model(card, model.proto, path))
    return path


def hearing_the_right_channel(path):
    """`home-10s` as a two-channel model that scores its second channel alone."""
    model = load_model("home-10s")
    proto = onnx.ModelProto.FromString(model.proto.SerializeToString())
    (member,), graph = model.card.members, proto.graph
    both, right, index = (f"{member.prefix}window/{name}" for name in ("features", "right", "right_index"))
    for node in graph.node:
        node.input[:] = [right if name == both else name for name in node.input]
    graph.node.insert(0, onnx.helper.make_node("Gather", [both, index], [right], right, axis=1))
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1]), index))
    next(each for each in graph.input if each.name == both).type.tensor_type.shape.dim[1].dim_value = 2
    member = replace(member, front_end=replace(member.front_end, channels=2))
    save_model(Model(replace(model.card, members=(member,)), proto, path))
    return path
