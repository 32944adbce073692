"""Runs a .tflite or .circle file in LiteRT."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def comparable(content: bytes) -> bytes:
    """A .circle as a .tflite, and int8 weights widened, since LiteRT would quantise those layers' inputs as it runs."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    narrow = [tensor for tensor in model.subgraphs[0].tensors if tensor.type == schema.TensorType.INT8]
    if content[4:8] == b"TFL3" and not narrow:
        return content
    for tensor in narrow:
        buffer, rule = model.buffers[tensor.buffer], tensor.quantization
        spread = [-1 if axis == rule.quantizedDimension else 1 for axis in range(len(tensor.shape))]
        wide = buffer.data.view(np.int8).reshape(tensor.shape) * rule.scale.reshape(spread)
        buffer.data = np.frombuffer(wide.astype(np.float32).tobytes(), np.uint8)
        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    model.version = 3
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Runtime:
    def __init__(self, path: Path):
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        content = comparable(path.read_bytes())
        self.interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=plain)
        self.inputs = self.interpreter.get_input_details()

    def random_inputs(self, samples: int) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        draw = {True: lambda shape: random.uniform(-1, 1, shape), False: lambda shape: random.integers(0, 10, shape)}
        return [draw[x["dtype"] == np.float32]((samples, *x["shape"][1:])).astype(x["dtype"]) for x in self.inputs]

    def predict(self, inputs: list[np.ndarray], batch: int) -> np.ndarray:
        """In batches of the size that the file fixes, or else of the one given."""
        if self.inputs[0]["shape_signature"][0] > 0:
            batch = self.inputs[0]["shape"][0]
        for port in self.inputs:
            self.interpreter.resize_tensor_input(port["index"], (batch, *port["shape"][1:]))
        self.interpreter.allocate_tensors()
        outputs = []
        for first in range(0, len(inputs[0]), batch):
            self.interpreter.reset_all_variables()
            for port, values in zip(self.inputs, inputs, strict=True):
                self.interpreter.set_tensor(port["index"], values[first : first + batch])
            self.interpreter.invoke()
            outputs.append(self.interpreter.get_tensor(self.interpreter.get_output_details()[0]["index"]))
        return np.concatenate(outputs)
