"""benchmarks/compare, with stand-ins of known speed for ingrain and the peers. Usage: compare_test.py COMPARE"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMPARE = sys.argv.pop(1)

# It plays `step`, `ceiling` and the peers' interpreter. Two threads halve every time and double the ceiling.
STAND_IN = """#!{python}
import json, os, sys
flags = dict(word[2:].partition("=")[::2] for word in sys.argv if word.startswith("--"))
if "list" in flags:
    sys.exit(print("cnn\\nmlp-tiny"))
threads = int(flags["threads"])
assert len(os.sched_getaffinity(0)) <= threads
if sys.argv[0].endswith("ceiling"):
    sys.exit(print(json.dumps(dict(gflops=200 * threads))))
name, variant = flags["workload"], flags.get("variant")
ms = {{None: 16, "eager": 64, "eager+channels_last": 32, "jit": 128}}[variant] * (2 if variant and name != "cnn" else 1)
line = dict(workload=name, ms=ms / threads, params=421642 if name == "cnn" else 5508, first_loss=2, last_loss=1)
print(json.dumps(line | dict(version="1.0") | ({faults} if variant == "jit" else {{}})))
"""


class Compare(unittest.TestCase):
    def compare(self, *arguments, **faults):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "benchmarks").mkdir()
            (folder / "build.ninja").write_text("build benchmarks/step benchmarks/ceiling: phony\n")
            for program in ("benchmarks/step", "benchmarks/ceiling", "python"):
                (folder / program).write_text(STAND_IN.format(python=sys.executable, faults=faults))
                (folder / program).chmod(0o755)
            log = folder / "log.json"
            places = ["--build", folder, "--python", folder / "python", "--json", log]
            run = subprocess.run([sys.executable, COMPARE, *places, *arguments], capture_output=True, text=True)
            self.measurements = json.loads(log.read_text())["measurements"] if log.exists() else None
            return run

    def assert_refused(self, run, message):
        self.assertEqual((run.returncode, run.stdout), (1, ""))
        self.assertIn(message, run.stderr)

    def test_the_fastest_variant_of_the_fastest_peer_counts(self):
        run = self.compare("--rounds", "1")
        self.assertEqual(run.returncode, 0, run.stderr)
        lines = [" ".join(line.split()) for line in run.stdout.splitlines()]
        self.assertIn("| cnn | 16 | 32 (eager+channels_last) | 128 (jit) | 2.00x | 50% |", lines)
        self.assertIn("| cnn | 8 | 16 (eager+channels_last) | 64 (jit) | 2.00x | 50% |", lines)
        self.assertIn("| mlp-tiny | 16 | 128 (eager) | 256 (jit) | 8.00x | 0% |", lines)
        self.assertIn("Geometric mean of the speed-ups over the fastest peer: 4.00x", lines)
        self.assertIn("Without mlp-tiny: 2.00x", lines)

    def test_frameworks_take_turns(self):
        self.compare("--rounds", "2", "--threads", "1", "--workloads", "mlp-tiny")
        order = [measurement["framework"] for measurement in self.measurements]
        self.assertEqual(order, ["ingrain", "pytorch", "jax", "pytorch", "jax", "ingrain"])

    def test_another_model_is_refused(self):
        self.assert_refused(self.compare(params=7), "cnn has 7 parameters in jax; it should have 421642")

    def test_a_model_that_does_not_learn_is_refused(self):
        self.assert_refused(self.compare(last_loss=2), "cnn does not learn in jax")

    def test_a_workload_that_is_not_built_is_refused(self):
        self.assert_refused(self.compare("--workloads", "resnet18"), "resnet18; `step` has cnn, mlp-tiny")


if __name__ == "__main__":
    unittest.main()
