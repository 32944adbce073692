"""benchmarks/compare, with stand-ins of known speed for ingrain and the peers. Usage: compare_test.py COMPARE"""

import json
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

COMPARE = sys.argv.pop(1)

# It plays `step`, `ceiling`, and the peers' interpreters and pip. Two threads halve every time, and give the ceiling
# 2.5 times as much. Each call is a line of the file `calls`.
STAND_IN = """#!{python}
import json, os, sys
folder = {folder!r}
with open(folder + "/calls", "a") as calls:
    print(json.dumps(dict(argv=sys.argv, cache=os.environ.get("JAX_COMPILATION_CACHE_DIR"))), file=calls)
flags = dict(word[2:].partition("=")[::2] for word in sys.argv if word.startswith("--"))
if "list" in flags:
    sys.exit(print("cnn\\nmlp-tiny\\nresnet8"))
if "threads" not in flags:
    sys.exit(print(os.path.dirname(sys.argv[0])))
threads = int(flags["threads"])
assert len(os.sched_getaffinity(0)) <= threads
if sys.argv[0].endswith("ceiling"):
    sys.exit(print(json.dumps(dict(gflops={{1: 200, 2: 500}}[threads]))))
name, variant = flags["workload"], flags.get("variant")
ms = {{None: 16, "eager": 64, "eager+channels_last": 32, "jit": 128, "training": 96, "train": 97}}[variant]
ms *= 2 if variant and name != "cnn" else 1
params = {{"cnn": 421642, "mlp-tiny": 5508, "resnet8": 77946}}[name]
line = dict(workload=name, ms=ms / threads, params=params, first_loss=2, last_loss=1, version="1.0")
if not variant:
    line |= dict(ms_99_9=20 / threads, ms_worst=30 / threads)
    line |= dict(peak_rss_bytes=3 << 20) if name == "cnn" else {{}}
print(json.dumps(line | ({faults} if variant == "jit" else {{}})))
"""
ALL_PEERS = ["--peers", "pytorch", "jax", "onnxruntime", "onert"]


def run_compare(*arguments):
    return subprocess.run([sys.executable, COMPARE, *arguments], capture_output=True, text=True)


class Compare(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.log = self.folder / "log.json"

    def compare(self, *arguments, **faults):
        folder = self.folder
        (folder / "build.ninja").write_text("build benchmarks/step benchmarks/ceiling: phony\n")
        environments = [f"{peer}/bin/{name}" for peer in ("onnxruntime", "onert") for name in ("python", "pip")]
        for name in ("benchmarks/step", "benchmarks/ceiling", "python", *environments):
            program = folder / name
            program.parent.mkdir(parents=True, exist_ok=True)
            program.write_text(STAND_IN.format(python=sys.executable, folder=str(folder), faults=faults))
            program.chmod(0o755)
        places = ["--build", folder, "--python", folder / "python", "--environments", folder, "--json", self.log]
        return run_compare(*places, "--peers", "pytorch", "jax", "--workloads", "cnn", "mlp-tiny", *arguments)

    def measured(self, key):
        return [measurement[key] for measurement in json.loads(self.log.read_text())["measurements"]]

    def calls_with(self, word):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call for call in calls if word in call["argv"]]

    def assert_refused(self, run, message):
        self.assertEqual((run.returncode, run.stdout), (1, ""))
        self.assertIn(message, run.stderr)

    def test_the_tables_and_their_saved_form(self):
        run = self.compare("--rounds", "1")
        self.assertEqual(run.returncode, 0, run.stderr)
        lines = [" ".join(line.split()) for line in run.stdout.splitlines()]
        self.assertIn("| cnn | 16 | 32 (eager+channels_last) | 128 (jit) | 2.00x | 50% |", lines)
        self.assertIn("| cnn | 8 | 16 (eager+channels_last) | 64 (jit) | 2.00x | 40% |", lines)
        self.assertIn("| mlp-tiny | 16 | 128 (eager) | 256 (jit) | 8.00x | 0% |", lines)
        self.assertIn("Geometric mean of the speed-ups over the fastest peer: 4.00x", lines)
        self.assertIn("Without mlp-tiny: 2.00x", lines)
        self.assertIn("| cnn | 2.00x | 2.50x | 80% |", lines)
        self.assertIn("| 1 | 16 | 20 | 30 |", lines)
        self.assertIn("| 2 | 8 | 10 | 15 |", lines)
        self.assertEqual(lines[-3:], ["| Workload | Threads: 1 | Threads: 2 |", lines[-2], "| cnn | 3.0 | 3.0 |"])
        self.assertEqual(run_compare("--from", self.log).stdout, run.stdout)

    def test_frameworks_take_turns(self):
        self.compare("--rounds", "2", "--threads", "1", "--workloads", "mlp-tiny")
        self.assertEqual(self.measured("framework"), ["ingrain", "pytorch", "jax", "pytorch", "jax", "ingrain"])

    def test_a_variant_over_three_times_slower_than_the_best_peer_gets_one_round(self):
        self.compare("--rounds", "2", "--threads", "1", "--workloads", "cnn", *ALL_PEERS)
        expected = {"cpu": 2, "eager": 2, "eager+channels_last": 2, "training": 2, "train": 1, "jit": 1}
        self.assertEqual(Counter(self.measured("variant")), expected)

    def test_rounds_share_a_cache_and_thread_counts_do_not(self):
        self.compare("--rounds", "2", "--workloads", "mlp-tiny", "--peers", "jax")
        caches = [call["cache"] for call in self.calls_with("--variant=jit")]
        self.assertEqual(caches, [str(self.folder / f"caches/jax-{threads}") for threads in (1, 2, 1, 2)])

    def test_a_peer_runs_what_it_can_train_in_its_own_environment(self):
        self.compare("--rounds", "1", "--threads", "1", "--workloads", "cnn", "resnet8", "--peers", "onert")
        [call] = self.calls_with("--variant=train")
        self.assertEqual(call["argv"][0], str(self.folder / "onert/bin/python"))
        self.assertIn("--workload=cnn", call["argv"])
        self.assertEqual((self.folder / "onert/bin/shared.pth").read_text(), f"{self.folder}\n")

    def test_a_run_that_fails_keeps_its_measurements(self):
        self.compare(params=7)
        self.assertEqual(self.measured("framework"), ["ingrain", "pytorch", "pytorch"])
        self.assertIn("2.00x", run_compare("--from", self.log).stdout)

    def test_other_files_are_refused(self):
        for text in ("", "[]", '{"ceilings": 1}', '{"ceilings": {}, "measurements": [{}]}'):
            self.log.write_text(text)
            self.assert_refused(run_compare("--from", self.log), "log.json is not a file that --json wrote")

    def test_another_model_is_refused(self):
        self.assert_refused(self.compare(params=7), "cnn has 7 parameters in jax; it should have 421642")

    def test_a_model_that_does_not_learn_is_refused(self):
        self.assert_refused(self.compare(last_loss=2), "cnn does not learn in jax")

    def test_a_workload_that_is_not_built_is_refused(self):
        self.assert_refused(self.compare("--workloads", "resnet18"), "resnet18; `step` has cnn, mlp-tiny")


# It plays `shapes` and PyTorch's interpreter.
SWEEP_STAND_IN = """#!{python}
import json, sys
flags = dict(word[2:].partition("=")[::2] for word in sys.argv if word.startswith("--"))
if flags.get("file", "").endswith("broken.onnx"):
    sys.exit("it has two inputs")
ms = {{None: 2, "eager": 8, "eager+channels_last": 6}}[flags.get("variant")]
print(json.dumps(dict(ms=ms, mflop=10 * int(flags.get("batch", 0)), params={params} if "variant" in flags else 5)))
"""


class Sweep(unittest.TestCase):
    def sweep(self, *files, params=5):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "build.ninja").write_text("build benchmarks/shapes: phony\n")
            (folder / "benchmarks").mkdir()
            program = folder / "benchmarks/shapes"
            program.write_text(SWEEP_STAND_IN.format(python=sys.executable, params=params))
            program.chmod(0o755)
            for name in files:
                (folder / name).touch()
            command = [sys.executable, Path(COMPARE).with_name("sweep"), *(folder / name for name in files)]
            command += ["--build", folder, "--python", program, "--threads", "1", "--rounds", "1"]
            run = subprocess.run([*command, "--models", "odd-dscnn"], capture_output=True, text=True)
        return run, [" ".join(line.split()) for line in run.stdout.splitlines()]

    def test_models_meet_the_faster_memory_format_and_files_have_no_peer(self):
        run, lines = self.sweep("mine.onnx")
        self.assertEqual(run.returncode, 0, run.stderr)
        expected = ["| odd-dscnn | 7 | 2 | 35.0 | 6 | 3.00x |", "| mine.onnx | 1 | 2 | 5.0 | | |"]
        self.assertEqual(lines[-3:-1], expected)

    def test_a_file_that_does_not_train_fails_the_sweep_after_the_others(self):
        run, lines = self.sweep("broken.onnx", "mine.onnx")
        self.assertEqual((run.returncode, lines[-1]), (1, "| mine.onnx | 7 | 2 | 35.0 | | |"))
        self.assertIn("it has two inputs", run.stderr)

    def test_another_model_is_refused(self):
        run, _ = self.sweep(params=6)
        self.assertEqual(run.returncode, 1)
        self.assertIn("odd-dscnn has 5 parameters, but 6 in PyTorch", run.stderr)


if __name__ == "__main__":
    unittest.main()
