"""The workloads that onert can train, as .circle files."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import flatbuffers
import numpy as np
from circle_schema.v0_9 import circle

Operator = circle.BuiltinOperator.BuiltinOperator
Activation = circle.ActivationFunctionType.ActivationFunctionType


def table(kind: str, **fields: Any) -> Any:
    """One of the schema's tables, whose constructors take no arguments."""
    made = getattr(getattr(circle, kind), f"{kind}T")()
    vars(made).update(fields)
    return made


class Circle:
    """A chain of layers, each of which reads the last tensor. onert wants a batch of 1, and sets the real one."""

    def __init__(self, sample_shape: Sequence[int], random: np.random.Generator) -> None:
        self.random = random
        self.parameters = 0
        self.buffers = [table("Buffer")]  # The format reserves the first for tensors without data.
        self.codes: list[Any] = []
        self.operators: list[Any] = []
        self.tensors = [table("Tensor", shape=[1, *sample_shape])]

    @property
    def shape(self) -> list[int]:
        return list(self.tensors[-1].shape)

    def dense(self, units: int, activation: int = Activation.NONE) -> None:
        batch, features = self.shape
        weights = self.weights_and_bias(units, features)
        options = {"fusedActivationFunction": activation}
        self.add(Operator.FULLY_CONNECTED, [batch, units], weights, "FullyConnectedOptions", options)

    def convolution(self, filters: int, activation: int) -> None:
        """3x3, with the default padding, which is `same`."""
        *extent, channels = self.shape
        weights = self.weights_and_bias(filters, 3, 3, channels)
        options = {"strideW": 1, "strideH": 1, "fusedActivationFunction": activation}
        self.add(Operator.CONV_2D, [*extent, filters], weights, "Conv2DOptions", options)

    def max_pool(self) -> None:
        batch, height, width, channels = self.shape
        options = {"strideW": 2, "strideH": 2, "filterWidth": 2, "filterHeight": 2}
        self.add(Operator.MAX_POOL_2D, [batch, height // 2, width // 2, channels], [], "Pool2DOptions", options)

    def flatten(self) -> None:
        features = prod(self.shape)
        new_shape = np.array([-1, features], np.int32)
        self.add(Operator.RESHAPE, [1, features], [new_shape], "ReshapeOptions", {"newShape": new_shape})

    def weights_and_bias(self, *shape: int) -> list[Any]:
        self.parameters += prod(shape) + shape[0]
        bound = prod(shape[1:]) ** -0.5
        return [self.random.uniform(-bound, bound, each).astype(np.float32) for each in (shape, shape[:1])]

    def add(self, code: int, shape: list[int], constants: list[Any], kind: str, options: dict[str, Any]) -> None:
        first = len(self.tensors) - 1
        for values in constants:
            element = getattr(circle.TensorType.TensorType, values.dtype.name.upper())
            self.tensors.append(table("Tensor", shape=list(values.shape), type=element, buffer=len(self.buffers)))
            self.buffers.append(table("Buffer", data=values.ravel().view(np.uint8)))
        output = len(self.tensors)
        self.tensors.append(table("Tensor", shape=shape))
        operator = table("Operator", opcodeIndex=len(self.codes), inputs=list(range(first, output)), outputs=[output])
        operator.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, kind)
        operator.builtinOptions = table(kind, **options)
        self.operators.append(operator)
        self.codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))

    def to_bytes(self) -> bytes:
        for index, tensor in enumerate(self.tensors):
            tensor.name = str(index)
        ends = {"inputs": [0], "outputs": [len(self.tensors) - 1]}
        graph = table("SubGraph", tensors=self.tensors, operators=self.operators, **ends)
        model = table("Model", operatorCodes=self.codes, subgraphs=[graph], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
        return bytes(builder.Output())


def perceptron(model: Circle, *widths: int) -> None:
    for units in widths[:-1]:
        model.dense(units, Activation.RELU)
    model.dense(widths[-1])


def cnn(model: Circle) -> None:
    for filters in (32, 64):
        model.convolution(filters, Activation.RELU)
        model.max_pool()
    model.flatten()
    perceptron(model, 128, 10)


MODELS: dict[str, Callable[[Circle], None]] = {
    "mlp-tiny": lambda model: perceptron(model, 64, 64, 4),
    "mlp": lambda model: perceptron(model, 256, 128, 10),
    "cnn": cnn,
}
