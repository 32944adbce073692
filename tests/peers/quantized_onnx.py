"""Holds the tuning of quantised ONNX files to ONNX Runtime, on files from its quantiser and from PyTorch.

Usage: quantized_onnx.py INGRAIN [--only PATTERN] [--fashion FOLDER] [--write-seeds]

FOLDER has x.npy, y.npy, tx.npy and ty.npy: Fashion-MNIST's training and test images, as [count, 32, 32, 3] from 0 to
255, and their classes. With it, a ResNet and its QDQ form are tuned alike. Needs what program.py needs.
"""

import argparse
import logging
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from program import CHECKOUT, RANDOM, run_checks
from torch import nn
from torch.ao import quantization as eager

MOST_STEPS = 4
SAMPLE = (3, 8, 8)
MODELS = CHECKOUT.parent / "shared/models"
OPERATORS = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
STATIC = {
    "QDQ": {},
    "QDQ, per channel": {"per_channel": True},
    "QDQ, uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "QDQ, 7 bits": {"activation_type": QuantType.QUInt8, "per_channel": True, "reduce_range": True},
    "QDQ, symmetric": {"extra_options": {"ActivationSymmetric": True}},
    "QDQ, float weights": {"per_channel": True, "extra_options": {"AddQDQPairToWeight": True}},
    "QDQ, com.microsoft": {"extra_options": {"UseQDQContribOps": True, "DedicatedQDQPair": True}},
    "QDQ, 16 bits": {"activation_type": QuantType.QUInt16, "extra_options": {"UseQDQContribOps": True}},
    "operators, uint8": {**OPERATORS, "weight_type": QuantType.QUInt8},
    "operators, int8": {**OPERATORS, "activation_type": QuantType.QInt8},
    "operators, 7 bits": {**OPERATORS, "per_channel": True, "reduce_range": True},
}
DYNAMIC = {
    "dynamic, uint8": {"weight_type": QuantType.QUInt8},
    "dynamic, 7 bits": {"op_types_to_quantize": ["MatMul"], "per_channel": True, "reduce_range": True},
    "dynamic, both operands": {"weight_type": QuantType.QUInt8, "extra_options": {"MatMulConstBOnly": False}},
}


class Graph:
    def __init__(self):
        self.nodes, self.stored = [], []

    def constant(self, values, name=None):
        self.stored.append(numpy_helper.from_array(np.asarray(values), name or f"constant{len(self.stored)}"))
        return self.stored[-1].name

    def layer(self, name, *shape, outputs=None):
        weight = RANDOM.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))
        bias = RANDOM.normal(size=outputs or shape[0]) / 4
        return self.constant(np.float32(weight), f"{name}.weight"), self.constant(np.float32(bias), f"{name}.bias")

    def __call__(self, kind, *inputs, results=1, **attributes):
        name = f"{kind}{len(self.nodes)}"
        outputs = [f"{name}_{index}" for index in range(results)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return outputs[0] if results == 1 else outputs

    def save(self, path, sample, y, extents):
        self.nodes[-1].output[0] = y
        ports = [[helper.make_tensor_value_info(name, 1, ["n", *dims])] for name, dims in [("x", sample), (y, extents)]]
        graph = helper.make_graph(self.nodes, "net", *ports, self.stored)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
        return path


def sampler(path):
    """Every operator that ONNX Runtime's quantiser has a form on integers for."""
    g = Graph()
    x = g("Relu", g("Conv", "x", *g.layer("stem", 8, 3, 3, 3), pads=[1] * 4))
    x = g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    branch = g("Conv", g("Pad", x, g.constant([0, 0, 1, 1] * 2)), *g.layer("depthwise", 8, 1, 3, 3), group=8)
    x = g("Add", x, g("Clip", branch, g.constant(np.float32(0)), g.constant(np.float32(6))))
    x = g("Mul", x, g("Sigmoid", g("Conv", g("GlobalAveragePool", x), *g.layer("gate", 8, 8, 1, 1))))
    left, right = g("Split", g("Conv", x, *g.layer("mix", 8, 8, 1, 1)), results=2, axis=1)
    x = g("Concat", g("LeakyRelu", left, alpha=0.1), right, axis=1)
    # The mean of an even number of integers is often a tie, which the order of the sum decides.
    x = g("AveragePool", g("Resize", x, "", g.constant(np.float32([1, 1, 2, 2]))), kernel_shape=[3, 3], strides=[4, 4])
    x = g("Reshape", g("Transpose", x, perm=[0, 2, 3, 1]), g.constant([0, 4, 8]))
    weight, bias = g.layer("tokens", 8, 6, outputs=6)
    x = g("Add", g("MatMul", x, weight), bias)
    scores = g("Mul", g("MatMul", x, g("Transpose", x, perm=[0, 2, 1])), g.constant(np.float32(0.02)))
    x = g("Add", g("MatMul", g("Softmax", scores), x), x)
    g("Gemm", g("Flatten", x), *g.layer("head", 5, 24), transB=1)
    return g.save(path, SAMPLE, "logits", [5])


def small(path):
    g = Graph()
    x = g("MaxPool", g("Conv", "x", *g.layer("c", 2, 3, 1, 1)), kernel_shape=[8, 8])
    x = g("Pad", g("Concat", x, g("Sigmoid", x), axis=1), g.constant([0, 0, 0, 0, 0, 1, 0, 0]))
    g("Gemm", g("Flatten", x), *g.layer("d", 2, 5), transB=1)
    return g.save(path, SAMPLE, "y", [2])


def normal(count, size=1):
    return np.float32(RANDOM.normal(size=(count, *SAMPLE)) * size)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.batches = iter([{"x": x}])

    def get_next(self):
        return next(self.batches, None)


def from_runtime(folder, form, make=sampler):
    source, target = make(folder / "float.onnx"), folder / "quantized.onnx"
    if form in STATIC:
        quantization.quantize_static(source, target, Calibration(normal(256)), **STATIC[form])
    else:
        quantization.quantize_dynamic(source, target, **DYNAMIC[form])
    return target


def from_pytorch(folder, form):
    """A converted module has integers in Constants; one that is ready for conversion rounds its float weights."""
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 16), nn.Linear(16, 5)]
    net = nn.Sequential(eager.QuantStub(), *layers, eager.DeQuantStub())
    weights = eager.default_per_channel_weight_fake_quant
    net.qconfig = eager.QConfig(eager.FakeQuantize.with_args(quant_min=0, quant_max=255), weights)
    eager.prepare_qat(net, inplace=True)(torch.tensor(normal(256)))
    net.eval().apply(eager.disable_observer)
    net, target = eager.convert(net) if form == "converted" else net, folder / "quantized.onnx"
    ports = {"input_names": ["x"], "output_names": ["logits"], "dynamic_axes": {"x": {0: "n"}}}
    torch.onnx.export(net, (torch.tensor(normal(2)),), target, dynamo=False, opset_version=17, **ports)
    return target


def run(model, x, optimised=True):
    """A sample at a time, since dynamic quantisation finds one range for a whole batch."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Otherwise, without VNNI, products of 8 bits by 8 saturate. The option breaks operators on int8 activations.
    if "QLinearConv" not in outline(model)[0]:
        options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return np.concatenate([session.run(None, {"x": each[None]})[0] for each in x])


def agree(what, program, model, x):
    """In steps of 8 bits over the range of the outputs, which are no larger than those of the output's scale."""
    plain, fused = run(model, x, optimised=False), run(model, x)
    ours, step = program.predict(model, x), np.ptp(plain) / 255
    apart = [np.abs(a - b).max() / step for a, b in [(ours, plain), (ours, fused), (plain, fused)]]
    print("  {}: {:.1f} steps from unoptimised, {:.1f} from optimised; those differ by {:.1f}".format(what, *apart))
    assert min(apart[:2]) <= MOST_STEPS, what
    return plain


def outline(path):
    graph = onnx.load(path).graph
    return [node.op_type for node in graph.node], [(each.name, each.data_type) for each in graph.initializer]


def check_constraints(source, tuned):
    """Biases have the product's scale, 7 bits stay 7, and nodes that read one scale still do."""
    old, new = (onnx.load(path).graph for path in (source, tuned))
    before, after = ({each.name: numpy_helper.to_array(each) for each in graph.initializer} for graph in (old, new))
    for name, values in before.items():
        if values.dtype == np.int8 and values.ndim > 1 and np.abs(np.int32(values)).max() <= 64:
            assert np.abs(np.int32(after[name])).max() <= 64, f"{name} has left its 7 bits"
    assert [node.input for node in old.node] == [node.input for node in new.node], "a scale was parted"
    scales = {node.output[0]: after.get(node.input[1]) for node in new.node if node.op_type == "DequantizeLinear"}
    for node in new.node:
        found = [scales.get(name) for name in node.input]
        if node.op_type in {"Conv", "Gemm"} and len(found) == 3 and all(each is not None for each in found):
            assert np.allclose(found[0] * found[1], found[2], rtol=1e-6, atol=0), f"the bias of {node.name}"


def check_form(program, make, form):
    model, x = make(program.folder, form), normal(64)
    old = agree("predictions", program, model, x)
    unchanged = program.train(model, x, old, "--loss mse --learning-rate 0")[1]
    assert unchanged.read_bytes() == model.read_bytes(), "an export without training differs"

    # Inputs and targets are three times what the ranges were made for.
    x, y = normal(512, 3), np.float32(RANDOM.normal(size=(3, 5)) * np.abs(old).max() * 1.5)
    kinds = x.mean((2, 3)).argmax(1)
    x += np.float32(np.eye(3)[kinds][:, :, None, None] * 4)
    y = y[kinds]
    tuned = program.train(model, x, y, "--loss mse --optimizer adam --learning-rate 0.01 --epochs 12")[1]
    onnx.checker.check_model(tuned, full_check=True)
    assert outline(tuned) == outline(model), "its operators or types have changed"
    theirs = agree("tuned", program, tuned, x[:64])
    error, grown = np.mean((theirs - y[:64]) ** 2) / np.var(y), tuned.stat().st_size - model.stat().st_size
    print(f"  it leaves {error:.1%} of the variance; {grown:+} bytes")
    assert error < 0.05, "it did not learn, or saturates"
    if make is from_runtime:
        assert grown == 0
        check_constraints(model, tuned)

    for flags in ["--classes 3", "--classes 3 --head add", "--classes 3 --lora-rank 2", "--classes 3 --train-last 2"]:
        tuned = program.train(model, x, kinds, f"{flags} --learning-rate 0.01 --epochs 12")[1]
        onnx.checker.check_model(tuned, full_check=True)
        accuracy = np.mean(agree(flags, program, tuned, x[:64]).argmax(1) == kinds[:64])
        assert accuracy > 0.6, f"{flags} gives an accuracy of {accuracy}"


def resnet(path):
    """pretrainedResnet.tflite, as ONNX."""
    model, g = schema.ModelT.InitFromPackedBuf((MODELS / "pretrainedResnet.tflite").read_bytes()), Graph()
    tensors, kinds = model.subgraphs[0].tensors, schema.BuiltinOperator
    known = {model.subgraphs[0].inputs[0]: g("Transpose", "x", perm=[0, 3, 1, 2])}

    def stored(index):
        values = model.buffers[tensors[index].buffer].data.view(np.float32).reshape(tensors[index].shape)
        return g.constant(values.transpose(0, 3, 1, 2) if values.ndim == 4 else values)

    for each in model.subgraphs[0].operators:
        code, options, x = model.operatorCodes[each.opcodeIndex], each.builtinOptions, known[each.inputs[0]]
        kind = max(code.builtinCode, code.deprecatedBuiltinCode)
        if kind == kinds.CONV_2D:
            spare = int(max(tensors[each.inputs[1]].shape[1] - options.strideH, 0))
            window = {"strides": [options.strideH] * 2, "pads": [spare // 2] * 2 + [spare - spare // 2] * 2}
            y = g("Conv", x, *map(stored, each.inputs[1:]), **window)
        elif kind == kinds.FULLY_CONNECTED:
            y = g("Gemm", x, *map(stored, each.inputs[1:]), transB=1)
        elif kind == kinds.ADD:
            y = g("Add", x, known[each.inputs[1]])
        else:
            y = g(
                {kinds.AVERAGE_POOL_2D: "GlobalAveragePool", kinds.RESHAPE: "Flatten", kinds.SOFTMAX: "Softmax"}[kind],
                x,
            )
        known[each.outputs[0]] = g("Relu", y) if getattr(options, "fusedActivationFunction", 0) else y
    return g.save(path, (32, 32, 3), "probabilities", [10])


def check_fashion(program, folder):
    """The QDQ file is calibrated on CIFAR photos, such as the net was made for."""
    photos = np.fromfile(MODELS / "cifar5_train.dat", np.float32).reshape(100, -1)[:, :3072].reshape(-1, 32, 32, 3)
    x, y, unseen, truth = (np.load(folder / f"{name}.npy") for name in ["x", "y", "tx", "ty"])
    source, quantized = resnet(program.folder / "float.onnx"), program.folder / "quantized.onnx"
    quantization.quantize_static(source, quantized, Calibration((photos + 1) * 127.5), per_channel=True)
    scores = []
    for model in (source, quantized):
        tuned = program.train(model, np.float32(x[:10000]), y[:10000], "--epochs 3")[1]
        scores.append(np.mean(run(tuned, np.float32(unseen)).argmax(1) == truth))
        print(
            f"  {model.name}: {scores[-1]:.2%}; {model.stat().st_size} bytes, then {tuned.stat().st_size}", flush=True
        )
    # One step of a logit is up to 7 of a probability, and a deep net lets a single tie reach the logits.
    x = np.float32(unseen[:256])
    ours, plain, fused = program.predict(tuned, x), run(tuned, x, optimised=False), run(tuned, x)
    apart = [np.abs(a - b).max(1) * 255 for a, b in [(ours, plain), (ours, fused), (plain, fused)]]
    for what, steps in zip(["from unoptimised", "from optimised", "between those"], apart, strict=True):
        print(f"  steps {what}: {steps.mean():.2f} on average, at most {steps.max():.0f}")
    assert apart[0].mean() <= 1
    assert scores[1] >= scores[0] - 0.02


def write_seeds():
    folder = CHECKOUT / "tests/fuzz/seeds/onnx"
    for name, form in [("qdq", "QDQ, per channel"), ("qlinear", "operators, 7 bits"), ("dynamic", "dynamic, uint8")]:
        from_runtime(folder, form, small).rename(folder / f"quantized_{name}.onnx")
    (folder / "float.onnx").unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ingrain", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the titles of checks")
    parser.add_argument("--fashion", type=Path)
    parser.add_argument("--write-seeds", action="store_true", help="for the fuzzer, and check nothing")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if arguments.write_seeds:
        return write_seeds()

    checks = [(form, check_form, [from_runtime, form]) for form in [*STATIC, *DYNAMIC]]
    checks += [(f"PyTorch, {form}", check_form, [from_pytorch, form]) for form in ["converted", "prepared"]]
    checks += [("Fashion-MNIST", check_fashion, [arguments.fashion])] if arguments.fashion else []
    return run_checks(arguments.ingrain, [check for check in checks if re.search(arguments.only, check[0])])


if __name__ == "__main__":
    sys.exit(main())
