"""Models with what Keras's converter no longer emits, put together from LiteRT's schema."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


class Assembly:
    def __init__(self):
        self.random = np.random.default_rng(1)
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])

    def tensor(self, shape, values=None, **fields):
        if values is not None:
            fields["buffer"] = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        self.graph.tensors.append(schema.TensorT(shape=shape, name=f"t{len(self.graph.tensors)}", **fields))
        return len(self.graph.tensors) - 1

    def weight(self, *shape, around=0.0):
        return self.tensor(shape, (around + self.random.uniform(-0.5, 0.5, shape)).astype(np.float32))

    def add(self, name, inputs, shape, options=None):
        code = getattr(schema.BuiltinOperator, name)
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        result = self.tensor(shape)
        self.graph.operators.append(schema.OperatorT(len(self.model.operatorCodes), inputs, [result], kind, options))
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        return result

    def finish(self, x: int | list[int], y: int) -> bytes:
        self.graph.inputs, self.graph.outputs = x if isinstance(x, list) else [x], [y]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def fused_lstm() -> bytes:
    """The second layer's cells reach their clip."""
    made = Assembly()
    x = y = made.tensor((1, 6, 4))
    for clip in (10.0, 1.5):
        weights = [made.weight(4, 4) for _ in range(8)]
        biases = [made.weight(4, around=1.5) for _ in range(4)]
        states = [made.tensor((1, 4), isVariable=True) for _ in range(2)]
        options = schema.UnidirectionalSequenceLSTMOptionsT(schema.ActivationFunctionType.TANH, clip)
        operands = [y, *weights, -1, -1, -1, *biases, -1, -1, *states, -1, -1, -1, -1]
        y = made.add("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, (1, 6, 4), options)
    return made.finish(x, y)


def older_operators() -> bytes:
    made = Assembly()
    x = made.tensor((1, 5, 5, 3))
    y = made.add("PRELU", [x, made.weight(1, 1, 3)], (1, 5, 5, 3))
    y = made.add("L2_POOL_2D", [y], (1, 3, 3, 3), schema.Pool2DOptionsT(schema.Padding.SAME, 2, 2, 3, 2))
    start = made.tensor((4,), np.array([0, 0, 5, 0], np.int32), type=schema.TensorType.INT32)
    y = made.add("DYNAMIC_UPDATE_SLICE", [y, made.weight(1, 3, 2, 3), start], (1, 3, 3, 3))
    y = made.add("FULLY_CONNECTED", [y, made.weight(4, 27), -1], (1, 4), schema.FullyConnectedOptionsT(2))
    return made.finish(x, made.add("SOFTMAX", [y], (1, 4), schema.SoftmaxOptionsT(beta=2.0)))


def batched_gather() -> bytes:
    """Each sample picks its own rows."""
    made = Assembly()
    x = made.tensor((1, 4, 3))
    y = made.add("FULLY_CONNECTED", [x, made.weight(5, 3), -1], (1, 4, 5), schema.FullyConnectedOptionsT(0, 0, True))
    axis = made.tensor((), np.array(1, np.int32), type=schema.TensorType.INT32)
    rows = made.add("ARG_MAX", [x, axis], (1, 3), schema.ArgMaxOptionsT(schema.TensorType.INT32))
    made.graph.tensors[rows].type = schema.TensorType.INT32
    return made.finish(x, made.add("GATHER", [y, rows], (1, 3, 5), schema.GatherOptionsT(axis=1, batchDims=1)))


def signatures_and_zip() -> bytes:
    """A second subgraph has the first one's weights in float16, and an archive follows."""
    made = Assembly()
    weight, bias = made.random.uniform(-0.5, 0.5, (3, 3)).astype(np.float32), np.zeros(3, np.float32)
    x = made.tensor((1, 3))
    operands = [x, made.tensor((3, 3), weight), made.tensor((3,), bias)]
    y = made.add("FULLY_CONNECTED", operands, (1, 3), schema.FullyConnectedOptionsT())
    made.graph.inputs, made.graph.outputs = [x], [y]

    made.graph = schema.SubGraphT(tensors=[], operators=[])
    made.model.subgraphs.append(made.graph)
    operands = [made.tensor((1, 3))]
    for values in weight, bias:
        narrow = made.tensor(values.shape, values.astype(np.float16), type=schema.TensorType.FLOAT16)
        operands.append(made.add("DEQUANTIZE", [narrow], values.shape))
    y = made.add("FULLY_CONNECTED", operands, (1, 3), schema.FullyConnectedOptionsT())
    content = io.BytesIO(made.finish(operands[0], y))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\nfox\n")
    return content.getvalue()


def masked_tokens() -> bytes:
    """A backbone of [batch, tokens, width] with an attention mask."""
    made = Assembly()
    x, mask = made.tensor((1, 4, 3)), made.tensor((1, 4))
    made.graph.tensors[mask].name = "attention_mask"
    options = schema.FullyConnectedOptionsT(schema.ActivationFunctionType.RELU, 0, True)
    y = made.add("FULLY_CONNECTED", [x, made.weight(5, 3), -1], (1, 4, 5), options)
    return made.finish([x, mask], y)


def image_metadata() -> bytes:
    """TFLITE_METADATA with the scaling of an image and a file of labels. The keys are slots of metadata_schema.fbs."""
    builder = flatbuffers.Builder()

    def table(references: dict[int, int], numbers: dict[int, int] | None = None) -> int:
        builder.StartObject(10)
        for slot, reference in references.items():
            builder.PrependUOffsetTRelativeSlot(slot, reference, 0)
        for slot, number in (numbers or {}).items():
            builder.PrependUint8Slot(slot, number, 0)
        return builder.EndObject()

    def list_of(item: int) -> int:
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    half = builder.CreateNumpyVector(np.array([127.5], np.float32))
    scaling = table({1: table({0: half, 1: half})}, {0: 1})
    image = table({3: table({1: table({}, {0: 1})}, {0: 2}), 4: list_of(scaling)})
    scores = table({6: list_of(table({0: builder.CreateString("animals.txt")}, {2: 2}))})
    readme = table({0: builder.CreateString("readme.txt")}, {2: 1})
    graph = table({2: list_of(image), 3: list_of(scores)})
    builder.Finish(table({3: list_of(graph), 4: builder.CreateString("An author"), 6: list_of(readme)}), b"M001")
    return bytes(builder.Output())


def labelled_convolution() -> bytes:
    """Ends as Keras's MobileNet does, with a reshape that spells the classes out, and has metadata."""
    made = Assembly()
    x = made.tensor((1, 4, 4, 3))
    axes = made.tensor((2,), np.array([1, 2], np.int32), type=schema.TensorType.INT32)
    y = made.add("MEAN", [x, axes], (1, 1, 1, 3), schema.ReducerOptionsT(True))
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    y = made.add("CONV_2D", [y, made.weight(2, 1, 1, 3), made.weight(2)], (1, 1, 1, 2), options)
    y = made.add("RESHAPE", [y, made.tensor((2,), np.array([1, 2], np.int32), type=schema.TensorType.INT32)], (1, 2))
    y = made.add("SOFTMAX", [y], (1, 2), schema.SoftmaxOptionsT(beta=1.0))
    made.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(made.model.buffers))]
    made.model.buffers.append(schema.BufferT(data=np.frombuffer(image_metadata(), np.uint8)))
    content = io.BytesIO(made.finish(x, y))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(zipfile.ZipInfo("animals.txt"), "cat\ndog\n")
        archive.writestr(zipfile.ZipInfo("readme.txt"), "Tells cats from dogs.", zipfile.ZIP_DEFLATED)
    return content.getvalue()


MODELS = {
    each.__name__: each
    for each in (batched_gather, fused_lstm, labelled_convolution, masked_tokens, older_operators, signatures_and_zip)
}
