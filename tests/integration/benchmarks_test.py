"""The benchmark programs print what benchmarks/compare reads. Usage: benchmarks_test.py FOLDER_OF_THE_PROGRAMS

They take minutes to compile, so only `.ci/run benchmarks` runs this.
"""

import functools
import json
import math
import resource
import subprocess
import sys
import unittest
from pathlib import Path

PROGRAMS = Path(sys.argv.pop(1))
sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from comparison.results import check  # noqa: E402
from comparison.workloads import SHAPES, WORKLOADS  # noqa: E402

BALLAST = b"x" * (64 << 20)  # A program that counted its parent's memory as its own would show this.


def limit_stack():
    """The main thread's, and the default of the threads that it starts."""
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))


def output_of(program, *arguments):
    command = [PROGRAMS / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, preexec_fn=limit_stack).stdout


@functools.cache
def step(name, threads, *more):
    arguments = "--workload", name, "--threads", str(threads), "--seconds", "0", "--json", *more
    (line,) = output_of("step", *arguments).splitlines()
    return json.loads(line)


class Benchmarks(unittest.TestCase):
    def test_every_workload_learns_the_same_on_any_thread_count_with_stacks_of_256_kib(self):
        names = output_of("step", "--list").split()
        self.assertEqual(set(names), set(WORKLOADS))
        for name in names:
            with self.subTest(name):
                one, two = step(name, 1), step(name, 2)
                check("ingrain", one)
                self.assertEqual((two["workload"], two["threads"]), (name, 2))
                self.assertEqual(one["last_loss"], two["last_loss"])
                self.assertTrue(0 < one["ms"] <= one["ms_99_9"] <= one["ms_worst"], one)
                # A frozen weight is bfloat16, and one that trains is float32 with Adam's two moments.
                self.assertGreater(one["memory_bytes"], (2 if WORKLOADS[name].lora else 3 * 4) * one["params"])

    def test_the_peak_is_the_plan_and_little_more_whatever_the_parent_holds(self):
        for name, workload in WORKLOADS.items():
            if workload.pretrained:
                continue
            with self.subTest(name):
                line, data = step(name, 1), 4 * (math.prod(workload.input_shape) + math.prod(workload.target_shape))
                self.assertTrue(0 < line["peak_rss_bytes"] <= line["memory_bytes"] + data + (8 << 20), line)

    def test_minilm_trains_in_600_mib(self):
        self.assertLessEqual(step("minilm", 2)["peak_rss_bytes"], 600 << 20)

    def test_every_swept_shape_and_a_model_file_train(self):
        sources = {("--model", shape.model) for shape in SHAPES.values()}
        for source in [*sources, ("--file", Path(__file__).parents[1] / "fuzz/seeds/lite/sampler_float16.tflite")]:
            with self.subTest(source):
                one, seven = (json.loads(output_of("shapes", *source, "--batch", n, "--seconds", "0")) for n in "17")
                self.assertEqual(one["params"], seven["params"])
                self.assertAlmostEqual(seven["mflop"] / one["mflop"], 7)

    def test_a_language_model_trains_in_500_mib_or_360_under_a_budget_with_the_same_loss(self):
        free, bound = step("smollm2", 2), step("smollm2", 2, "--memory-budget-mib", "330")
        self.assertLessEqual(free["peak_rss_bytes"], 500 << 20)
        self.assertLessEqual(bound["peak_rss_bytes"], 360 << 20)
        self.assertEqual(bound["last_loss"], free["last_loss"])

    def test_a_memory_budget_lowers_the_peak_and_changes_no_loss(self):
        free, bound = step("mobilenetv2", 2), step("mobilenetv2", 2, "--memory-budget-mib", "100")
        self.assertLessEqual(bound["memory_bytes"], 100 << 20)
        self.assertLess(bound["peak_rss_bytes"], free["peak_rss_bytes"])
        self.assertEqual(bound["last_loss"], free["last_loss"])

    def test_a_budget_that_was_not_built_runs_at_run_time_or_is_refused_with_those_that_were(self):
        line = step("dscnn", 1, "--memory-budget-mib", "8")
        self.assertEqual(line["executor"], "runtime")
        self.assertLessEqual(line["memory_bytes"], 8 << 20)
        with self.assertRaises(subprocess.CalledProcessError) as refusal:
            step("mobilenetv2", 1, "--memory-budget-mib", "150", "--executor", "compiled")
        self.assertIn("0 (none), 100", refusal.exception.stderr)

    def test_an_unknown_workload_is_refused_with_the_known_ones(self):
        with self.assertRaises(subprocess.CalledProcessError) as refusal:
            step("vgg", 1)
        self.assertIn("mlp-tiny", refusal.exception.stderr)

    def test_permutes_move_memory_at_a_speed_that_it_can_have(self):
        """Had the compiler dropped one, it would be far beyond a terabyte a second."""
        lines = [json.loads(line) for line in output_of("permute", "--rounds", "2", "--json").splitlines()]
        self.assertTrue(any(line["shape"].endswith(", 3]") for line in lines), lines)
        for line in lines:
            self.assertTrue(all(0 < line[kind] < 1000 for kind in ("memcpy", "to_nchw", "to_nhwc")), line)

    def test_the_ceiling_is_one_that_a_core_can_have(self):
        """Had the compiler dropped the chains, it would be far beyond four FMA units at 7 GHz."""
        line = json.loads(output_of("ceiling", "--seconds", "0.1", "--json"))
        self.assertTrue(0 < line["gflops"] < 4 * 7 * 2 * line["lanes"], line)


if __name__ == "__main__":
    unittest.main()
