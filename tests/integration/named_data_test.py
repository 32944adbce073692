"""From photos, texts and tables to named answers. Usage: named_data_test.py INGRAIN"""

import csv
import json
import random
import shutil
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from program_test import FIXTURES, LABELS, PROGRAM, X, floats, message, npy, onnx_model

COLOURS = {"=red": (220, 30, 30), "blue, dark": (20, 20, 120), "grün": (30, 200, 60)}
WORDS = {"animals": ["the fox", "a dog"], "numbers": ["one 2", "3 4 5"]}
TABLE = "train --input train.csv --expected-columns kind"
PHOTOS = "train eye.onnx --input photos --pixels unit --learning-rate 0.1"


def backbone(inputs, nodes, weight, output):
    """Ports are a name, an element type and extents; the one weight is `w`."""

    def port(name, element, *shape):
        axes = message(*((1, message((1 if isinstance(each, int) else 2, each))) for each in ("n", *shape)))
        return message((1, name), (2, message((1, message((1, element), (2, axes))))))

    draws = random.Random(1)
    values = [[draws.uniform(-1, 1) for _ in range(weight[0] * weight[1])]]
    graph = message(
        *((1, message(*((1, each) for each in reads), (2, writes), (4, kind))) for kind, reads, writes in nodes),
        (5, message(*((1, each) for each in weight), (2, 1), (8, "w"), (9, floats(values)))),
        *((11, port(*each)) for each in inputs),
        (12, port("y", 1, *output)),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


EYE = backbone([("image", 1, 3, 4, 4)], [("Conv", ["image", "w"], "h"), ("Tanh", ["h"], "y")], (8, 3, 1, 1), (8, 4, 4))
READER = backbone(
    [("attention_mask", 7, "length"), ("input_ids", 7, "length")],
    [("Gather", ["w", "input_ids"], "h"), ("Tanh", ["h"], "y")],
    (512, 8),
    ("length", 8),
)


def png(colour, width, height):
    """Its last column is black."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes(colour) * (width - 1) + bytes(3)) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def plants(count, seed):
    """Sorted by kind, which follows from a large number and a word together."""
    draws, rows = random.Random(seed), []
    for kind, (mass, soil) in {"fern": (1e6, "wet"), "moss": (1e6, "dry"), "oak": (1.1e6, "wet")}.items():
        for _ in range(count):
            noise = draws.gauss(0, 1)
            rows.append({"mass": mass + draws.gauss(0, 5e3), "soil": soil, "noise": noise, "kind": kind})
            rows[-1] |= {"price": 5000 + 100 * noise, "grade": draws.randrange(3, 9)}
    return rows


class NamedData(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "eye.onnx").write_bytes(EYE)
        (self.folder / "reader.onnx").write_bytes(READER)
        shutil.copytree(FIXTURES / "data/tokenizers/bert", self.folder / "bert")
        self.write("train.csv", plants(40, 1), "mass", "soil", "noise", "kind")
        self.photos = []
        for label, colour in COLOURS.items():
            (self.folder / "photos" / label).mkdir(parents=True)
            for at in range(12):
                self.photos.append({"path": f"photos/{label}/{at:02}.{'PNG' if at % 2 else 'png'}", "colour": label})
                (self.folder / self.photos[-1]["path"]).write_bytes(png([each + at for each in colour], 3 + at, 9))
        (self.folder / "photos/.hidden.png").write_bytes(b"")

    def write(self, file, rows, *columns):
        with (self.folder / file).open("w", newline="", encoding="utf-8") as out:
            writer = csv.DictWriter(out, columns or rows[0], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)

    def run_program(self, words, fails=False, remarks=False):
        done = subprocess.run([PROGRAM, *words.split()], cwd=self.folder, capture_output=True, encoding="utf-8")
        self.assertEqual(done.returncode, int(fails), done.stderr)
        return done.stderr if fails or remarks else done.stdout

    def answers(self, words):
        self.run_program(f"predict {words} --output answers.csv")
        with (self.folder / "answers.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def scores(self, words):
        return json.loads(self.run_program(f"evaluate {words} --json"))

    def content(self, file):
        return (self.folder / file).read_bytes()

    def test_a_table_gets_a_model_that_takes_raw_rows_by_name(self):
        self.run_program(f"{TABLE} --export plants.onnx")
        unseen = plants(10, 2)
        self.write("test.csv", unseen, "mass", "soil", "noise")
        self.write("turned.csv", unseen, "kind", "noise", "grade", "soil", "mass")
        answers = self.answers("plants.onnx --input test.csv")
        self.assertEqual(list(answers[0]), ["label", "fern", "moss", "oak"])
        self.assertEqual([each["label"] for each in answers], [each["kind"] for each in unseen])
        self.assertEqual(self.answers("plants.onnx --input turned.csv"), answers)
        self.write("short.csv", unseen, "mass", "noise")
        self.assertIn("'soil'", self.run_program("predict plants.onnx --input short.csv --output a.csv", fails=True))

        unseen[0]["kind"] = "oak"
        self.write("turned.csv", unseen)
        scores = self.scores("plants.onnx --input turned.csv")
        self.assertEqual(scores["confusion"], [[9, 0, 0], [0, 10, 0], [1, 0, 10]])
        self.assertEqual(scores["classes"][2], {"name": "oak", "samples": 11, "accuracy": 10 / 11})
        trained = self.run_program("train plants.onnx --input turned.csv --learning-rate 0 --epochs 1 --json")
        self.assertAlmostEqual(scores["loss"], json.loads(trained)["loss"], delta=1e-5)
        self.assertRegex(
            self.run_program("evaluate plants.onnx --input turned.csv"), r"oak +11 +0\.9091\n[^$]*oak +1 +0 +10\n"
        )

    def test_numbers_come_back_in_their_own_units(self):
        self.write("all.csv", plants(40, 1))
        self.run_program("train --input all.csv --input-columns noise --expected-columns price --export price.onnx")
        self.write("test.csv", [{"noise": -1}, {"noise": 1}])
        for answer, price in zip(self.answers("price.onnx --input test.csv"), (4900, 5100), strict=True):
            self.assertAlmostEqual(float(answer["price"]), price, delta=10)
        self.assertLess(self.scores("price.onnx --input all.csv")["mean_absolute_error"], 10)
        self.assertIn("--loss", self.run_program("train --input all.csv --expected-columns grade", fails=True))
        self.run_program("train --input all.csv --expected-columns grade --loss cross-entropy --export grade.onnx")
        self.assertEqual(list(self.answers("grade.onnx --input all.csv")[0]), ["label", *"345678"])

    def test_photos_get_a_head_and_their_names(self):
        self.run_program(f"{PHOTOS} --epochs 10 --export tuned.onnx")
        answers = self.answers("tuned.onnx --input photos")
        as_text = [("'" if each["colour"] == "=red" else "") + each["colour"] for each in self.photos]
        self.assertEqual([each["label"] for each in answers], as_text)
        self.assertEqual(
            [each["file"].lstrip("'") for each in answers],
            [each["path"].removeprefix("photos/") for each in self.photos],
        )
        self.assertAlmostEqual(sum(float(each) for each in list(answers[0].values())[2:]), 1, delta=1e-6)
        self.assertEqual(self.answers("tuned.onnx --input photos/grün/00.png")[0]["label"], "grün")
        self.assertEqual(self.scores("tuned.onnx --input photos")["accuracy"], 1)

        self.write("list.csv", self.photos)
        self.run_program(f"{PHOTOS.replace('photos', 'list.csv')} --epochs 10 --export listed.onnx")
        listed = self.answers("listed.onnx --input list.csv")
        self.assertEqual([each | {"file": ""} for each in listed], [each | {"file": ""} for each in answers])
        # The same classes keep their head, and the file says how its pixels are scaled.
        self.run_program("train tuned.onnx --input photos --learning-rate 0 --export again.onnx")
        self.assertEqual(self.answers("again.onnx --input photos"), answers)

    def test_a_run_resumes_bit_for_bit_with_its_flags_and_classes(self):
        for start, rest in [
            (f"{PHOTOS} --augment", "train eye.onnx --input photos"),
            (TABLE, "train --input train.csv"),
        ]:
            with self.subTest(start):
                self.run_program(f"{start} --schedule constant --epochs 3 --export whole.onnx")
                self.run_program(f"{start} --schedule constant --epochs 1 --checkpoint run")
                self.run_program(f"{rest} --epochs 3 --checkpoint run --export resumed.onnx")
                self.assertEqual(self.content("whole.onnx"), self.content("resumed.onnx"))
                (self.folder / "run").unlink()
        self.run_program(f"{PHOTOS} --augment --export varied.onnx")
        self.run_program(f"{PHOTOS} --checkpoint run --export plain.onnx")
        self.assertNotEqual(self.content("varied.onnx"), self.content("plain.onnx"))
        (self.folder / "photos/grün").rename(self.folder / "photos/green")
        self.assertIn("'green' is none", self.run_program(f"{PHOTOS} --checkpoint run --epochs 4", fails=True))

    def test_texts_go_through_the_tokenizer_that_the_model_then_carries(self):
        rows = [
            {"id": at, "text": " ".join([text] * (1 + at)), "topic": topic}
            for topic, texts in WORDS.items()
            for text in texts
            for at in range(9)
        ]
        self.write("texts.csv", rows)
        (self.folder / "texts.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
        train = (
            "train reader.onnx --input-columns text --expected-columns topic --learning-rate 0.05 --epochs 10 --input"
        )
        self.assertIn("--tokenizer", self.run_program(f"{train} texts.csv", fails=True))
        for kind in ("csv", "jsonl"):
            self.run_program(f"{train} texts.{kind} --tokenizer bert/tokenizer.json --export {kind}.onnx")
        self.assertEqual(self.content("csv.onnx"), self.content("jsonl.onnx"))
        shutil.rmtree(self.folder / "bert")
        self.assertEqual(
            [each["label"] for each in self.answers("csv.onnx --input texts.csv")], [each["topic"] for each in rows]
        )

    def test_inputs_may_be_named_in_any_order(self):
        (self.folder / "ids.npy").write_bytes(npy([[7, 8, 9]]))
        (self.folder / "a=b.npy").write_bytes(npy([[1, 1, 0]]))
        self.run_program("predict reader.onnx --input a=b.npy --input ids.npy --output ordered.npy")
        self.run_program("predict reader.onnx --input input_ids=ids.npy --input a=b.npy --output named.npy")
        self.assertEqual(self.content("ordered.npy"), self.content("named.npy"))
        self.assertIn(
            "it has attention_mask, input_ids",
            self.run_program("predict reader.onnx --input ids=ids.npy --output y.npy", fails=True),
        )

    def test_labels_of_arrays_may_be_words(self):
        (self.folder / "dense.onnx").write_bytes(onnx_model())
        (self.folder / "x.npy").write_bytes(npy(X))
        (self.folder / "y.npy").write_bytes(npy([[each] for each in LABELS]))
        self.write("y.csv", [{"side": "up" if y > 0 else "down"} for _, y in X])
        self.run_program(
            "train dense.onnx --input x.npy --expected y.csv --learning-rate 0.1 --epochs 200 --export sides.onnx"
        )
        self.assertEqual(
            [each["label"] == "up" for each in self.answers("sides.onnx --input x.npy")], [y > 0 for _, y in X]
        )
        trained = self.run_program("train dense.onnx --input x.npy --expected y.npy --learning-rate 0 --json")
        for reading in ("loss", "accuracy"):
            self.assertAlmostEqual(
                self.scores("dense.onnx --input x.npy --expected y.npy")[reading],
                json.loads(trained)[reading],
                delta=1e-6,
            )

    def test_a_tables_model_takes_no_column_amiss(self):
        self.run_program(f"{TABLE} --epochs 2 --export plants.onnx")
        unseen = plants(2, 2)
        self.write("test.csv", unseen)
        self.write("turned.dat", unseen, "noise", "soil", "mass")
        self.assertEqual(self.answers("plants.onnx --input turned.dat"), self.answers("plants.onnx --input test.csv"))
        for words, cause in [
            ("train plants.onnx --input train.csv --expected-columns soil", "would be an input too"),
            ("predict plants.onnx --input test.csv --input-columns mass,soil --output a.csv", "takes column 'noise'"),
        ]:
            self.assertIn(cause, self.run_program(words, fails=True))
        unseen[1]["soil"] = "damp"
        self.write("test.csv", unseen)
        self.assertIn(
            "line 3, column 'soil': training did not see",
            self.run_program("predict plants.onnx --input test.csv --output a.csv", remarks=True),
        )

        self.write("labels.csv", plants(40, 1), "kind")
        apart = "train --input train.csv --expected labels.csv --epochs 1"
        self.assertIn("would be an input too", self.run_program(apart, fails=True))
        self.run_program(f"{apart} --input-columns mass,soil")

    def test_no_line_is_lost_as_a_header_or_gained_from_one(self):
        self.assertIn("grün", self.run_program(f"{PHOTOS} --export tuned.onnx", remarks=True))
        paths = [each["path"] for each in self.photos]
        (self.folder / "paths.txt").write_text("\n".join(paths[:3]))
        self.assertEqual([each["file"] for each in self.answers("tuned.onnx --input paths.txt")], paths[:3])

        rows = [{"text": text, "topic": topic} for topic, texts in WORDS.items() for text in texts] * 4
        self.write("texts.csv", [{"text": "string", "topic": "category"}, *rows])
        train = "train reader.onnx --tokenizer bert/tokenizer.json --input texts.csv --expected-columns topic"
        self.assertIn("line 2: no other row", self.run_program(f"{train} --export texts.onnx", remarks=True))
        (self.folder / "lines.txt").write_text("the fox\na dog\none 2\n")
        self.assertIn(
            "--header no", self.run_program("predict texts.onnx --input lines.txt --output a.csv", fails=True)
        )
        self.assertEqual(len(self.answers("texts.onnx --input lines.txt --header no")), 3)
        self.write("topics.csv", rows, "topic")
        self.assertIn("'topic'", self.run_program("predict texts.onnx --input topics.csv --output a.csv", fails=True))

    def test_a_model_with_names_keeps_its_scale_and_no_stale_names(self):
        (self.folder / "dense.onnx").write_bytes(onnx_model())
        (self.folder / "x.npy").write_bytes(npy(X))
        (self.folder / "y.npy").write_bytes(npy([[each] for each in LABELS]))
        self.write("xy.csv", [{"a": a, "b": b, "y": y} for (a, b), y in zip(X, LABELS, strict=True)])
        self.run_program("train dense.onnx --input xy.csv --expected-columns y --input-scale 0.25 --export small.onnx")
        answers = self.answers("small.onnx --input xy.csv --input-scale 0.25")
        self.assertNotEqual(self.answers("small.onnx --input xy.csv --input-scale 1"), answers)
        again = "train small.onnx --input x.npy --expected y.npy --learning-rate 0 --export again.onnx"
        self.run_program(again)
        for words in ("small.onnx --input xy.csv", "small.onnx --input x.npy", "again.onnx --input x.npy"):
            self.assertEqual(self.answers(words), answers)
        self.run_program(f"{again} --classes 4")
        self.assertEqual(len(self.scores("again.onnx --input x.npy --expected y.npy")["classes"]), 4)

    def test_photos_tune_an_int8_file_unless_its_input_would_clip_them(self):
        shutil.copy(FIXTURES.parent / "fuzz/seeds/lite/inception_int8.tflite", self.folder / "int8.tflite")
        tuning = "train int8.tflite --input photos --learning-rate 0.01 --epochs 20 --export tuned.tflite --pixels"
        self.assertIn("holds only -0.99", self.run_program(f"{tuning} raw", fails=True))
        self.assertNotIn("holds only", self.run_program(f"{tuning} signed", remarks=True))
        self.assertEqual(self.scores("tuned.tflite --input photos")["accuracy"], 1)
        self.assertIn("quantised from", self.run_program("inspect tuned.tflite"))

    def test_mistakes_are_named_before_training(self):
        for words, cause in [
            ("train eye.onnx --input fotos --pixels unit", "fotos: cannot open"),
            ("train eye.onnx --input fotos", "fotos: cannot open"),
            ("train eye.onnx --input photos", "give --pixels"),
            ("train eye.onnx --input photos --mean 124,116,104 --std 58,57,57", "divide them by 255"),
            ("train eye.onnx --input photos/grün --pixels unit", "no subfolder"),
            ("train reader.onnx --input photos --pixels unit", "1 or 3 channels"),
            ("train --input photos", "name the model"),
            ("train --input train.csv", "mass, soil, noise, kind"),
            (f"{TABLE} --augment", "are for photos"),
            (f"{TABLE} --input-columns mass,kind", "both in"),
            (f"{TABLE} --export train.csv", "two purposes"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.run_program(words, fails=True))
        (self.folder / "photos/grün/05.PNG").write_bytes(png((1, 2, 3), 50, 50)[:60])
        self.assertIn("05.PNG", self.run_program(f"{PHOTOS} --checkpoint run", fails=True))
        self.assertFalse((self.folder / "run").exists())


if __name__ == "__main__":
    unittest.main()
