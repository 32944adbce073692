"""`ingrain train` and `predict` on a softmax layer that is worked out here too. Usage: program_test.py INGRAIN"""

import itertools
import json
import math
import os
import platform
import random
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

PROGRAM = Path(sys.argv.pop(1)).resolve()
FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
QEMU = platform.machine() == "x86_64" and shutil.which("qemu-x86_64")
WEIGHTS = [[0.5, -0.25], [-1, 0.75], [0.125, 0.25]]
X = [[1, 0.5], [-1, 2], [0.25, -0.5], [2, 1], [-0.5, -1], [0, 1], [1.5, -2]]
LABELS = [0, 1, 2, 0, 2, 1, 2]
ONE_HOT = [[float(label == at) for at in range(3)] for label in LABELS]
DATA = "--input x.npy --expected y.npy"
CLASSIFY = "--loss cross-entropy --optimizer sgd --momentum 0.5 --batch-size 2 --validation-split 0.25"


def floats(rows):
    return b"".join(struct.pack(f"<{len(row)}f", *row) for row in rows)


def npy(rows, shape=None):
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape or (len(rows), len(rows[0]))}) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + floats(rows)


def message(*fields):
    """Protocol buffers, from pairs of a field's number and an integer, text or bytes."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        content = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(content)) + content

    return b"".join(field(*each) for each in fields)


def onnx_model(first=None, last=WEIGHTS, with_logits=False):
    """`first` is the weight of another layer before it, with a row for each input."""

    def port(name, width):
        shape = message((1, message((1, 1))), (1, message((1, width))))
        return message((1, name), (2, message((1, message((1, 1), (2, shape))))))

    before = first and [
        (1, message((1, "x"), (1, "v"), (2, "h"), (4, "MatMul"))),
        (5, message((1, 2), (1, len(first[0])), (2, 1), (8, "v"), (9, floats(first)))),
    ]
    graph = message(
        *(before or []),
        (1, message((1, "h" if first else "x"), (1, "w"), (2, "logits"), (4, "MatMul"))),
        (1, message((1, "logits"), (2, 'y"\n'), (4, "Softmax"))),
        (5, message((1, len(last[0])), (1, 3), (2, 1), (8, "w"), (9, floats(zip(*last, strict=True))))),
        (11, port("x", 2)),
        *([(12, port("logits", 3))] if with_logits else []),
        (12, port('y"\n', 3)),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def drawn_model(seed):
    draw = random.Random(seed).random
    return onnx_model(*([[0.2 * draw() - 0.1 for _ in range(96)] for _ in range(rows)] for rows in (2, 3)))


def chain_model(*steps):
    """From "x" of [1, 2]. A step is an operator, perhaps with a type or an operand: "w" is ones, "one" an integer."""
    shape = message((1, message((1, 1))), (1, message((1, 2))))
    kind = message((1, message((1, 1), (2, shape))))
    nodes, last = [], "x"
    for at, (operator, *rest) in enumerate(steps):
        more = [(5, message((1, "to"), (3, each), (20, 2))) if operator == "Cast" else (1, each) for each in rest]
        nodes.append((1, message((1, last), *more, (2, last := f"t{at}"), (4, operator))))
    graph = message(
        *nodes,
        (5, message((1, 2), (1, 2), (2, 1), (8, "w"), (9, floats([[1] * 4])))),
        (5, message((2, 7), (8, "one"), (9, struct.pack("<q", 1)))),
        (11, message((1, "x"), (2, kind))),
        (12, message((1, last), (2, kind))),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def scores(weights, x):
    powers = [math.exp(sum(a * b for a, b in zip(row, x, strict=True))) for row in weights]
    return [power / sum(powers) for power in powers]


def descend(batches, epochs, rate, momentum, share, limit=math.inf):
    """SGD on cross-entropy, of which each sample has `share(batch)`. Returns each epoch's loss, and the weights.

    `rate` is a number, or a list with one for each step."""
    rates = iter(rate) if isinstance(rate, list) else itertools.repeat(rate)
    weights, velocity, losses = [list(row) for row in WEIGHTS], [[0, 0] for _ in WEIGHTS], []
    for _ in range(epochs):
        total = 0
        for batch in batches:
            rate = next(rates)
            found = {at: scores(weights, X[at]) for at in batch}
            total += len(batch) * share(batch) * sum(-math.log(found[at][LABELS[at]]) for at in batch)
            gradients = {
                (i, j): share(batch) * sum((found[at][i] - ONE_HOT[at][i]) * X[at][j] for at in batch)
                for i, j in itertools.product(range(3), range(2))
            }
            clipped = min(1, limit / math.hypot(*gradients.values()))
            for (i, j), gradient in gradients.items():
                velocity[i][j] = momentum * velocity[i][j] + clipped * gradient
                weights[i][j] -= rate * velocity[i][j]
        losses.append(total / sum(map(len, batches)))
    return losses, weights


class ProgramTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="ingrain $(x) '")
        cls.addClassCleanup(folder.cleanup)
        os.chdir(folder.name)
        # No compiler can be found, and a cache has nowhere to go.
        cls.enterClassContext(mock.patch.dict(os.environ, {"PATH": ""}, clear=True))
        Path("m.onnx").write_bytes(onnx_model())
        Path("x.npy").write_bytes(npy(X))
        Path("y.npy").write_bytes(npy([LABELS], (7,)))

    def command(self, words):
        return [PROGRAM, *words.split()]

    def run_program(self, words, runner=()):
        done = subprocess.run([*runner, *self.command(words)], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.said = done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def assert_refused(self, words, cause):
        done = subprocess.run(self.command(words), capture_output=True, text=True, check=False)
        self.assertIn(cause, done.stderr)
        self.assertNotEqual(done.returncode, 0)

    def assert_near(self, found, wanted):
        for a, b in zip(found, wanted, strict=True):
            self.assertAlmostEqual(a, b, delta=1e-5)

    def assert_predicts(self, model, weights, runner=()):
        self.run_program(f"predict {model} --input x.npy --output p.npy --batch-size 4", runner)
        content = Path("p.npy").read_bytes()
        self.assertIn(b"'shape': (7, 3)", content)
        self.assert_near(struct.unpack("<21f", content[-84:]), [each for x in X for each in scores(weights, x)])

    def test_training_takes_the_right_steps_from_any_form_of_data(self):
        flags = f"{CLASSIFY} --learning-rate 0.3 --epochs 3 --no-shuffle --json --export out.onnx"
        losses, weights = descend([[0, 1], [2, 3], [4]], 3, 0.3, 0.5, lambda batch: 1 / len(batch))
        held_out = sum(-math.log(scores(weights, X[at])[LABELS[at]]) for at in (5, 6)) / 2
        Path("hot.bin").write_bytes(floats(ONE_HOT))
        rows = (f"{label};{4 * a};{4 * b}".replace(".", ",") for (a, b), label in zip(X, LABELS, strict=True))
        Path("all.csv").write_text("Kind;a;b\n" + "\n".join(rows))
        table = "--input all.csv --expected all.csv --expected-columns kind --input-scale 0.25"
        for data in [DATA, "--input x.npy --expected hot.bin", table]:
            epochs = self.run_program(f"train m.onnx {data} {flags}")
            self.assert_near([each["loss"] for each in epochs], losses)
            self.assert_near([epochs[-1]["validation_loss"], epochs[-1]["validation_accuracy"]], [held_out, 1])

        self.assert_predicts("m.onnx", WEIGHTS)
        self.assert_predicts("out.onnx", weights)

    @unittest.skipUnless(QEMU, "it needs qemu-x86_64")
    def test_the_program_runs_on_any_x86_64(self):
        """QEMU stops at any instruction that the emulated processor lacks."""
        words = f"train m.onnx {DATA} {CLASSIFY} --learning-rate 0.3 --epochs 3 --no-shuffle --json --export out.onnx"
        losses, weights = descend([[0, 1], [2, 3], [4]], 3, 0.3, 0.5, lambda batch: 1 / len(batch))
        for processor in "qemu64", "max,-avx512f":
            with self.subTest(processor):
                runner = [QEMU, "-cpu", processor]
                self.assert_near([each["loss"] for each in self.run_program(words, runner)], losses)
                self.assert_predicts("out.onnx", weights, runner)

    def test_a_run_that_ctrl_c_stops_goes_on_to_the_same_bits(self):
        Path("many.npy").write_bytes(npy(X * 300))
        Path("labels.npy").write_bytes(npy([LABELS * 300], (2100,)))
        words = f"train m.onnx --input many.npy --expected labels.npy {CLASSIFY} --json"
        with subprocess.Popen(self.command(f"{words} --epochs 9999 --export a.onnx"), stdout=subprocess.PIPE) as run:
            lines = [run.stdout.readline()]
            run.send_signal(signal.SIGINT)
            lines += run.stdout.readlines()
        self.assertEqual(run.returncode, 130)
        self.assertFalse(Path("a.onnx").exists())

        words += f" --epochs {len(lines) + 2}"
        resumed = self.run_program(f"{words} --export a.onnx --checkpoint a.onnx.checkpoint")
        unbroken = self.run_program(f"{words} --export b.onnx --history h.csv --curve c.svg")
        self.assertEqual(len(Path("h.csv").read_text().splitlines()), 1 + len(unbroken))
        self.assertIn("<svg", Path("c.svg").read_text())
        self.assertEqual([each["loss"] for each in resumed], [each["loss"] for each in unbroken[-2:]])
        self.assertEqual(Path("a.onnx").read_bytes(), Path("b.onnx").read_bytes())

    def test_onerts_flags_have_onerts_meaning(self):
        Path("x").write_bytes(floats(X))
        Path("y").write_bytes(floats(ONE_HOT))
        words = "train --load_input:raw x --load_expected:raw=y --loss 2 --loss_reduction_type 2 --optimizer 1"
        words += " --batch_size 3 --learning_rate 0.25 --json m.onnx --epoch 2"
        losses, _ = descend([[0, 1, 2], [3, 4, 5]], 4, 0.25, 0, lambda _: 1)
        epochs = self.run_program(f"{words} --export_checkpoint c")
        saved = Path("c").read_bytes()
        epochs += self.run_program(f"{words} --checkpoint c")
        self.assert_near([each["loss"] for each in epochs], losses)
        self.assertEqual(Path("c").read_bytes(), saved)
        in_all = self.run_program(words.replace("--epoch 2", "--epochs 3 --checkpoint c --export_checkpoint d"))
        self.assert_near([each["loss"] for each in in_all], losses[2:3])
        still, _ = descend([[0, 1, 2], [3, 4, 5]], 2, 0, 0, lambda _: 1)
        for count in 0, 1:
            epochs = self.run_program(f"{words} --num_of_trainable_ops {count}")
            self.assert_near([each["loss"] for each in epochs], still)
            self.assertIn("nothing will change", self.said)

    def test_a_run_that_keeps_no_weights_says_so(self):
        for flag, warned in ("", True), ("--export out.onnx", False), ("--checkpoint c", False):
            self.run_program(f"train m.onnx {DATA} {CLASSIFY} --json {flag}")
            self.assertEqual("will not be kept" in self.said, warned)

    def test_a_checkpoint_goes_on_only_with_its_own_model(self):
        Path("one.onnx").write_bytes(onnx_model([[1, 2], [3, 4]]))
        Path("first.onnx").write_bytes(onnx_model([[1, 2], [3, 4]]))
        Path("two.onnx").write_bytes(onnx_model([[4, 3], [2, 1]]))
        flags = f"{DATA} --optimizer sgd --train-last 1 --json"
        self.run_program(f"train first.onnx {flags} --epochs 3 --export whole.onnx")
        for epochs in 1, 2, 3:
            self.run_program(f"train one.onnx {flags} --checkpoint deep --epochs {epochs} --export one.onnx")
        self.assertEqual(Path("one.onnx").read_bytes(), Path("whole.onnx").read_bytes())
        self.assertEqual(self.run_program(f"train first.onnx {DATA} --json --checkpoint deep --export again.onnx"), [])
        self.assertEqual(Path("again.onnx").read_bytes(), Path("whole.onnx").read_bytes())
        for name in "two.onnx", "m.onnx":
            cause = f"deep: it is a checkpoint of another model than {name}"
            self.assert_refused(f"train {name} {flags} --checkpoint deep --export {name}", cause)
        self.assert_refused(f"train one.onnx {flags} --checkpoint deep --seed 4", "its run has --seed 0")

    def test_adapters_are_merged_once_however_often_a_run_resumes_on_its_export(self):
        original = onnx_model([[1, 2], [3, 4]])
        for name in "base.onnx", "own.onnx":
            Path(name).write_bytes(original)
        flags = f"{DATA} --lora-rank 2 --lora-alpha 3 --lora-targets dense2 --json"
        losses = [each["loss"] for each in self.run_program(f"train base.onnx {flags} --epochs 4")]
        self.assertIn("training 10 weights", self.said)
        self.assertTrue(all(later < earlier for earlier, later in itertools.pairwise(losses)), losses)

        self.run_program(f"train base.onnx {flags} --epochs 3 --export merged.onnx")
        merged = Path("merged.onnx").read_bytes()
        self.assertEqual(len(merged), len(original))
        self.assertIn(floats([[1, 2], [3, 4]]), merged)
        self.assert_near([self.run_program(f"train merged.onnx {DATA} --json")[0]["loss"]], losses[3:])

        self.run_program(f"train own.onnx {flags} --checkpoint adapted --export own.onnx")
        resume = f"train own.onnx {DATA} --json --checkpoint adapted --export own.onnx"
        for epochs in 2, 3, 3:
            self.run_program(f"{resume} --epochs {epochs}")
        self.assertEqual(Path("own.onnx").read_bytes(), merged)
        for flag in "--lora-rank 3", "--lora-alpha 4", "--lora-targets dense1":
            self.assert_refused(f"{resume} {flag}", "--lora-targets cannot change")
        self.assert_refused(f"train base.onnx {DATA} --lora-targets query", "no dense layer; it has dense1, dense2")

    def test_a_checkpoint_without_the_lora_flags_in_its_notes_goes_on(self):
        words = f"train m.onnx {DATA} --json --checkpoint older"
        self.run_program(words)
        content = Path("older").read_bytes()
        self.assertEqual(content.count(b"lora_"), 3)
        Path("older").write_bytes(content.replace(b"lora_", b"none_"))
        self.assertEqual([each["epoch"] for each in self.run_program(f"{words} --epochs 2")], [2])

    def test_a_schedule_follows_its_warm_up_and_outlasts_a_checkpoint(self):
        flags = f"train m.onnx {DATA} {CLASSIFY} --learning-rate 0.3 --no-shuffle --json --warm-up 2"
        for name, fall in {
            "constant": lambda _: 1,
            "linear": lambda t: 1 - t / 7,
            "cosine": lambda t: (1 + math.cos(math.pi * t / 7)) / 2,
        }.items():
            rates = [0, 0.15, *(0.3 * fall(t) for t in range(7))]
            losses, _ = descend([[0, 1], [2, 3], [4]], 3, rates, 0.5, lambda batch: 1 / len(batch))
            epochs = self.run_program(f"{flags} --schedule {name} --epochs 3")
            self.assert_near([each["loss"] for each in epochs], losses)
        # Its only step after the warm-up has the whole rate, and no flag is given again.
        epochs = self.run_program(f"{flags} --schedule cosine --checkpoint falling")
        epochs += self.run_program(f"train m.onnx {DATA} --json --checkpoint falling --epochs 3")
        self.assert_near([each["loss"] for each in epochs], losses)

    def test_gradients_are_clipped_and_an_output_may_have_no_target(self):
        Path("both.onnx").write_bytes(onnx_model(with_logits=True))
        flags = "--optimizer sgd --learning-rate 0.3 --max-gradient-norm 0.125 --epochs 3 --json"
        epochs = self.run_program(f"train both.onnx --input x.npy --expected none --expected y.npy {flags}")
        losses, _ = descend([range(7)], 3, 0.3, 0, lambda _: 1 / 7, limit=0.125)
        self.assert_near([each["loss"] for each in epochs], losses)
        self.assertIn("training 6 weights, in 1 of 1 tensors", self.said)
        self.assertIn("by default: loss cross-entropy, batch size 32\n", self.said)

    def test_a_checkpoint_that_clips_goes_on_without_if_that_is_asked(self):
        words = f"train m.onnx {DATA} --optimizer sgd --json --checkpoint clipped"
        self.run_program(f"{words} --max-gradient-norm 0.125 --learning-rate 0")
        epochs = self.run_program(f"{words} --max-gradient-norm 0 --learning-rate 0.3 --epochs 3")
        self.assert_near([each["loss"] for each in epochs], descend([range(7)], 2, 0.3, 0, lambda _: 1 / 7)[0])
        self.assert_refused(f"train m.onnx {DATA} --optimizer adam --checkpoint clipped --epochs 4", "trained with sgd")

    def test_each_output_has_its_own_accuracy(self):
        Path("both.onnx").write_bytes(onnx_model(with_logits=True))
        Path("zeros.npy").write_bytes(npy([[0] * 7], (7,)))
        words = "train both.onnx --input x.npy --expected zeros.npy --expected y.npy --loss cross-entropy --json"
        (epoch,) = self.run_program(words)
        best = [max(range(3), key=scores(WEIGHTS, x).__getitem__) for x in X]
        right = [best.count(0), sum(a == b for a, b in zip(best, LABELS, strict=True))]
        self.assert_near([epoch["logits.accuracy"], epoch['y"\n.accuracy']], [count / 7 for count in right])

    def test_the_default_rate_spares_a_trained_body_and_a_given_rate_is_kept(self):
        """The body's rows differ in size, and are far smaller than a step of 0.001."""
        sizes = [1e-4 if at % 16 < 2 else 1e-6 for at in range(64)]
        first = [[size * (at % 2 == row) for at, size in enumerate(sizes)] for row in range(2)]
        last = [[2500 * row[at % 2] for at in range(64)] for row in WEIGHTS]
        Path("fine.onnx").write_bytes(onnx_model(first, last))
        Path("noisy.npy").write_bytes(npy([[0, 1, 2, 1, 0, 1, 2]], (7,)))
        words = "train fine.onnx --input x.npy --expected noisy.npy --json"
        spared = [each["loss"] for each in self.run_program(f"{words} --epochs 4")]
        self.assertIn("1 tensors have rates of their own", self.said)
        self.assertTrue(all(later < earlier for earlier, later in itertools.pairwise(spared)), spared)
        resumed = [self.run_program(f"{words} --checkpoint spared --epochs {epochs}") for epochs in (2, 4)]
        self.assertEqual([each["loss"] for part in resumed for each in part], spared)
        whole = self.run_program(f"{words} --epochs 2 --learning-rate 0.001")
        self.assertNotIn("rates of their own", self.said)
        self.assertGreater(whole[1]["loss"], 10 * spared[0])
        adapted = [each["loss"] for each in self.run_program(f"{words} --epochs 4 --lora-rank 2")]
        self.assertIn("1 tensors have rates of their own", self.said)
        self.assertTrue(all(later < earlier for earlier, later in itertools.pairwise(adapted)), adapted)

    def test_a_run_whose_batch_fails_is_saved_and_goes_on_once_that_is_mended(self):
        Path("huge.npy").write_bytes(npy([*X[:3], [-3e38, 3e38], *X[4:]]))
        words = f"train m.onnx --expected y.npy {CLASSIFY} --learning-rate 0.3 --no-shuffle --json --epochs 2"
        losses, _ = descend([[0, 1], [2, 3], [4]], 2, 0.3, 0.5, lambda batch: 1 / len(batch))
        self.run_program(f"{words.replace('--epochs 2', '')} --input x.npy --checkpoint good")
        good = Path("good").read_bytes()
        for flag, saved, done in (
            ("--export lost.onnx", "lost.onnx.checkpoint", 0),
            ("--checkpoint good", "good.failed", 1),
        ):
            failed = subprocess.run(self.command(f"{words} --input huge.npy {flag}"), capture_output=True, text=True)
            self.assertEqual(failed.returncode, 1)
            self.assertIn(f"--checkpoint {saved}\n", failed.stderr)
            epochs = self.run_program(f"{words} --input x.npy --checkpoint {saved}")
            self.assert_near([each["loss"] for each in epochs], losses[done:])
        self.assertEqual(Path("good").read_bytes(), good)

    def test_an_ignored_label_counts_for_nothing(self):
        """Of the two samples for validation, the model puts the last in class 0."""
        losses, _ = descend([[0], [2, 3], [4]], 2, 0.3, 0.5, lambda batch: 1 / len(batch))
        for label, flag in (-100, ""), (255, "--ignore-label 255"):
            Path("padded.npy").write_bytes(npy([[0, label, 2, 0, 2, label, 0]], (7,)))
            flags = f"{CLASSIFY} --learning-rate 0.3 --epochs 2 --no-shuffle --json {flag}"
            epochs = self.run_program(f"train m.onnx --input x.npy --expected padded.npy {flags}")
            self.assert_near([each["loss"] for each in epochs], losses)
            self.assertEqual(epochs[-1]["validation_accuracy"], 1)

    def test_validation_is_drawn_by_class_unless_the_tail_is_asked_for(self):
        """The samples are sorted by class, and the model is right about the first class alone."""
        Path("same.npy").write_bytes(npy([[4, 0]] * 40))
        Path("sorted.npy").write_bytes(npy([[0] * 20 + [1] * 12 + [2] * 8], (40,)))
        words = f"train m.onnx --input same.npy --expected sorted.npy {CLASSIFY} --learning-rate 0 --json"
        for flags, accuracy in {
            f"{words} --seed 1": 0.5,
            f"{words} --seed 2": 0.5,
            f"{words} --no-shuffle": 0,
            words.replace("--validation-split", "--validation_split"): 0,
        }.items():
            self.assertEqual(self.run_program(flags)[0]["validation_accuracy"], accuracy)

    def test_a_checkpoint_of_version_1_goes_on_with_its_settings_and_the_tail(self):
        """It is of one epoch under CLASSIFY, with --learning-rate 0.3 and --seed 5. Its writer gave these losses."""
        Path("old").write_bytes((FIXTURES / "program_checkpoint_1.safetensors").read_bytes())
        words = f"train m.onnx {DATA} --validation-split 0.25 --json --checkpoint old"
        epochs = self.run_program(f"{words} --epochs 2") + self.run_program(f"{words} --epochs 3")
        found = [each[key] for each in epochs for key in ("loss", "validation_loss")]
        self.assert_near(found, [0.408009, 0.752445, 0.292229, 0.561517])

    def test_an_nnpackage_comes_back_as_one(self):
        for name in "package", "other":
            Path(name, "metadata").mkdir(parents=True)
            Path(name, "metadata/MANIFEST").write_text(json.dumps({"models": [f"{name}.onnx"]}))
            Path(name, f"{name}.onnx").write_bytes(onnx_model())
        words = f"train package {DATA} {CLASSIFY} --json --export"
        self.run_program(f"{words} alone.onnx")
        for target in "tuned/", "tuned", "package":
            self.run_program(f"{words} {target}")
            self.assertEqual(Path(target, "package.onnx").read_bytes(), Path("alone.onnx").read_bytes())
            self.assertEqual(Path(target, "metadata/MANIFEST").read_text(), '{"models": ["package.onnx"]}')
        self.assert_refused(f"{words} other", "other: it is another nnpackage")
        self.assert_refused(f"{words} .", "without metadata/MANIFEST")
        self.assert_refused("predict package --input x.npy --output package/package.onnx", "for two purposes")

    def test_a_mistake_is_named_before_anything_is_written(self):
        files = {
            "cut.npy": npy(X)[:-1],
            "wide.npy": npy(ONE_HOT),
            "few.npy": npy([[0, 1]], (2,)),
            "three.npy": npy([[0, 1, 2, 3, 0, 1, 2]], (7,)),
            "nan.npy": npy([*X[:6], [0, math.nan]]),
        }
        for name, content in files.items():
            Path(name).write_bytes(content)
        Path("text.tflite").write_text("version https://git-lfs.github.com/spec/v1")
        self.assert_refused(f"train text.tflite {DATA}", "text.tflite: it does not start as a .tflite")
        self.assert_refused("predict m.onnx --input x.npy --output p.npy --classes 2", "--classes")
        self.assert_refused("predict m.onnx --input x.npy --output p.npy --cxx g++", "needs no compiler")
        self.assert_refused("build m.onnx -o trainer --cxx absent;", "there is no compiler 'absent;'")
        self.assert_refused("build m.onnx -o trainer --memory-budget 1", "budget")
        for flags, cause in {
            "--input cut.npy --expected y.npy": "cut.npy: it is truncated",
            "--input wide.npy --expected y.npy": "wide.npy: it is [7, 3], and input 'x' of the model is [batch, 2]",
            "--input x.npy --expected few.npy": "few.npy: it has 2 samples, and x.npy has 7",
            "--input x.npy --expected three.npy": "three.npy: sample 3, counted from 0, has 3; a label is",
            "--input nan.npy --expected y.npy": "nan.npy: sample 6",
            "--input x.npy": "--expected is given 0 times",
            f"{DATA} --loss mse": "y.npy: it is [7], and output 'y\"\\x0a'",
            f"{DATA} --loss binary-cross-entropy": "ends in a softmax",
            f"{DATA} --learning-rate nan": "nan is not a finite number",
            f"{DATA} --momentum 0.9": "--momentum would do nothing",
            f"{DATA} --update-statistics": "--update-statistics",
            f"{DATA} --loss mse --ignore-label 1": "--ignore-label is for",
            f"{DATA} --schedule linear --warm-up 1": "leaves none of the run's 1 steps",
            "--input x.npy --expected wide.npy --ignore-label 1": "--ignore-label would do nothing",
            "--input x.npy --expected none": "leaves nothing to learn",
            f"{DATA} --validation-split 0.9": "none of the 7 samples for training",
            f"{DATA} --checkpoint absent/c": "absent/c: cannot write it",
            f"{DATA} --checkpoint wide.npy": "wide.npy: it is no safetensors file",
            f"{DATA} --export_checkpoint x.npy": "x.npy: it is given for two purposes",
            f"{DATA} --export_circle y.npy": "given for two purposes",
            f"{DATA} --export_circle o.circle": "is exported as one",
            f"{DATA} --memory-budget 1": "budget",
            f"{DATA} --cxx g++": "--cxx: `ingrain train` needs no compiler",
            f"{DATA} --cxxflags=-O3": "--cxxflags: `ingrain train` needs no compiler",
        }.items():
            with self.subTest(flags):
                self.assert_refused(f"train m.onnx {flags} --export no.onnx", cause)
                self.assertFalse([*Path().glob("no.onnx"), *Path().glob(".ingrain*")])

    def test_a_resume_reads_the_data_as_its_run_did(self):
        rows = (f"{4 * b};{label};{4 * a}" for (a, b), label in zip(X, LABELS, strict=True))
        Path("kept.csv").write_text("9;9;9\n7;8;9\n" + "\n".join(rows))
        table = "--input kept.csv --expected kept.csv"
        reading = "--input-columns 2,0 --expected-columns 1 --input-scale 0.25 --skip-lines 1 --header yes"
        losses, _ = descend([[0, 1], [2, 3], [4]], 3, 0.3, 0.5, lambda batch: 1 / len(batch))
        words = "train m.onnx --json --checkpoint reading"
        epochs = self.run_program(f"{words} {table} {reading} {CLASSIFY} --learning-rate 0.3 --no-shuffle")
        epochs += self.run_program(f"{words} {table} --epochs 2")
        self.assertIn("--input-scale 0.25", self.said)
        arrays = f"{DATA} --input-scale 1 --input-columns 0,1 --expected-columns 0"
        epochs += self.run_program(f"{words} {arrays} --epochs 3")
        self.assert_near([each["loss"] for each in epochs], losses)

    def test_a_resume_does_not_validate_on_what_it_has_trained_on(self):
        words = f"train m.onnx {DATA} --json --checkpoint parted"
        self.run_program(f"{words} {CLASSIFY}")
        self.assert_refused(f"{words} --epochs 2 --validation-split 0.5", "its run has --validation-split 0.25")
        self.assertIn("validation_loss", self.run_program(f"{words} --epochs 2 --validation-split 0.25")[0])
        Path("old").write_bytes((FIXTURES / "program_checkpoint_1.safetensors").read_bytes())
        self.assert_refused(f"train m.onnx {DATA} --checkpoint old --epochs 2 --validation-split 0.5", "on 2 samples")

    def test_a_checkpoint_of_version_1_and_sgd_goes_on_only_with_its_own_model(self):
        """The deep one is of 8 epochs on drawn_model(1), at a rate of 0.3 and a batch of 1, from commit 7f1f9c8."""
        Path("far").write_bytes((FIXTURES / "program_checkpoint_1_deep.safetensors").read_bytes())
        Path("old").write_bytes((FIXTURES / "program_checkpoint_1.safetensors").read_bytes())
        Path("own.onnx").write_bytes(drawn_model(1))
        Path("stranger.onnx").write_bytes(drawn_model(2))
        Path("opposite.onnx").write_bytes(onnx_model(last=[[-4 * each for each in row] for row in WEIGHTS]))
        for model, checkpoint in ("stranger.onnx", "far"), ("opposite.onnx", "old"):
            self.assert_refused(f"train {model} {DATA} --checkpoint {checkpoint}", "a checkpoint of another model")
        self.assertEqual(len(self.run_program(f"train own.onnx {DATA} --checkpoint far --epochs 9 --json")), 1)

    def test_frozen_layers_run_once_and_change_no_result(self):
        draw = random.Random(5).random

        def weight(name, rows, columns):
            values = [[0.2 * draw() - 0.1 for _ in range(columns)] for _ in range(rows)]
            return 5, message((1, rows), (1, columns), (2, 1), (8, name), (9, floats(values)))

        def port(name, width):
            return message((1, name), (2, message((1, message((1, 1), (2, shape_of(1, width)))))))

        def shape_of(*extents):
            return message(*((1, message((1, each))) for each in extents))

        widths, fields = [2, 300, 300, 8, 3], []
        for at, (rows, columns) in enumerate(itertools.pairwise(widths)):
            fields.append((1, message((1, f"t{at}"), (1, f"w{at}"), (2, f"t{at + 1}"), (4, "MatMul"))))
            fields.append(weight(f"w{at}", rows, columns))
        graph = message(*fields, (11, port("t0", 2)), (12, port("t4", 3)))
        Path("deep.onnx").write_bytes(message((1, 8), (7, graph), (8, message((2, 13)))))
        words = f"train deep.onnx {DATA} {CLASSIFY} --train-last 1 --learning-rate 0.3 --json"

        kept = self.run_program(f"{words} --epochs 3 --export kept.onnx")
        self.assertIn("the frozen layers run once for each sample", self.said)
        for epoch in 1, 2, 3:
            (alone,) = self.run_program(f"{words} --epochs {epoch} --checkpoint thaw --export anew.onnx --threads 2")
            self.assertNotIn("frozen layers run once", self.said)
            self.assertEqual({**alone, "seconds": 0}, {**kept[epoch - 1], "seconds": 0})
        self.assertEqual(Path("anew.onnx").read_bytes(), Path("kept.onnx").read_bytes())
        self.assertLess(kept[2]["loss"], kept[0]["loss"])
        self.assert_refused(f"{words} --memory-budget 1000", "the least that the planner reaches")

    def test_an_output_that_may_be_either_is_refused_until_a_flag_settles_it(self):
        Path("open.onnx").write_bytes(chain_model(("MatMul", "w"), ("Sigmoid",), ("Mul", "x")))
        Path("halves.npy").write_bytes(npy([[0.5, 0.5]]))
        Path("tags.npy").write_bytes(npy([[1, 1]]))
        words = "train open.onnx --input halves.npy --expected tags.npy --loss binary-cross-entropy --json"
        self.assert_refused(words, "give --output-holds probabilities or --output-holds logits")
        epochs = self.run_program(f"{words} --output-holds probabilities --checkpoint open")
        self.assert_near([epochs[0]["loss"]], [-math.log(0.5 / (1 + math.exp(-1)))])
        self.assertEqual(len(self.run_program(f"{words} --checkpoint open --epochs 2")), 1)

    def test_integers_in_float64_are_exact_or_fail_and_a_log_sigmoid_is_finite(self):
        casts = [("Cast", 7), ("Add", "one"), ("Cast", 11), ("Cast", 7), ("Cast", 1)]
        Path("casts.onnx").write_bytes(chain_model(*casts, ("Sigmoid",), ("Log",)))
        words = "predict casts.onnx --input whole.npy --output p.npy"
        Path("whole.npy").write_bytes(npy([[-201, -(2**24)]]))
        self.run_program(words)
        self.assert_near(struct.unpack("<2f", Path("p.npy").read_bytes()[-8:]), [-200, 1 - 2**24])
        Path("whole.npy").write_bytes(npy([[0, 2**24]]))
        failed = subprocess.run(self.command(words), capture_output=True, text=True)
        self.assertEqual(failed.returncode, 1)
        self.assertIn("24 in an imported float64", failed.stderr)


if __name__ == "__main__":
    unittest.main()
