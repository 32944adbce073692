"""Holds the ingrain program to LiteRT on fully quantised files. Needs ai-edge-litert.

Each model must predict as LiteRT does, go back unchanged without training, learn new targets, and export a file of the
same operators, types and size that LiteRT runs with and without XNNPACK. Distances are in steps of the output's scale.

Usage: quantized.py INGRAIN MODEL...    keras_models.py makes models: those whose names have `_int8`.
       quantized.py INGRAIN --accuracy FLOAT QUANTISED    Tunes two CIFAR-10 classifiers on Debian's Fashion-MNIST.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAMPLES = 64
FASHION = Path("/usr/share/datasets/fashion-mnist")


class Device:
    """A file in LiteRT, from reals to reals."""

    def __init__(self, path: Path, xnnpack: bool = True):
        kind = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.session = Interpreter(model_path=str(path), num_threads=1, experimental_op_resolver_type=kind)
        self.session.allocate_tensors()
        self.input, self.output = self.session.get_input_details()[0], self.session.get_output_details()[0]

    def step(self) -> float:
        """Of the output, or of the integers that it is made from."""
        last = self.session._get_ops_details()
        maker = next(op for op in last if self.output["index"] in op["outputs"] and op["op_name"] != "DELEGATE")
        before = self.session.get_tensor_details()[maker["inputs"][0]]
        return self.output["quantization"][0] or before["quantization"][0]

    def random_inputs(self) -> np.ndarray:
        """Within the input's range, and each sample about a level of its own."""
        random, (scale, zero) = np.random.default_rng(0), self.input["quantization"]
        shape = (SAMPLES, *self.input["shape"][1:])
        level = random.uniform(0.3, 0.7, (SAMPLES,) + (1,) * (len(shape) - 1))
        shares = level + random.uniform(-0.3, 0.3, shape)
        if scale == 0:
            return (2 * shares - 1).astype(np.float32)
        return ((np.round(shares * 255) + np.iinfo(self.input["dtype"]).min - zero) * scale).astype(np.float32)

    def predict(self, x: np.ndarray) -> np.ndarray:
        if (rule := self.input["quantization"])[0] != 0:
            ends = np.iinfo(self.input["dtype"])
            x = np.clip(np.round(x / rule[0]) + rule[1], ends.min, ends.max).astype(self.input["dtype"])
        outputs = []
        for batch in np.split(x, len(x) // self.input["shape"][0]):
            self.session.set_tensor(self.input["index"], batch)
            self.session.invoke()
            outputs.append(self.session.get_tensor(self.output["index"]).astype(np.float32))
        scale, zero = self.output["quantization"]
        return (np.concatenate(outputs) - zero) * (scale or 1)


def outline(path: Path) -> tuple:
    """What an export must keep."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    rules = [graph.tensors[index].quantization for index in (*graph.inputs, *graph.outputs)]
    ports = [(list(rule.scale), list(rule.zeroPoint)) for rule in rules if rule and rule.scale is not None]
    operators = [(op.opcodeIndex, list(op.inputs)) for op in graph.operators]
    return path.stat().st_size, operators, [tensor.type for tensor in graph.tensors], ports


def run(program: Path, *arguments) -> str:
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def distances(program: Path, model: Path, folder: Path) -> tuple[np.ndarray, bool, str]:
    """LiteRT's outputs, and whether ingrain's are within a few steps of them, or as near as its own kernels' are."""
    run(program, "predict", model, "--input", folder / "x.npy", "--output", folder / "y.npy")
    x, device = np.load(folder / "x.npy"), Device(model)
    theirs = device.predict(x)
    ours, plain = (
        np.abs(y - theirs) / device.step() for y in (np.load(folder / "y.npy"), Device(model, False).predict(x))
    )
    near = ours.max() <= max(3.01, 2 * plain.max()) and ours.mean() <= max(0.5, 2 * plain.mean())
    return theirs, near, f"{ours.mean():.2f}, {ours.max():.0f} at most ({plain.mean():.2f}, {plain.max():.0f})"


def check(program: Path, model: Path, folder: Path) -> tuple[bool, str]:
    np.save(folder / "x.npy", Device(model).random_inputs())
    before, near, first = distances(program, model, folder)
    classifies = before.min() >= 0 and np.allclose(before.sum(-1), 1, atol=0.1) and before.shape[-1] > 1
    target = np.eye(before.shape[-1])[before.argmin(-1)] if classifies else (before + before.mean()) / 2
    np.save(folder / "t.npy", target.astype(np.float32))
    tuned = folder / "tuned.tflite"
    train = "train", model, "--input", folder / "x.npy", "--expected", folder / "t.npy", "--export", tuned, "--json"
    train += "--loss", "cross-entropy" if classifies else "mse", "--batch-size", 16
    run(program, *train, "--learning-rate", 0)
    unchanged = tuned.read_bytes() == model.read_bytes()
    losses = [json.loads(line)["loss"] for line in run(program, *train, "--epochs", 10).splitlines()]
    after, still_near, second = distances(program, tuned, folder)
    errors = [np.mean((y - target) ** 2) for y in (before, after)]
    faults = {
        "predictions": near and still_near,
        "no training": unchanged,
        "learning": errors[1] < errors[0],
        "outline": outline(tuned) == outline(model),
    }
    report = f"off by {first}; loss {losses[0]:.4g} to {losses[-1]:.4g}; exported off by {second}"
    return all(faults.values()), report + "".join(f"; wrong: {name}" for name, ok in faults.items() if not ok)


def fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, offset: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, -1, offset)

    images = np.pad(read("images-idx3", 16).reshape(-1, 28, 28)[:10000], ((0, 0), (2, 2), (2, 2)))
    return np.repeat(images[..., None], 3, 3).astype(np.float32), read("labels-idx1", 8)[:10000].astype(np.int64)


def accuracy(program: Path, model: Path, folder: Path) -> float:
    for name, values in zip("xy", fashion("train"), strict=True):
        np.save(folder / f"{name}.npy", values)
    tuned, data = folder / "tuned.tflite", ("--input", folder / "x.npy", "--expected", folder / "y.npy")
    lines = run(program, "train", model, *data, "--epochs", 3, "--export", tuned, "--json").splitlines()
    x, labels = fashion("t10k")
    right = float(np.mean(Device(tuned).predict(x).argmax(-1) == labels))
    print(f"{model.name}: {right:.2%} in LiteRT, after {sum(json.loads(line)['seconds'] for line in lines):.0f} s")
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--accuracy", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if given.accuracy:
            real, quantised = (accuracy(given.program, model, Path(name)) for model in given.models)
            return 0 if quantised >= real - 0.02 else 1
        failures = 0
        for model in given.models:
            try:
                passed, report = check(given.program, model, Path(name))
            except subprocess.CalledProcessError as problem:
                passed, report = False, problem.stderr.strip()[-2000:]
            except RuntimeError as problem:
                passed, report = False, f"LiteRT: {problem}"
            print(f"{'ok' if passed else 'FAILED':6} {model.name}: {report}", flush=True)
            failures += not passed
        return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
