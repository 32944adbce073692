"""The program's outputs damage no other file, and a run outlives its surroundings. Usage: outputs_test.py INGRAIN"""

import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from program_test import LABELS, PROGRAM, X, floats, message, npy, onnx_model

TRAIN = "train m.onnx --input x.npy --expected y.npy --learning-rate 0.01 --threads 1"
# It prints more than a pipe of 4 KiB holds, so it cannot end before its reader lets it.
LONG = f"{TRAIN} --epochs 100 --json"
DATA = floats([[1, 0], [0, 1]])


def with_external_data() -> bytes:
    """The usual model, with a tensor in m.onnx.data."""
    entry = message((1, "location"), (2, "m.onnx.data"))
    return onnx_model() + message((7, message((5, message((1, 4), (2, 1), (8, "extra"), (13, entry), (14, 1))))))


class OutputsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        os.umask(0o022)

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        Path("m.onnx").write_bytes(with_external_data())
        Path("m.onnx.data").write_bytes(DATA)
        Path("x.npy").write_bytes(npy(X))
        Path("y.npy").write_bytes(npy([LABELS], (7,)))

    def run_program(self, words: str, status: int = 0, stdout: Any = subprocess.DEVNULL) -> str:
        done = subprocess.run([PROGRAM, *words.split()], stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def start(self, words: str) -> subprocess.Popen[bytes]:
        """Returns after the first epoch."""

        def usual_signals() -> None:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)

        run = subprocess.Popen(
            [PROGRAM, *words.split()],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            pipesize=4096,
            preexec_fn=usual_signals,
        )
        next(line for line in run.stdout if line.startswith(b"{"))
        return run

    def assert_as_unbroken(self, path: str) -> None:
        Path("unbroken").mkdir(exist_ok=True)
        self.run_program(f"{LONG} --export unbroken/t.onnx")
        self.assertEqual(Path(path).read_bytes(), Path("unbroken/t.onnx").read_bytes())

    def test_a_run_goes_on_when_its_reader_goes_away(self) -> None:
        with self.start(f"{LONG} --export t.onnx") as run:
            run.stdout.close()
        self.assertEqual(run.returncode, 0)
        self.assert_as_unbroken("t.onnx")

    def test_a_run_that_cannot_print_exports_and_says_so(self) -> None:
        with Path("/dev/full").open("wb") as full:
            self.assertIn("standard output", self.run_program(f"{TRAIN} --json --export t.onnx", 1, full))
        self.assertTrue(Path("t.onnx").exists())

    def test_a_signal_saves_a_checkpoint_under_a_name_that_is_free(self) -> None:
        Path("t.onnx.checkpoint").write_text("another run's")
        for number, name in (signal.SIGHUP, "t.onnx.2.checkpoint"), (signal.SIGUSR1, "t.onnx.3.checkpoint"):
            with self.start(f"{LONG} --export t.onnx") as run:
                run.send_signal(number)
                self.assertIn(f"--checkpoint {name}".encode(), run.stdout.read())
            self.assertEqual(run.returncode, 128 + number)
        self.assertEqual(Path("t.onnx.checkpoint").read_text(), "another run's")
        self.run_program(f"{LONG} --export t.onnx --checkpoint t.onnx.2.checkpoint")
        self.assert_as_unbroken("t.onnx")

    def test_a_run_whose_export_fails_is_kept(self) -> None:
        Path("gone").mkdir()
        with self.start(f"{LONG} --export gone/t.onnx") as run:
            shutil.rmtree("gone")
            self.assertIn(b"--checkpoint ingrain.checkpoint", run.stdout.read())
        self.assertEqual(run.returncode, 1)
        self.run_program(f"{LONG} --export t.onnx --checkpoint ingrain.checkpoint")
        self.assert_as_unbroken("t.onnx")

    def test_no_output_may_be_another_file_of_the_command(self) -> None:
        Path("link").symlink_to("m.onnx.data")
        before = {each: each.read_bytes() for each in Path().iterdir()}
        for words in [
            f"{TRAIN} --history m.onnx.data",
            f"{TRAIN} --curve link",
            f"{TRAIN} --export_checkpoint ./m.onnx.data",
            f"{TRAIN} --export t.onnx --history t.onnx.data",
            f"{TRAIN} --export t.onnx --checkpoint t.onnx.data",
            f"{TRAIN} --history h --curve ./h",
            f"{TRAIN} --history y.npy",
            "predict m.onnx --input x.npy --output link",
            "import m.onnx -o m.onnx.data",
            "build m.onnx -o m.onnx.data",
            "build m.onnx --input x.npy -o x.npy",
        ]:
            with self.subTest(words):
                self.assertIn("for two purposes", self.run_program(words, 1))
        self.assertIn("holds the weights of m.onnx", self.run_program(f"{TRAIN} --export link", 1))
        self.assertEqual({each: each.read_bytes() for each in Path().iterdir()}, before)

    def test_the_standard_output_is_added_to(self) -> None:
        for words, part in (
            ("import m.onnx -o /dev/stdout", "struct model"),
            (f"{TRAIN} --history /dev/stdout", "epoch,"),
        ):
            Path("log").write_text("earlier\n")
            with Path("log").open("a") as log:
                self.run_program(words, stdout=log)
                self.assertIn("would be lost", self.run_program(words.replace("/dev/stdout", "log"), 1, log))
            self.assertTrue(Path("log").read_text().startswith("earlier\n"))
            self.assertIn(part, Path("log").read_text())

    def test_a_model_on_the_standard_output_is_whole(self) -> None:
        with Path("t.onnx").open("wb") as model:
            self.assertIn("epoch 1/1", self.run_program(f"{TRAIN} --export /dev/stdout", stdout=model))
        self.run_program("inspect t.onnx")
        self.assertIn(DATA, Path("t.onnx").read_bytes())

    def test_what_is_made_of_a_private_model_is_private(self) -> None:
        Path("m.onnx").chmod(0o600)
        self.run_program(f"{TRAIN} --export t.onnx --checkpoint c")
        self.run_program("import m.onnx --embed -o m.hpp")
        for name in "t.onnx", "t.onnx.data", "c", "m.hpp":
            self.assertEqual(Path(name).stat().st_mode & 0o777, 0o600, name)


if __name__ == "__main__":
    unittest.main()
