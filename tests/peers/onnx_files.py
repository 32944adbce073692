"""Holds ONNX import, write-back and export to ONNX Runtime, on files from both of PyTorch's exporters.

Usage: onnx_files.py INGRAIN [MODEL...] [--only shared|pytorch|export] [--write-fixtures]

Needs what program.py needs, and onnxscript. It takes minutes.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from program import CHECKOUT, agree, check_model, run_checks
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(5, 16), nn.Linear(16, 4)
        self.positions = nn.Parameter(torch.randn(1, 6, 16))
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", batch_first=True), 2
        )

    def forward(self, x):
        return self.head(self.encoder(self.embed(x) + self.positions).mean(1))


class Sampler(nn.Module):
    """A little of everything, with the batch now first, now second and now part of another axis."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(2, 4, (3, 2), padding=(1, 0)), nn.BatchNorm2d(4)
        self.attention = nn.MultiheadAttention(4, 2)
        self.lstm, self.gru, self.head = nn.LSTM(4, 2, bidirectional=True), nn.GRU(4, 3), nn.Linear(3, 5)
        self.norm.running_mean.uniform_(-1, 1)
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        x = functional.max_pool2d(self.norm(self.conv(x).relu()), 2, ceil_mode=True).flatten(2).permute(2, 0, 1)
        x = x + self.attention(x, x, x, need_weights=False)[0]
        return self.head(self.gru(self.lstm(x)[0])[0][-1]).softmax(1)


def resnet18():
    from torchvision import models

    net = models.resnet18(num_classes=10)
    net(torch.rand(8, 3, 32, 32))  # Moves the running statistics.
    return net


def save(net, sample, path, dynamo):
    free = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(net.eval(), (torch.rand(2, *sample),), path, dynamo=dynamo, verbose=False, **names, **free)


def check_file(program, model):
    check_model(program, model)
    onnx.checker.check_model(program.folder / "trained.onnx", full_check=True)


def check_pytorch(program, make, sample, dynamo):
    save(make(), sample, program.folder / "net.onnx", dynamo)
    check_file(program, program.folder / "net.onnx")


def check_export(program):
    """Each model that onnx_export.cpp writes is valid, and gives ingrain's outputs."""
    writer, source = program.folder / "export", Path(__file__).with_name("onnx_export.cpp")
    flags = ["-std=c++20", f"-I{CHECKOUT}/include", f"-I{CHECKOUT}/tests", "-pthread"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", writer], check=True)
    subprocess.run([writer, program.folder], check=True)
    models = sorted(program.folder.glob("*.onnx"))
    assert models, "nothing was exported"
    for model in models:
        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(model)
        tensors = map(onnx.load_tensor, program.folder.glob(f"{model.stem}.*.pb"))
        ours = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
        outputs = session.run(None, {port.name: ours[port.name] for port in session.get_inputs()})
        for port, theirs in zip(session.get_outputs(), outputs, strict=True):
            assert ours[port.name].dtype == theirs.dtype, f"{model.stem} {port.name} is {theirs.dtype}"
            agree(f"{model.stem} {port.name}", ours[port.name].astype(float), theirs.astype(float))


def write_fixtures():
    """For tests/unit/onnx_models.cpp."""
    model, x = CHECKOUT / "tests/fixtures/data/onnx_sampler.onnx", torch.randn(3, 2, 5, 4)
    save(Sampler(), x.shape[1:], model, dynamo=False)
    y = onnxruntime.InferenceSession(model).run(None, {"x": np.asarray(x)})[0]
    save_file({"x": x, "y": torch.tensor(y)}, CHECKOUT / "tests/fixtures/data/onnx_sampler.safetensors")
    rounding = """<ir_version: 8, opset_import: ["" : 19]>
        rounding (float[batch, 6] x) => (float[batch, 18] y) <float four = {4}> {
            down = Floor(x)
            up = Ceil(x)
            rest = Mod<fmod = 1>(x, four)
            y = Concat<axis = 1>(down, up, rest)
        }"""
    onnx.save(onnx.parser.parse_model(rounding), model.with_name("onnx_rounding.onnx"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ingrain", type=Path)
    parser.add_argument("models", type=Path, nargs="*", help="by default those in ../shared/models")
    parser.add_argument("--only", choices=["shared", "pytorch", "export"])
    parser.add_argument("--write-fixtures", action="store_true", help="and check nothing")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if arguments.write_fixtures:
        return write_fixtures()

    models = arguments.models or sorted((CHECKOUT.parent / "shared/models").glob("*.onnx"))
    checks = [("shared", model.name, check_file, [model]) for model in models]
    for make, sample in [(Transformer, (6, 5)), (resnet18, (3, 32, 32))]:
        for dynamo in [False, True]:
            checks.append(("pytorch", f"{make.__name__}, dynamo={dynamo}", check_pytorch, [make, sample, dynamo]))
    checks.append(("export", "export", check_export, []))
    return run_checks(arguments.ingrain, [check[1:] for check in checks if arguments.only in {None, check[0]}])


if __name__ == "__main__":
    sys.exit(main())
