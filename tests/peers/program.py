"""Holds the `ingrain` program and the weight files to LiteRT, ONNX Runtime and PyTorch, end to end.

Usage: program.py INGRAIN [MODEL...] [--only models|training|build|resnet18]

Needs numpy, ai-edge-litert, onnx, onnxruntime, safetensors, torch and torchvision, and takes minutes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnxruntime
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.schema_py_generated import ModelT
from safetensors.torch import load_file, save_file
from torch import nn

CHECKOUT = Path(__file__).resolve().parents[2]
TOLERANCE = 1e-4
RANDOM = np.random.default_rng(0)


def agree(what, ours, theirs):
    """Relative to the largest value, or absolute where that is below 1."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape, f"{what}: {ours.shape} against {theirs.shape}"
    error = np.abs(ours - theirs).max() / max(1, np.abs(theirs).max())
    print(f"  {what}: {error:.1e}", flush=True)
    assert error <= TOLERANCE, what


def as_tflite(circle):
    """The formats share their tables, so LiteRT runs a .circle that has only its operators."""
    model, builder = ModelT.InitFromPackedBuf(circle.read_bytes()), flatbuffers.Builder()
    model.version = 3
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Runtime:
    """The runtime that a file is deployed with."""

    def __init__(self, path):
        if path.suffix == ".onnx":
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self.session = onnxruntime.InferenceSession(path, options)
            shape = self.session.get_inputs()[0].shape
        else:
            self.session = Interpreter(
                model_content=as_tflite(path) if path.suffix == ".circle" else path.read_bytes(),
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            )
            self.session.allocate_tensors()
            shape = self.session.get_input_details()[0]["shape"].tolist()
        self.batch, self.sample = shape[0] if isinstance(shape[0], int) else 1, shape[1:]

    def call(self, x):
        if isinstance(self.session, Interpreter):
            self.session.set_tensor(self.session.get_input_details()[0]["index"], x)
            self.session.invoke()
            return self.session.get_tensor(self.session.get_output_details()[0]["index"])
        return self.session.run(None, {self.session.get_inputs()[0].name: x})[0]

    def predict(self, x):
        padded = np.resize(x, (-(-len(x) // self.batch) * self.batch, *self.sample))
        return np.concatenate([self.call(part) for part in np.split(padded, len(padded) // self.batch)])[: len(x)]


class Program:
    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    def saved(self, name, values):
        np.save(self.folder / name, values)
        return self.folder / f"{name}.npy"

    def run(self, *arguments):
        command = [self.path, *map(str, arguments), "--threads", "1"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def predict(self, model, x):
        self.run("predict", model, "--input", self.saved("x", x), "--output", self.folder / "out.npy")
        return np.load(self.folder / "out.npy")

    def train(self, model, x, y, flags):
        """The epochs' readings, and the exported file."""
        exported = self.folder / f"trained{model.suffix}"
        data = ["--input", self.saved("x", x), "--expected", self.saved("y", y)]
        lines = self.run("train", model, *data, *flags.split(), "--export", exported, "--json")
        return [json.loads(line) for line in lines.splitlines()], exported


def check_model(program, model):
    """A model of one input and one output predicts as its runtime does, learns, and goes back to that runtime."""
    runtime = Runtime(model)
    x = RANDOM.uniform(0, 1, (6, *runtime.sample)).astype(np.float32)
    ours = program.predict(model, x)
    y = np.roll(ours, 1, axis=-1) * 0.5
    flags = "--loss mse --optimizer adam --batch-size 4 --validation_split 0.5 --learning-rate"
    # That flag validates on the tail, which is then all of x.
    twice = np.concatenate([x, x]), np.concatenate([y, y])
    if isinstance(runtime.session, Interpreter) and any(
        each["dtype"] == np.int8 for each in runtime.session.get_tensor_details()
    ):
        # LiteRT quantises the inputs of layers with int8 weights, so the oracle is the file with those widened.
        runtime = Runtime(program.train(model, *twice, f"{flags} 0")[1])
    agree("predictions", ours, runtime.predict(x))

    epochs, exported = program.train(model, *twice, f"{flags} 1e-4 --epochs 5")
    assert epochs[-1]["validation_loss"] < np.mean((ours - y) ** 2), "it did not learn"
    theirs = Runtime(exported).predict(x)
    agree("exported predictions", program.predict(exported, x), theirs)
    agree("exported loss, over the trainer's last", np.mean((theirs - y) ** 2) / epochs[-1]["validation_loss"], 1)


def follow_pytorch(program, net, x, y, loss, optimizer, flags):
    model = program.folder / "net.onnx"
    torch.onnx.export(net, (torch.tensor(x[:1]),), model, dynamo=False)
    epochs, exported = program.train(model, x, y, f"{flags} --batch-size 4 --epochs 3 --no-shuffle")
    losses = []
    for _ in range(3):
        total = 0
        for inputs, targets in zip(torch.tensor(x).split(4), torch.tensor(y).split(4), strict=True):
            optimizer.zero_grad()
            value = loss(net(inputs), targets)
            value.backward()
            optimizer.step()
            total += value.item() * len(inputs)
        losses.append(total / len(x))
    agree(f"losses with {flags}", [each["loss"] for each in epochs], losses)
    agree("exported predictions", Runtime(exported).predict(x), net(torch.tensor(x)).detach())


def check_training(program):
    """Each loss and optimizer takes PyTorch's steps, with a short last batch."""
    x = RANDOM.normal(size=(10, 2, 5, 5)).astype(np.float32)
    net = nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.Flatten(), nn.Linear(27, 4), nn.Softmax(1))
    optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)
    flags = "--loss cross-entropy --optimizer sgd --learning-rate 0.1 --momentum 0.9"
    follow_pytorch(program, net, x, RANDOM.integers(0, 4, 10), lambda p, t: nn.NLLLoss()(p.log(), t), optimizer, flags)

    x, y = RANDOM.normal(size=(10, 6)).astype(np.float32), RANDOM.uniform(size=(10, 2)).astype(np.float32)
    net = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2), nn.Sigmoid())
    flags = "--loss binary-cross-entropy --optimizer adamw --learning-rate 0.05"
    follow_pytorch(program, net, x, y, nn.BCELoss(), torch.optim.AdamW(net.parameters(), 0.05), flags)
    flags = "--loss mse --optimizer adam --learning-rate 0.05 --epsilon 0.001 --train-last 1"
    follow_pytorch(program, net, x, y, nn.MSELoss(), torch.optim.Adam(net[2].parameters(), 0.05, eps=1e-3), flags)


def check_build(program):
    """A standalone trainer does what `train` does; so does one for AArch64, if its compiler and QEMU are here."""
    model, trainer, built = (program.folder / name for name in ["net.onnx", "trainer", "built.onnx"])
    torch.onnx.export(
        nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2)), (torch.zeros(1, 6),), model, dynamo=False
    )
    x, y = RANDOM.normal(size=(10, 6)).astype(np.float32), RANDOM.integers(0, 3, 10)
    flags, more = (
        "--loss cross-entropy --classes 3 --learning-rate 0.05 --batch-size 4",
        "--epochs 3 --validation-split 0.2",
    )
    wanted = Runtime(program.train(model, x, y, f"{flags} {more}")[1]).predict(x)
    data = ["--input", program.saved("x", x), "--expected", program.saved("y", y)]
    for compiler, runner in [([], []), (["--cxx", "aarch64-linux-gnu-g++"], ["qemu-aarch64"])]:
        if not all(map(shutil.which, compiler[1:] + runner)):
            print(f"  skipped: {compiler[1]}")
            continue
        program.run("build", model, *flags.split(), *compiler, "-o", trainer)
        subprocess.run([*runner, trainer, *data, *more.split(), "--export", built], check=True, env={})
        agree(" ".join(["standalone", *runner]), Runtime(built).predict(x), wanted)
        built.unlink()


def check_resnet18(program):
    """A state dict goes into a model written in C++, trains with a new head, and comes back."""
    from torchvision.models import resnet18

    folder, source = program.folder, CHECKOUT / "tests/peers/resnet18_round_trip.cpp"
    x, labels = RANDOM.normal(size=(4, 3, 224, 224)).astype(np.float32), RANDOM.integers(0, 10, 4)
    pretrained = resnet18()
    pretrained(torch.tensor(x))  # Moves the running statistics.
    save_file(pretrained.state_dict(), folder / "pretrained.safetensors")
    program.saved("images", x.transpose(0, 2, 3, 1))
    program.saved("labels", labels)
    flags = ["-std=c++20", "-O2", "-march=native", f"-I{CHECKOUT}/include", f"-I{CHECKOUT}/benchmarks/workloads"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-pthread", "-o", folder / "tune"], check=True)
    subprocess.run([folder / "tune", folder], check=True)

    before, after = (load_file(folder / f"{name}.safetensors") for name in ["before", "after"])
    for name, values in pretrained.named_parameters():
        assert name.startswith("fc.") or torch.equal(before[name], values), f"{name} did not load"
        assert not torch.equal(before[name], after[name]), f"{name} did not train"
    tuned = resnet18(num_classes=10).eval()
    tuned.load_state_dict(after, strict=True)
    agree("predictions", np.load(folder / "logits.npy"), tuned(torch.tensor(x)).detach())


def run_checks(ingrain, checks):
    """Calls check(program, *more) for each (title, check, more), in a folder of its own. Returns the exit status."""
    failed = 0
    for title, check, more in checks:
        print(title, flush=True)
        try:
            with tempfile.TemporaryDirectory() as folder:
                check(Program(ingrain.resolve(), Path(folder)), *more)
        except (AssertionError, subprocess.CalledProcessError) as problem:
            print(f"  FAILED: {problem}")
            failed += 1
    print(f"{len(checks) - failed} passed, {failed} failed")
    return 1 if failed or not checks else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ingrain", type=Path)
    parser.add_argument("models", type=Path, nargs="*", help="by default the float ones in ../shared/models")
    parser.add_argument("--only", choices=["models", "training", "build", "resnet18"])
    arguments = parser.parse_args()
    shared = (CHECKOUT.parent / "shared/models").glob("*")
    models = arguments.models or sorted(
        path for path in shared if path.suffix in {".tflite", ".circle", ".onnx"} and "int8" not in path.name
    )
    checks = [("models", check_model, [model]) for model in models]
    checks += [("training", check_training, []), ("build", check_build, []), ("resnet18", check_resnet18, [])]
    checks = [check for check in checks if arguments.only in {None, check[0]}]

    torch.set_num_threads(1)
    torch.manual_seed(0)
    return run_checks(arguments.ingrain, [(more[0] if more else kind, check, more) for kind, check, more in checks])


if __name__ == "__main__":
    sys.exit(main())
