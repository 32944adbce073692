"""Writes doctest cases from onert's published ones, in $INGRAIN_SHARED/onert_cases.json, or a skipped case without it.

A model is fixed at compile time, so the file cannot be read when the tests run.
Usage: onert_cases.py OUTPUT.cpp
"""

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

Record = dict[str, Any]

SKIPPED = """#include <doctest/doctest.h>

TEST_CASE("onert's published cases, which need INGRAIN_SHARED" * doctest::skip()) { FAIL("built without the cases"); }
"""
REDUCTIONS = {"sum_over_batch_size": "ig::reduction::mean", "sum": "ig::reduction::sum_of_sample_means"}
LOSSES = {"mse": "ig::mse", "cce_logits": "ig::soft_cross_entropy", "cce_probabilities": "ig::soft_cross_entropy"}


def braces(value: Any) -> str:
    """Nested lists as C++ initialisers. Strings are taken as code."""
    return "{" + ", ".join(map(braces, value)) + "}" if isinstance(value, list) else str(value)


def batched(shape: list[int]) -> str:
    return braces(["ig::batch", *shape[1:]])


def pytorch_order(parameter: Record, depthwise: bool) -> tuple[list[int], list[float]]:
    """The shape and values of a parameter. Convolutions' are OHWI, and depthwise ones' 1HWO."""
    shape = parameter["shape"]
    values = parameter["data"] if "data" in parameter else [parameter["fill"]] * math.prod(shape)
    if len(shape) != 4:
        return shape, values
    outer, height, width, inner = shape
    taps = height * width
    moved = [values[(o * taps + tap) * inner + i] for o in range(outer) for i in range(inner) for tap in range(taps)]
    return ([inner, 1] if depthwise else [outer, inner]) + [height, width], moved


def expression(op: Record) -> str:
    inputs = ", ".join(f"t_{name}" for name in op["inputs"])
    window = f".stride = {braces(op.get('stride'))}, .padding = ig::{op.get('padding')}"
    match op["op"]:
        case "fully_connected":
            call = f"ig::dense({inputs})"
        case "conv2d":
            call = f"ig::conv2d({inputs}, {{{window}}})"
        case "depthwise_conv2d":
            call = f"ig::conv2d({inputs}, {{{window}, .groups = t_{op['inputs'][0]}.extent(-1)}})"
        case "max_pool2d":
            call = f"ig::max_pool2d({inputs}, {{.size = {braces(op['filter'])}, {window}}})"
        case "reshape":
            call = f"ig::reshape({inputs}, {batched(op['shape'])})"
        case "mean":
            call = f"ig::mean({inputs}, {{.axes = {braces(op['axes'])}, .keep_dims = {json.dumps(op['keep_dims'])}}})"
        case "softmax":
            call = f"ig::softmax({inputs} * {op['beta']})"
        case other:
            call = f"ig::{other}({inputs})"
    activation = op.get("activation", "none")
    return call if activation == "none" else f"ig::{activation}({call})"


def training_case(case: Record, tolerance: float) -> str:
    train = case["train"]
    if train["optimizer"] != "sgd" or train["epochs"] != len(case["expected_losses"]):
        raise ValueError(f"{case['name']}: only SGD, with a loss for each epoch, can be replayed")
    depthwise = {op["inputs"][1] for op in case["ops"] if op["op"] == "depthwise_conv2d"}
    parameters = {name: pytorch_order(each, name in depthwise) for name, each in case["params"].items()}

    tensors = {each["name"]: f'g.input("{each["name"]}", {batched(each["shape"])})' for each in case["inputs"]}
    tensors |= {name: f'g.parameter("{name}", {braces(shape)}, {{}})' for name, (shape, _) in parameters.items()}
    tensors |= {op["output"]: expression(op) for op in case["ops"]}
    body = "".join(f"        const ig::tensor t_{name} = {code};\n" for name, code in tensors.items())

    options = f"ig::options{{.batch = {train['batch_size']}, .reduction = {REDUCTIONS[train['reduction']]}}}"
    published = [
        train["learning_rate"],
        [[f'"{name}"', f"numbers{braces(values)}"] for name, (_, values) in parameters.items()],
        [[f"numbers{braces(each)}" for each in [*step["inputs"], step["expected"]]] for step in case["steps"]],
        case["expected_losses"],
        tolerance,
    ]
    return f"""
struct {case["name"]} {{
    static constexpr void build(ig::graph& g) {{
{body}        g.output("output", t_{case["output"]["name"]});
    }}
}};
TEST_CASE("onert's case {case["name"]} gives its published losses") {{
    replay<{case["name"]}, {LOSSES[train["loss"]]}, {options}, {len(case["inputs"]) + 1}>({braces(published)});
}}
"""


def through_softmax(probabilities: list[float], gradient: list[float]) -> list[float]:
    """The gradient of a softmax's input, from that of its output."""
    pairs = list(zip(probabilities, gradient, strict=True))
    mean = sum(p * g for p, g in pairs)
    return [p * (g - mean) for p, g in pairs]


def loss_case(case: Record, tolerance: float) -> str:
    scores, gradients = case["pred"], case["grad"] or []
    softmax = case["kind"] == "cce_probabilities"
    if softmax:  # Probabilities reach a loss only from a softmax, so it is given their logarithms.
        gradients = list(map(through_softmax, scores, gradients))
        scores = [[math.log(p) for p in row] for row in scores]
    arguments = [len(scores), len(scores[0]), json.dumps(softmax), LOSSES[case["kind"]], REDUCTIONS[case["reduction"]]]
    published = [scores, case["target"], case["per_sample_loss"], gradients, tolerance]
    return f"""
TEST_CASE("onert's loss {case["name"]} gives its published values") {{
    evaluate<{", ".join(map(str, arguments))}>({braces(published)});
}}
"""


def source(cases: Record) -> str:
    tolerance = cases["tolerance_abs"]
    return (
        '#include "support/onert_replay.hpp"\n\nnamespace support::onert {\n'
        + "".join(training_case(case, tolerance) for case in cases["cases"])
        + "".join(loss_case(case, tolerance) for case in cases["loss_kernels"])
        + "\n} // namespace support::onert\n"
    )


def main(output: Path) -> None:
    folder = os.environ.get("INGRAIN_SHARED")
    cases = Path(folder, "onert_cases.json") if folder else None
    text = source(json.loads(cases.read_text())) if cases and cases.exists() else SKIPPED
    if not output.exists() or output.read_text() != text:  # An unchanged file is not compiled again.
        output.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
