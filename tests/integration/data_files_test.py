"""The data files that `ingrain train` and `predict` read and write. Usage: data_files_test.py INGRAIN"""

import gzip
import json
import os
import struct
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path

from program_test import LABELS, PROGRAM, WEIGHTS, X, floats, message, npy, onnx_model, scores

PREDICT = "predict m.onnx --output p.npy"
TRAIN = "train m.onnx --loss cross-entropy --learning-rate 0.1 --epochs 2 --json"
SCORES = [each for x in X for each in scores(WEIGHTS, x)]


def table(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def negation() -> bytes:
    """A model of int64 [1, 2]."""
    kind = message((1, message((1, 7), (2, message((1, message((1, 1))), (1, message((1, 2))))))))
    node = message((1, "x"), (2, "y"), (4, "Neg"))
    graph = message((1, node), (11, message((1, "x"), (2, kind))), (12, message((1, "y"), (2, kind))))
    return message((1, 8), (7, graph), (8, message((2, 13))))


FILES = {
    "negation.onnx": negation(),
    "ids.csv": b"a,b\n16777217,-2147483647\n",
    "wide.csv": b"a,b\n1,4294967297\n",
    "m.onnx": onnx_model(),
    "x.npy": npy(X),
    "y.npy": npy([LABELS], (7,)),
    "all.npy": npy([[*x, label] for x, label in zip(X, LABELS, strict=True)]),
    "swapped.npy": npy([x[::-1] for x in X]),
    "cube.npy": npy(X, (7, 2, 1)),
    "x.npy.gz": gzip.compress(npy(X)),
    "npy.bin": npy(X),
    "x.bin": floats(X),
    "x.f32": floats(X),
    "x.raw.gz": gzip.compress(floats(X)),
    "text.dat": table(X, " "),
    "text.npy": table(X),
    "x.npz": b"PK\3\4" + bytes(40),
    "empty.csv": b"",
    "pandas.csv": table([[0, 1], *X]),
    "gap.csv": table([*X[:2], ["", ""], *X[2:]]),
    "hole.csv": table([*X[:2], ["", ""], *X[3:]]),
    "third.csv": table(zip([2, *LABELS])),
    "y.csv": table(zip(LABELS)),
    "series.csv": table(zip([0, *LABELS])),
}


class DataFilesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        os.chdir(folder.name)
        for name, content in FILES.items():
            Path(name).write_bytes(content)

    def run_program(self, words: str, status: int = 0) -> str:
        done = subprocess.run([PROGRAM, *words.split()], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def assert_scores(self, found: Iterable[float]) -> None:
        for a, b in zip(found, SCORES, strict=True):
            self.assertAlmostEqual(float(a), b, delta=1e-6)

    def test_content_decides_what_is_read(self) -> None:
        for flags in [
            *["x.npy.gz", "npy.bin", "x.bin", "x.raw.gz", "text.dat", "text.npy"],
            "swapped.npy --input-columns 1,0",
            "pandas.csv --header yes",
            "gap.csv --skip-empty-rows",
        ]:
            with self.subTest(flags):
                self.run_program(f"{PREDICT} --input {flags}")
                self.assertIn(b"(7, 3)", Path("p.npy").read_bytes())
                self.assert_scores(struct.unpack("<21f", Path("p.npy").read_bytes()[-84:]))

    def test_the_extension_decides_what_is_written(self) -> None:
        def written(name: str) -> bytes:
            self.run_program(f"predict m.onnx --input x.npy --output {name}")
            return Path(name).read_bytes()

        raw = written("p.bin")
        self.assert_scores(struct.unpack("<21f", raw))
        for name, separator in {"p.csv": b",", "p.TSV": b"\t", "p.txt": b" "}.items():
            rows = [[float(cell) for cell in line.split(separator)] for line in written(name).splitlines()]
            self.assertEqual((len(rows), floats(rows)), (7, raw))
        for name in ["p.npy", "p.csv", "p.raw"]:
            self.assertEqual(gzip.decompress(written(name + ".gz")), written(name))

    def test_integers_stay_exact(self) -> None:
        self.run_program("predict negation.onnx --input ids.csv --output negated.npy")
        self.assertEqual(struct.unpack("<2q", Path("negated.npy").read_bytes()[-16:]), (-16777217, 2147483647))
        self.run_program("predict negation.onnx --input negated.npy --output p.csv")
        self.assertEqual(Path("p.csv").read_text(), "16777217,-2147483647\n")
        self.assertIn(
            "float32 cannot hold", self.run_program("predict negation.onnx --input ids.csv --output p.raw", 1)
        )
        self.assertIn("of 32 bits", self.run_program("predict negation.onnx --input wide.csv --output p.csv", 1))

    def test_files_that_go_together_settle_which_rows_are_samples(self) -> None:
        def losses(flags: str) -> list[float]:
            return [json.loads(line)["loss"] for line in self.run_program(f"{TRAIN} {flags}").splitlines()]

        clean = losses("--input x.npy --expected y.npy")
        self.assertEqual(len(clean), 2)
        for flags in [
            "--input x.bin --expected y.csv",
            "--input x.npy --expected series.csv",
            "--input pandas.csv --expected y.csv",
            "--input pandas.csv --expected series.csv --header yes",
            "--input gap.csv --expected y.csv",
            "--input all.npy --expected all.npy --expected-columns -1",
        ]:
            with self.subTest(flags):
                self.assertEqual(losses(flags), clean)

    def test_what_has_two_readings_or_would_do_nothing_is_refused(self) -> None:
        for words, cause in {
            f"{PREDICT} --input pandas.csv": "line 1 may be a header or a sample; give --header yes or --header no",
            f"{PREDICT} --input gap.csv": "line 3 is an empty row or a sample whose values are missing",
            f"{PREDICT} --input x.npz": "zip archive",
            f"{PREDICT} --input empty.csv": "empty.csv: it",
            f"{PREDICT} --input x.f32": "end its name in .raw",
            f"{PREDICT} --input x.npy --input-columns a,b": "no names",
            f"{PREDICT} --input cube.npy --input-columns 1,0": "[samples, columns]",
            f"{PREDICT} --input x.bin --input-columns 1,0": "--input-columns chooses from",
            f"{PREDICT} --input x.npy --skip-lines 1": "--skip-lines is for CSV files",
            "predict m.onnx --input x.npy --output p.json": "--output writes .npy",
            f"{TRAIN} --input pandas.csv --expected series.csv": "line 1 may be a header",
            f"{TRAIN} --input pandas.csv --expected third.csv": "line 1 may be a header",
            f"{TRAIN} --input hole.csv --expected y.csv": "or give --skip-empty-rows",
            f"{TRAIN} --input x.npy --expected y.npy --header no": "--header is for CSV files",
            f"{TRAIN} --input x.npy --expected y.npy --curve c.png": "--curve writes .svg files, not .png",
            f"{TRAIN} --input x.npy --expected y.npy --history h.json": "--history writes .csv files",
            f"{TRAIN} --load_input:raw x.npy --expected y.npy": "it is a .npy file, not float32",
        }.items():
            with self.subTest(words):
                self.assertIn(cause, self.run_program(words, status=1))


if __name__ == "__main__":
    unittest.main()
