"""The program takes a model's dynamic dimensions from its data. Usage: dynamic_axes_test.py INGRAIN"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from program_test import LABELS, PROGRAM, WEIGHTS, X, descend, floats, message, npy, scores


def averaging(*extents: int | str) -> bytes:
    """The usual softmax layer, on the mean over the axes of x [batch, *extents, 2] between the first and the last."""

    def port(name: str, *shape: int | str) -> bytes:
        axes = message(*((1, message((1 if isinstance(each, int) else 2, each))) for each in ("n", *shape)))
        return message((1, name), (2, message((1, message((1, 1), (2, axes))))))

    axes = message((1, "axes"), *((8, 1 + at) for at in range(len(extents))), (20, 7))
    drop = message((1, "keepdims"), (3, 0), (20, 2))
    graph = message(
        (1, message((1, "x"), (2, "h"), (4, "ReduceMean"), (5, axes), (5, drop))),
        (1, message((1, "h"), (1, "w"), (2, "logits"), (4, "MatMul"))),
        (1, message((1, "logits"), (2, "y"), (4, "Softmax"))),
        (5, message((1, 2), (1, 3), (2, 1), (8, "w"), (9, floats(zip(*WEIGHTS, strict=True))))),
        (11, port("x", *extents, 2)),
        (12, port("y", 3)),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def spread(steps: int) -> list[list[float]]:
    """Flat samples of this many pairs, whose means are X."""
    return [[value + at - (steps - 1) / 2 for at in range(steps) for value in x] for x in X]


FILES = {
    "line.onnx": averaging("length"),
    "thin.onnx": averaging(1, "length"),
    "plane.onnx": averaging("height", "width"),
    "1.npy": npy(X),
    "3.npy": npy(spread(3), (7, 3, 2)),
    "6.npy": npy(spread(6), (7, 6, 2)),
    "2x3.npy": npy(spread(6), (7, 2, 3, 2)),
    "1x6.npy": npy(spread(6), (7, 1, 6, 2)),
    "flat.csv": "".join(",".join(map(str, row)) + "\n" for row in spread(6)).encode(),
    "6.raw": floats(spread(6)),
    "turned.npy": npy(spread(3), (7, 2, 3)),
    "none.npy": npy([], (7, 0, 2)),
    "y.npy": npy([LABELS], (7,)),
}


class DynamicAxesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        os.chdir(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for name, content in FILES.items():
            Path(name).write_bytes(content)

    def run_program(self, words: str, status: int = 0) -> str:
        done = subprocess.run([PROGRAM, *words.split()], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def assert_predicts(self, words: str, weights: list[list[float]]) -> None:
        self.run_program(f"predict {words} --output p.txt")
        wanted = [each for x in X for each in scores(weights, x)]
        for a, b in zip(Path("p.txt").read_text().split(), wanted, strict=True):
            self.assertAlmostEqual(float(a), b, delta=1e-5)

    def test_any_form_of_data_that_has_one_reading_gives_the_extents(self) -> None:
        for model, inputs in {
            "line.onnx": ["1.npy", "3.npy", "6.npy", "1x6.npy", "flat.csv --header no", "6.raw --shape length=6"],
            "thin.onnx": ["3.npy", "1x6.npy"],
            "plane.onnx": ["1.npy", "2x3.npy", "1x6.npy", "flat.csv --header no --shape height=2"],
        }.items():
            for flags in inputs:
                with self.subTest(f"{model} {flags}"):
                    self.assert_predicts(f"{model} --input {flags}", WEIGHTS)

    def test_a_run_goes_on_at_another_length_and_its_export_takes_any(self) -> None:
        words = "train line.onnx --expected y.npy --optimizer sgd --learning-rate 0.3 --json --checkpoint c"
        lines = self.run_program(f"{words} --input 3.npy --epochs 2")
        lines += self.run_program(f"{words} --input 6.npy --epochs 3 --export tuned.onnx")
        losses, weights = descend([range(7)], 3, 0.3, 0, lambda _: 1 / 7)
        for line, loss in zip(lines.splitlines(), losses, strict=True):
            self.assertAlmostEqual(json.loads(line)["loss"], loss, delta=1e-5)
        self.assert_predicts("tuned.onnx --input 1.npy", weights)

    def test_inspect_names_the_dynamic_axes(self) -> None:
        self.assertIn("[batch, height, width, 2], below as [batch, ", self.run_program("inspect plane.onnx"))

    def test_what_has_no_reading_or_two_is_refused(self) -> None:
        for words, cause in {
            "predict line.onnx --input turned.npy": "it is [7, 2, 3], and input 'x' of the model is [batch, length, 2]",
            "predict line.onnx --input none.npy": "its samples are empty",
            "predict line.onnx --input 3.npy --shape length=6": "of the model is [batch, 6, 2]",
            "predict line.onnx --input 3.npy --input 3.npy": "--input is given 2 times",
            "predict line.onnx --input 6.raw": "give --shape",
            "predict plane.onnx --input flat.csv": "give --shape",
            "predict plane.onnx --input 6.npy": "give --shape",
            "import line.onnx": "fix it with --shape",
            "build line.onnx": "fix it with --shape",
        }.items():
            with self.subTest(words):
                self.assertIn(cause, self.run_program(f"{words} --output no.npy", 1))


if __name__ == "__main__":
    unittest.main()
