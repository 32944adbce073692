"""A step is straight-line code. Usage: call_graph_test.py OBJECT_OF_MIXED_LAYOUT_CPP"""

import re
import sys
import unittest

from call_graph import CallGraph, without_arguments

GRAPH = CallGraph(sys.argv.pop(1))
ALLOCATOR = re.compile(r"_Zn[wa]|(m|c|re|aligned_)alloc$|posix_memalign$")


def stages(entry):
    return [f for f in GRAPH.reached_from(entry) if without_arguments(f.name).endswith("ingrain::executor::run")]


def out_of_line(entry):
    """Whatever the stages call within the object, kernel or not, but for the barrier that one thread skips."""
    return [
        (callee.name, count)
        for stage in stages(entry)
        for callee, count in GRAPH.callees(stage)
        if without_arguments(callee.name) != "ingrain::detail::barrier::wait"
    ]


def vtables(entry):
    return [symbol for f in GRAPH.reached_from(entry) for symbol in f.references if "_ZTV" in symbol]


def allocators(entry):
    return [symbol for f in GRAPH.reached_from(entry) for symbol in f.references if ALLOCATOR.match(symbol)]


def indirect_callers(entry):
    return [f.name for f in GRAPH.reached_from(entry) if f.indirect_calls]


class Step(unittest.TestCase):
    def test_both_stages_are_reached(self):
        self.assertEqual(len(stages("default_step")), 2)
        self.assertEqual(len(stages("sharing_step")), 2)

    def test_kernels_and_permutes_are_inlined_by_default(self):
        self.assertEqual(out_of_line("default_step"), [])

    def test_every_call_is_direct(self):
        for entry in ("default_step", "sharing_step"):
            self.assertEqual(vtables(entry), [])
            self.assertEqual(indirect_callers(entry), [])

    def test_nothing_is_allocated(self):
        self.assertEqual(allocators("default_step") + allocators("sharing_step"), [])

    def test_shared_kernels_and_permutes_are_out_of_line(self):
        names = [name for name, _ in out_of_line("sharing_step")]
        self.assertTrue(any("ops::conv2d" in name for name in names), names)
        self.assertGreaterEqual(sum("ops::permute" in name for name in names), 3, names)

    def test_equal_layers_share_one_kernel(self):
        calls = [count for name, count in out_of_line("sharing_step") if "ops::conv2d" in name]
        self.assertIn(2, calls)

    def test_dynamic_dispatch_and_allocation_would_be_seen(self):
        self.assertNotEqual(allocators("dynamic_step"), [])
        self.assertNotEqual(vtables("dynamic_step"), [])
        self.assertNotEqual(indirect_callers("dynamic_step"), [])


if __name__ == "__main__":
    unittest.main()
