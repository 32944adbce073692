"""A trainer that `ingrain build` makes for AArch64 takes the right steps there. Usage: check_trainer.py INGRAIN"""

import json
import os
import runpy
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

# It takes the program's path from the arguments.
known = SimpleNamespace(**runpy.run_path(str(Path(__file__).resolve().parents[1] / "integration/program_test.py")))


class StandaloneTrainer(unittest.TestCase):
    def test_losses_on_aarch64(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.environ["INGRAIN_CACHE"] = str(folder / "cache")
        (folder / "m.onnx").write_bytes(known.onnx_model())
        (folder / "x.npy").write_bytes(known.npy(known.X))
        (folder / "y.npy").write_bytes(known.npy([known.LABELS], (7,)))

        build = f"build m.onnx {known.CLASSIFY} --cxx aarch64-linux-gnu-g++ -o trainer"
        subprocess.run([known.PROGRAM, *build.split()], cwd=folder, check=True)
        train = f"qemu-aarch64 trainer {known.DATA} --learning-rate 0.3 --epochs 3 --no-shuffle --json"
        epochs = subprocess.check_output(train.split(), cwd=folder, text=True).splitlines()

        losses, _ = known.descend([[0, 1], [2, 3], [4]], 3, 0.3, 0.5, lambda batch: 1 / len(batch))
        for epoch, loss in zip(epochs, losses, strict=True):
            self.assertAlmostEqual(json.loads(epoch)["loss"], loss, delta=1e-5)


if __name__ == "__main__":
    unittest.main()
