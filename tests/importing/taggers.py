"""Tiny taggers in every form that can be imported. They tell three tones apart, or have random weights."""

import io
import zipfile

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from streamsed.onnx_nodes import NodeWriter, assemble

NAMES = ["Bark", "Ding-dong", "Smoke detector, smoke alarm"]
TONES_HZ = [500, 1000, 3000]
FRAME = 64


def tone(hz, seconds, rate=16_000):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def scene(*sounds, seconds=10, rate=16_000):
    """Faint noise, with a tone for each (hz, onset, offset)."""
    samples = np.random.default_rng(0).normal(0, 0.002, round(seconds * rate)).astype(np.float32)
    for hz, onset, offset in sounds:
        samples[round(onset * rate) :][: round((offset - onset) * rate)] += 0.2 * tone(hz, offset - onset, rate)
    return samples


def onnx_tagger(path, shape=("batch", "samples"), rate=16_000, logits=False, embedding=True, silent=False):
    """Scores a tone by the greatest share that it has of a frame's power."""
    weights, size = {}, rate // 50
    graph, time = NodeWriter("", weights), np.arange(size) / rate
    hz = np.r_[TONES_HZ, 250 + 350 * np.arange(13)]
    waves = np.concatenate([wave(2 * np.pi * hz * time[:, None]) for wave in (np.sin, np.cos)], axis=1)
    graph.inputs.append(onnx.helper.make_tensor_value_info("audio", onnx.TensorProto.FLOAT, shape))
    frames = graph("Reshape", "audio", [0 if len(shape) > 1 else 1, -1, size])
    parts = graph("MatMul", frames, waves * (not silent))
    power = graph("MatMul", graph("Mul", parts, parts), np.tile(np.eye(len(hz)), (2, 1)) * 2 / size)
    total = graph("ReduceSum", graph("Mul", frames, frames), [2])
    shares = graph("ReduceMax", graph("Div", power, graph("Add", total, 1.0)), [1], keepdims=0)
    odds = graph("Mul", graph("Sub", graph.cut(shares, 1, 0, len(TONES_HZ)), 0.7), 30.0)
    if embedding:
        graph.output("embedding", shares, len(hz))
    graph.output("output", odds if logits else graph("Sigmoid", odds), len(TONES_HZ))
    onnx.save(assemble([graph], weights, "tones"), path)
    path.with_suffix(".txt").write_text("\n".join(NAMES), encoding="utf-8")
    return path


def _table(builder, **fields):
    """`fields` go by their numbers, as in f3=("UOffsetTRelative", offset)."""
    builder.StartObject(8)
    for name, (kind, value) in fields.items():
        getattr(builder, f"Prepend{kind}Slot")(int(name[1:]), value, 0)
    return "UOffsetTRelative", builder.EndObject()


def _metadata(rate):
    builder = flatbuffers.Builder()

    def text(value):
        return "UOffsetTRelative", builder.CreateString(value)

    def alone(table):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(table[1])
        return "UOffsetTRelative", builder.EndVector()

    content = _table(builder, f0=("Uint8", 4), f1=_table(builder, f0=("Uint32", rate), f1=("Uint32", 1)))
    labels = alone(_table(builder, f0=text("labels.txt"), f2=("Int8", 2)))
    subgraph = _table(builder, f2=alone(_table(builder, f3=content)), f3=alone(_table(builder, f6=labels)))
    builder.Finish(_table(builder, f3=alone(subgraph), f5=text("MIT"))[1], b"M001")
    return builder.Output()


class TfliteWriter:
    def __init__(self):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []

    def buffer(self, data):
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(bytes(data), np.uint8)
        return len(self.model.buffers) - 1

    def tensor(self, shape, kind="float32", scale=None, zero=0, axis=0):
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, kind.upper())
        if scale is not None:
            grid = tensor.quantization = schema.QuantizationParametersT()
            grid.scale, grid.zeroPoint, grid.quantizedDimension = [*np.ravel(scale)], [zero] * np.size(scale), axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values, kind="float32", **grid):
        values = np.asarray(values).astype(kind)
        index = self.tensor(values.shape, kind, **grid)
        self.graph.tensors[index].buffer = self.buffer(values.tobytes())
        return index

    def __call__(self, name, inputs, output, options=None, **settings):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        self.model.operatorCodes.append(code)
        operator.opcodeIndex = len(self.model.operatorCodes) - 1
        operator.inputs = [each if isinstance(each, int) else self.constant(each, "int32") for each in inputs]
        operator.outputs = [output if isinstance(output, int) else self.tensor(output)]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(operator.builtinOptions).update(settings)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def save(self, path, samples, scores, rate=None, names=()):
        self.graph.inputs, self.graph.outputs = [samples], [scores]
        if rate:
            self.model.metadata = [schema.MetadataT()]
            self.model.metadata[0].name, self.model.metadata[0].buffer = "TFLITE_METADATA", self.buffer(_metadata(rate))
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        data = io.BytesIO(builder.Output())
        if rate:
            with zipfile.ZipFile(data, "a") as archive:
                archive.writestr("labels.txt", "\n".join(names) + "\n")
        path.write_bytes(data.getvalue())
        return path


def tflite_tones(path, rate=8000, names=NAMES, with_metadata=True, convertible=True):
    """Scores a tone by its greatest magnitude in a frame."""
    write, count = TfliteWriter(), rate // FRAME
    samples = write.tensor([1, count * FRAME])
    frames = write("RESHAPE", [samples, [count, 1, FRAME]], [count, 1, FRAME])
    spectra = write("RFFT2D", [frames, [1, FRAME]], write.tensor([count, 1, FRAME // 2 + 1], "complex64"))
    sizes = write("COMPLEX_ABS", [spectra], [count, 1, FRAME // 2 + 1])
    shares = write(
        "DIV",
        [
            sizes,
            write(
                "ADD",
                [write("SUM", [sizes, [2]], [count, 1, 1], "Reducer", keepDims=True), write.constant([1.0])],
                [count, 1, 1],
                "Add",
            ),
        ],
        [count, 1, FRAME // 2 + 1],
        "Div",
    )
    peaks = write("REDUCE_MAX", [shares, [0]], [1, FRAME // 2 + 1], "Reducer")
    if not convertible:
        peaks = write("LEAKY_RELU", [peaks], [1, FRAME // 2 + 1], "LeakyRelu", alpha=0.1)
    weights = 30 * np.eye(FRAME // 2 + 1)[[hz * FRAME // rate for hz in TONES_HZ]]
    odds = write(
        "FULLY_CONNECTED", [peaks, write.constant(weights), write.constant([-18] * 3)], [1, 3], "FullyConnected"
    )
    return write.save(path, samples, write("LOGISTIC", [odds], [1, 3]), with_metadata and rate, names)


def tflite_convolutional(path, integer):
    """Built as YAMNet is, and then of the other operators that the converter knows. Its weights are random."""
    write, random = TfliteWriter(), np.random.default_rng(0)
    samples = write.tensor([4100])
    cut = write("STRIDED_SLICE", [samples, [100], [0], [1]], [4000], "StridedSlice", endMask=1)
    places = np.arange(49)[:, None] + np.arange(2)
    frames = write("GATHER", [write("RESHAPE", [cut, [50, 80]], [50, 80]), places], [49, 2, 80], "Gather")
    frames = write(
        "MUL", [write("RESHAPE", [frames, [49, 160]], [49, 160]), write.constant(np.hanning(160))], [49, 160], "Mul"
    )
    frames = write("RESHAPE", [write("PAD", [frames, [[0, 0], [0, 96]]], [49, 256]), [49, 1, 256]], [49, 1, 256])
    spectra = write("RFFT2D", [frames, [1, 256]], write.tensor([49, 1, 129], "complex64"))
    filters = write.constant(random.random((16, 129)) ** 8), write.constant([0.01] * 16)
    bands = write(
        "FULLY_CONNECTED", [write("COMPLEX_ABS", [spectra], [49, 1, 129]), *filters], [49, 16], "FullyConnected"
    )
    maps = write("RESHAPE", [write("LOG", [bands], [49, 16]), [1, 49, 16, 1]], [1, 49, 16, 1])
    grid = {"kind": "int8", "scale": 0.05} if integer else {}
    if integer:
        maps = write("QUANTIZE", [maps], write.tensor([1, 49, 16, 1], **grid))

    def layer(name, options, inputs, kernel, axis, shape, **settings):
        weights, bias = random.normal(0, 0.3, kernel), random.normal(0, 0.3, kernel[axis])
        if integer:
            scales = np.abs(np.moveaxis(weights, axis, 0)).reshape(len(bias), -1).max(1) / 127
            rounded = (np.moveaxis(weights, axis, -1) / scales).round()
            weights = write.constant(np.moveaxis(rounded, -1, axis), "int8", scale=scales, axis=axis)
            bias = write.constant(bias / scales / 0.05, "int32", scale=scales * 0.05)
        else:
            weights, bias = write.constant(weights), write.constant(bias)
        return write(name, [inputs, weights, bias], write.tensor(shape, **grid), options, **settings)

    sliding = {"fusedActivationFunction": schema.ActivationFunctionType.RELU6, "strideH": 2, "strideW": 2}
    maps = layer("CONV_2D", "Conv2D", maps, (8, 3, 3, 1), 0, [1, 25, 8, 8], **sliding)
    maps = layer(
        "DEPTHWISE_CONV_2D", "DepthwiseConv2D", maps, (1, 3, 3, 8), 3, [1, 13, 4, 8], depthMultiplier=1, **sliding
    )
    window = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 2}
    pools = [
        write(f"{kind}_POOL_2D", [maps], write.tensor([1, 7, 2, 8], **grid), "Pool2D", **window)
        for kind in ("MAX", "AVERAGE")
    ]
    maps = write("CONCATENATION", pools, write.tensor([1, 7, 2, 16], **grid), "Concatenation", axis=-1)
    maps = write("TRANSPOSE", [maps, [0, 3, 1, 2]], write.tensor([1, 16, 7, 2], **grid))
    means = write("MEAN", [maps, [2]], write.tensor([1, 16, 2], **grid), "Reducer")
    odds = layer(
        "FULLY_CONNECTED",
        "FullyConnected",
        write("RESHAPE", [means, [1, 32]], write.tensor([1, 32], **grid)),
        (3, 32),
        0,
        [1, 3],
    )
    odds = write("DEQUANTIZE", [odds], [1, 3]) if integer else odds
    return write.save(path, samples, write("SOFTMAX", [odds], [1, 3], "Softmax", beta=0.5), 16_000, NAMES)


def transformers_folder(folder, kind="ast", names=NAMES):
    import torch
    import transformers

    torch.manual_seed(0)
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    labels = {"id2label": dict(enumerate(names)), "initializer_range": 0.3}
    if kind == "ast":
        config = transformers.ASTConfig(max_length=100, num_mel_bins=32, **small, **labels)
        extractor = transformers.ASTFeatureExtractor(max_length=100, num_mel_bins=32)
    elif kind == "whisper":
        sizes = {"d_model": 16, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 16}
        config = transformers.WhisperConfig(max_source_positions=100, init_std=0.3, **sizes, **labels)
        extractor = transformers.WhisperFeatureExtractor(chunk_length=2)
    else:
        front = {
            "conv_dim": (8, 8),
            "conv_stride": (20, 16),
            "conv_kernel": (40, 16),
            "num_conv_pos_embedding_groups": 2,
        }
        config = transformers.Wav2Vec2Config(num_conv_pos_embeddings=4, **front, **small, **labels)
        extractor = transformers.Wav2Vec2FeatureExtractor()
    transformers.AutoModelForAudioClassification.from_config(config).save_pretrained(folder)
    extractor.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: bsd-3-clause\n---\n")
    return folder
