"""Writes the models of tests/unit/imported_operators.cpp, and what ONNX Runtime and LiteRT make of them.

Usage: operator_fixtures.py. Needs numpy, onnx, onnxruntime, safetensors and ai-edge-litert.
"""

import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from safetensors.numpy import save_file

TESTS = Path(__file__).resolve().parent.parent
DATA = TESTS / "fixtures/data"
sys.path.append(str(TESTS / "litert"))
from assembled_models import Assembly  # noqa: E402

INF, NAN = np.inf, np.nan
X = np.array([[1, -5.5, 0.3, 4], [0.7, -0.1, 9.25, -3], [0, 2.5, -1e-3, 7]], np.float32)
ODD = np.array([[1, NAN, 3, 2], [NAN, 5, 1, NAN], [-INF, -INF, -INF, -INF]], np.float32)
IDS = np.array([[16777217, -16777219, 214748364, 5], [-7, 7, 100000007, -100000007], [0, 1, -1, 33554435]])

OPERATORS = """<ir_version: 8, opset_import: ["" : 13]>
operators (float[n, 4] x, float[n, 4] odd, int64[n, 4] ids) => (float[n, 21] reals, int64[n, 20] integers)
<int64 zero = {0}, int64[1] rows = {0}, int64[1] columns = {1}, float tenth = {0.1}, float half = {0.5},
 int64[4] divisors = {3, -7, 16777217, 10}, int64 twenty = {20}, int64 seven = {7}, int64 most = {300}, bool go = {1},
 float[4] scale = {1, 2, 3, 4}, float[4] shift = {0, 1, 0, -1}, float[4] mean = {1, 1, 2, 2},
 float[4] variance = {1, 2, 1, 2}, float one = {1}, float top = {150}, float naught = {0}> {
    shape = Shape(x)
    count = Gather(shape, zero)
    samples = Cast<to = 1>(count)
    total = ReduceSum(x, rows)
    centre = Div(total, samples)
    centred = Sub(x, centre)
    normal, m, v, saved_m, saved_v = BatchNormalization(x, scale, shift, mean, variance)
    rest = Mod<fmod = 1>(x, tenth)
    infinity = Div(one, naught)
    whole = Mod<fmod = 1>(x, infinity)
    grown = Loop(most, go, x) <body = trip (int64 i, bool more, float[n, 4] a) => (bool again, float[n, 4] b) {
        b = Add(a, one)
        peak = ReduceMax<keepdims = 0>(b)
        again = Less(peak, top)
    }>
    missing = IsNaN(odd)
    scores = Where(missing, half, odd)
    smooth = ReduceLogSumExp<axes = [1]>(scores)
    lost = IsInf<detect_positive = 0>(smooth)
    shown = Where(lost, tenth, smooth)
    reals = Concat<axis = 1>(centred, normal, rest, whole, grown, shown)

    quotient = Div(ids, divisors)
    remainder = Mod(ids, divisors)
    small = Mod(ids, twenty)
    power = Pow(small, seven)
    sum = ReduceSum(ids, columns)
    average = ReduceMean<axes = [1]>(ids)
    largest = ReduceMax<axes = [0]>(ids)
    below = Sub(largest, ids)
    best = ArgMax<axis = 1>(odd)
    worst = ArgMin<axis = 1>(odd)
    integers = Concat<axis = 1>(quotient, remainder, power, sum, average, below, best, worst)
}"""

# What a sample does not use is infinite or NaN.
GUARDED = """<ir_version: 8, opset_import: ["" : 18]>
guarded (float[1, 3] x) => (float[1, 4] y)
<float[3, 3] w = {1, 0.5, -0.25, 0.25, 1, 0.5, -0.5, 0.25, 1}, int64[1] columns = {1}, float zero = {0},
 float one = {1}, float lowest = {-3e38}, float two = {2}> {
    h = MatMul(x, w)
    sum = ReduceSum(h, columns)
    positive = Greater(sum, zero)
    root = If(positive) <
        then_branch = yes () => (float[1, 1] a) { a = Sqrt(sum) },
        else_branch = no () => (float[1, 1] b) { flipped = Neg(sum) b = Log(flipped) }>
    large = Greater(sum, one)
    shrunk = Loop("", large, sum) <body = trip (int64 i, bool more, float[1, 1] c) => (bool again, float[1, 1] d) {
        d = Log(c)
        again = Greater(d, one)
    }>
    kept = Greater(x, zero)
    sparse = Where(kept, h, zero)
    product = ReduceProd(sparse, columns)
    hidden = Mul(lowest, two)
    masked = Where(kept, h, hidden)
    smooth = ReduceLogSumExp(masked, columns)
    y = Concat<axis = 1>(root, shrunk, product, smooth)
}"""


def as_digits(integers: np.ndarray) -> np.ndarray:
    """A fixture is compared to a tolerance, so integers go as their digits in base 256."""
    return np.stack([integers.astype(np.int64) >> shift & 255 for shift in (0, 8, 16, 24)], -1).astype(np.float32)


def lite_operators() -> bytes:
    made, integer = Assembly(), schema.TensorType.INT32

    def constant(values: list[float] | int, kind: type = np.int32) -> int:
        held = np.array(values, kind)
        return made.tensor(held.shape, held, type=integer if kind is np.int32 else schema.TensorType.FLOAT32)

    def in_integers(name: str, inputs: list[int], options: object = None) -> int:
        result = made.add(name, inputs, (1,), options)
        made.graph.tensors[result].type = integer
        return result

    x, odd = (made.tensor((1, 4), shapeSignature=(-1, 4)) for _ in range(2))
    column = made.tensor((1, 28, 1, 1), shapeSignature=(-1, 28, 1, 1))
    picks = made.tensor((1, 1), shapeSignature=(-1, 1), type=integer)
    shape = in_integers("SHAPE", [x], schema.ShapeOptionsT(integer))
    count = made.add("CAST", [in_integers("GATHER", [shape, constant(0)], schema.GatherOptionsT())], (1,))
    total = made.add("SUM", [x, constant([0])], (1, 4), schema.ReducerOptionsT(keepDims=True))
    best = in_integers("ARG_MAX", [odd, constant([1])], schema.ArgMaxOptionsT(integer))
    parts = [
        made.add("SUB", [x, made.add("DIV", [total, count], (1, 4), schema.DivOptionsT())], (1,), schema.SubOptionsT()),
        made.add("FLOOR_MOD", [x, constant([0.1], np.float32)], (1, 4)),
        made.add("RESHAPE", [made.add("CAST", [best], (1,)), constant([-1, 1])], (1, 1)),
        made.add("GATHER", [x, picks], (1, 1), schema.GatherOptionsT(axis=1, batchDims=1)),
    ]
    for corners, centres in (False, False), (False, True), (True, False), (True, True):
        options = schema.ResizeNearestNeighborOptionsT(corners, centres)
        resized = made.add("RESIZE_NEAREST_NEIGHBOR", [column, constant([46, 1])], (1, 46, 1, 1), options)
        parts.append(made.add("RESHAPE", [resized, constant([-1, 46])], (1, 46)))
    y = made.add("CONCATENATION", parts, (1, 194), schema.ConcatenationOptionsT(axis=1))
    return made.finish([x, odd, column, picks], y)


def run_litert(path: Path, inputs: list[np.ndarray]) -> np.ndarray:
    runtime = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    ports = [each["index"] for each in runtime.get_input_details()]
    for port, values in zip(ports, inputs, strict=True):
        runtime.resize_tensor_input(port, values.shape)
    runtime.allocate_tensors()
    for port, values in zip(ports, inputs, strict=True):
        runtime.set_tensor(port, values)
    runtime.invoke()
    return runtime.get_tensor(runtime.get_output_details()[0]["index"])


def main() -> None:
    for name, text in {"onnx_operators": OPERATORS, "onnx_guarded": GUARDED}.items():
        onnx.save(onnx.parser.parse_model(text), DATA / f"{name}.onnx")
    (DATA / "lite_operators.tflite").write_bytes(lite_operators())
    session = onnxruntime.InferenceSession(DATA / "onnx_operators.onnx")
    reals, integers = session.run(None, {"x": X, "odd": ODD, "ids": IDS})
    column, picks = np.arange(84, dtype=np.float32).reshape(3, 28, 1, 1) % 28, np.array([[3], [0], [2]], np.int32)
    lite = run_litert(DATA / "lite_operators.tflite", [X, ODD, column, picks])
    recorded = {"x": X, "odd": ODD, "column": column, "reals": reals, "digits": as_digits(integers), "lite": lite}
    save_file(recorded, DATA / "imported_operators.safetensors")


if __name__ == "__main__":
    main()
