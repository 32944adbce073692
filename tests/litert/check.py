"""Holds the ingrain program to LiteRT: each model must predict as LiteRT does, train, and export a file that LiteRT
loads and that predicts as ingrain does. Needs ai-edge-litert, and compiles a trainer for each model.

Usage: check.py INGRAIN MODEL...    keras_models.py makes models, MobileNetV2 among them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from runtime import Runtime

TOLERANCE = 1e-4
SAMPLES, BATCH = 12, 4


class Trial:
    def __init__(self, program: Path, flags: str, model: Path, folder: Path):
        self.program, self.model, self.folder = program, model, folder
        self.inputs = Runtime(model).random_inputs(SAMPLES)
        self.flags = [f"--cxxflags={flags}", "--batch-size", str(BATCH)]
        for index, values in enumerate(self.inputs):
            np.save(folder / f"x{index}.npy", values)
            self.flags += ["--input", folder / f"x{index}.npy"]

    def run(self, *arguments) -> str:
        return subprocess.run(
            [self.program, *arguments, *self.flags], check=True, capture_output=True, text=True
        ).stdout

    def predict(self, model: Path) -> tuple[np.ndarray, float]:
        """LiteRT's output, and how far ingrain's is from it. Outputs below 1 are held to their own scale."""
        self.run("predict", model, "--output", self.folder / "y.npy")
        ours, theirs = np.load(self.folder / "y.npy"), Runtime(model).predict(self.inputs, BATCH)
        if ours.shape != theirs.shape:
            raise ValueError(f"the output is {ours.shape}; LiteRT's is {theirs.shape}")
        return theirs, float(np.abs(ours - theirs).max() / min(np.abs(theirs).max(), 1))

    def train(self, before: np.ndarray, exported: Path) -> list[float]:
        """Towards another class if the output is probabilities, and otherwise towards half the output."""
        classifies = before.min() >= 0 and before.shape[-1] > 1 and np.allclose(before.sum(-1), 1)
        target = np.eye(before.shape[-1])[before.argmin(-1)] if classifies else before / 2
        np.save(self.folder / "expected.npy", target.astype(np.float32))
        settings = f"--loss {'cross-entropy' if classifies else 'mse'} --optimizer adam --learning-rate 1e-5 --epochs 3"
        files = "--expected", self.folder / "expected.npy", "--export", exported
        lines = self.run("train", self.model, *files, *settings.split(), "--no-shuffle", "--json").splitlines()
        return [json.loads(line)["loss"] for line in lines]

    def verdict(self) -> tuple[bool, str]:
        exported = self.folder / f"tuned{self.model.suffix}"
        before, first = self.predict(self.model)
        losses = self.train(before, exported)
        after, second = self.predict(exported)
        learnt = losses[-1] < losses[0] and not np.array_equal(before, after)
        report = f"off by {first:.1e}, loss {losses[0]:.5g} to {losses[-1]:.5g}, exported off by {second:.1e}"
        return learnt and first <= TOLERANCE and second <= TOLERANCE, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--cxxflags", default="-O1")
    given = parser.parse_args()
    failures = 0
    for model in given.models:
        with tempfile.TemporaryDirectory() as folder:
            try:
                passed, report = Trial(given.program, given.cxxflags, model, Path(folder)).verdict()
            except subprocess.CalledProcessError as problem:
                passed, report = False, problem.stderr.strip()[-2000:]
            except (RuntimeError, ValueError) as problem:
                passed, report = False, str(problem)
        print(f"{'ok' if passed else 'FAILED':6} {model.name}: {report}", flush=True)
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
