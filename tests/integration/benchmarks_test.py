"""The benchmark programs print what benchmarks/compare reads. Usage: benchmarks_test.py FOLDER_OF_THE_PROGRAMS

They take minutes to compile, so .ci/run runs this and tests/run does not.
"""

import json
import subprocess
import sys
import unittest
from pathlib import Path

PROGRAMS = Path(sys.argv.pop(1))
sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from comparison.results import check  # noqa: E402


def output_of(program, *arguments):
    return subprocess.run([PROGRAMS / program, *arguments], capture_output=True, text=True, check=True).stdout


def step(name, threads):
    (line,) = output_of("step", "--workload", name, "--threads", str(threads), "--seconds", "0", "--json").splitlines()
    return json.loads(line)


class Benchmarks(unittest.TestCase):
    def test_every_workload_learns_the_same_on_any_thread_count(self):
        names = output_of("step", "--list").split()
        self.assertLessEqual({"cnn", "mlp", "mlp-tiny"}, set(names))
        for name in names:
            with self.subTest(name):
                one, two = step(name, 1), step(name, 2)
                check("ingrain", one)
                self.assertEqual((two["workload"], two["threads"]), (name, 2))
                self.assertEqual(one["last_loss"], two["last_loss"])
                self.assertGreater(one["ms"], 0)
                self.assertGreater(one["memory_bytes"], 3 * 4 * one["params"], "weights and Adam's two moments")

    def test_an_unknown_workload_is_refused_with_the_known_ones(self):
        with self.assertRaises(subprocess.CalledProcessError) as refusal:
            step("vgg", 1)
        self.assertIn("mlp-tiny", refusal.exception.stderr)

    def test_the_ceiling_is_one_that_a_core_can_have(self):
        """Had the compiler dropped the chains, it would be far beyond four FMA units at 7 GHz."""
        line = json.loads(output_of("ceiling", "--seconds", "0.1", "--json"))
        self.assertTrue(0 < line["gflops"] < 4 * 7 * 2 * line["lanes"], line)


if __name__ == "__main__":
    unittest.main()
