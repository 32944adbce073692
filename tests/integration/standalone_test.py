"""A trainer from `ingrain build` and `ingrain train` take over each other's runs. Usage: standalone_test.py INGRAIN"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from program_test import CLASSIFY, DATA, LABELS, PROGRAM, X, descend, npy, onnx_model


class StandaloneTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="ingrain $(x) '"))
        os.chdir(folder)
        os.environ["INGRAIN_CACHE"] = folder + "/cache"
        Path("m.onnx").write_bytes(onnx_model())
        Path("x.npy").write_bytes(npy(X))
        Path("y.npy").write_bytes(npy([LABELS], (7,)))
        subprocess.run([PROGRAM, *f"build m.onnx {CLASSIFY} --cxxflags=-O0 -o trainer".split()], check=True)

    def assert_losses(self, commands: list[list[str | Path]], wanted: list[float]) -> None:
        lines = [line for each in commands for line in subprocess.check_output(each, env={}).splitlines()]
        for line, loss in zip(lines, wanted, strict=True):
            self.assertAlmostEqual(json.loads(line)["loss"], loss, delta=1e-5)

    def test_the_executors_take_turns_on_one_checkpoint(self) -> None:
        flags = f"{DATA} {CLASSIFY} --learning-rate 0.3 --no-shuffle --json --checkpoint c --epochs".split()
        losses, _ = descend([[0, 1], [2, 3], [4]], 3, 0.3, 0.5, lambda batch: 1 / len(batch))
        self.assert_losses(
            [["./trainer", *flags, "1"], [PROGRAM, "train", "m.onnx", *flags, "2"], ["./trainer", *flags, "3"]], losses
        )

    def test_a_second_build_compiles_nothing(self) -> None:
        again = [PROGRAM, *f"build m.onnx {CLASSIFY} --cxxflags=-O0 -o again".split()]
        self.assertNotIn("compiling", subprocess.run(again, capture_output=True, text=True, check=True).stderr)
        self.assertEqual(Path("again").read_bytes(), Path("trainer").read_bytes())

    def test_a_compiler_that_fails_leaves_no_trainer(self) -> None:
        command = [PROGRAM, "build", "m.onnx", "--cxx", "false", "-o", "no"]
        done = subprocess.run(command, capture_output=True, check=False)
        self.assertIn(b"could not compile the model", done.stderr)
        self.assertEqual((done.returncode, Path("no").exists()), (1, False))


if __name__ == "__main__":
    unittest.main()
