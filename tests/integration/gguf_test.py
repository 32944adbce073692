"""GGUF files that llama.cpp's converters made, against the folders that they were made from.

Usage: gguf_test.py INGRAIN
"""

import json
import math
import shutil
import struct
import sys
import unittest

from language_test import AS_PEFT, DATA, FAMILIES, Commands, floats

EXPECTED = json.loads((DATA / "gguf/expected.json").read_text(encoding="utf-8"))
TRAIN = "train model.gguf --input examples.jsonl"
STILL = "--learning-rate 0"
FORMATS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
STRING, LIST = 8, 9


def string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def entry(value):
    """As the bytes that follow a key."""
    if isinstance(value, str):
        return struct.pack("<I", STRING) + string(value)
    kind = {int: 4, float: 6, bool: 7}[type(value)]
    return struct.pack(f"<I{FORMATS[kind]}", kind, value)


class File:
    """A GGUF file to edit. `fields` has bytes, and `tensors` the extents, type and offset of each."""

    def __init__(self, path):
        self.content, self.at = path.read_bytes(), 4
        self.version, tensors, fields = self.take("IQQ")
        self.fields = {self.string(): self.value() for _ in range(fields)}
        self.tensors = {self.string(): [self.take(f"{self.take('I')[0]}Q"), *self.take("IQ")] for _ in range(tensors)}
        self.data = self.content[self.at + -self.at % 32 :]

    def take(self, form):
        values = struct.unpack_from(f"<{form}", self.content, self.at)
        self.at += struct.calcsize(f"<{form}")
        return values

    def string(self):
        return self.take(f"{self.take('Q')[0]}s")[0].decode()

    def value(self):
        start, (kind,) = self.at, self.take("I")
        kind, count = self.take("IQ") if kind == LIST else (kind, 1)
        for _ in range(count):
            self.string() if kind == STRING else self.take(FORMATS[kind])
        return self.content[start : self.at]

    def tensor(self, name):
        extents, kind, offset = self.tensors[name]
        return extents, kind, self.data[offset : offset + 4 * math.prod(extents)]

    def write(self, path, alignment=32):
        head = b"GGUF" + struct.pack("<IQQ", self.version, len(self.tensors), len(self.fields))
        head += b"".join(string(key) + value for key, value in self.fields.items())
        for name, (extents, kind, offset) in self.tensors.items():
            head += string(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, kind, offset)
        path.write_bytes(head + bytes(-len(head) % alignment) + self.data)


class GgufModels(Commands):
    def enter(self, family):
        super().enter(family)
        self.edit("model/config.json", **EXPECTED["configs"][family])
        (self.folder / "model/chat_template.jinja").write_text(EXPECTED["template"])
        self.original, self.path = DATA / f"gguf/{family}.gguf", self.folder / "model.gguf"
        shutil.copy(self.original, self.path)

    def setUp(self):
        self.enter("llama")

    def loss(self, model="model.gguf", flags=""):
        return self.train(f"{STILL} {flags}", model)[0]["loss"]

    def tokenize(self, model, examples):
        self.write("texts.jsonl", examples)
        done = self.run_program("tokenize --input texts.jsonl", model)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def test_each_family_trains_as_its_folder_does(self):
        for family in FAMILIES:
            with self.subTest(family):
                self.enter(family)
                runs = self.train(f"{AS_PEFT} --export folder"), self.train(f"{AS_PEFT} --export file", "model.gguf")
                for folder, file in zip(*runs, strict=True):
                    self.assertAlmostEqual(folder["loss"], file["loss"], delta=1e-5)
                ours, theirs = self.adapter("file"), self.adapter("folder")
                self.assertEqual(ours.keys(), theirs.keys())
                for key in theirs:
                    self.assertLess(math.dist(floats(ours[key]), floats(theirs[key])), 2e-5, key)

    def test_any_of_the_end_tokens_ends_a_text(self):
        end_of_text = self.expected["greedy"][0]  # It is not the file's eos_token.
        self.assertEqual(self.generate("--raw", "model.gguf")["ids"], [end_of_text])

    def test_an_adapter_of_either_kind_serves_either_base_and_merges(self):
        for family in FAMILIES:
            with self.subTest(family):
                self.enter(family)
                tuned = self.loss("model", "--adapter start --export new/start.gguf")
                flags = "--adapter new/start.gguf"
                self.assertAlmostEqual(self.loss("model", f"{flags} --export again"), tuned, delta=1e-5)
                self.assertAlmostEqual(self.loss(flags="--adapter again --merge --export m.gguf"), tuned, delta=1e-5)
                self.assertAlmostEqual(self.loss("m.gguf"), tuned, delta=1e-5)
                self.assertEqual(self.generate(flags, "model.gguf")["ids"], self.generate("--adapter start")["ids"])

    def test_an_exported_adapter_is_the_one_that_llama_cpp_converts(self):
        theirs = File(DATA / "gguf/llama_start.gguf")
        for base in "model", "model.gguf":
            self.loss(base, "--adapter start --export ours.gguf")
            ours = File(self.folder / "ours.gguf")
            self.assertEqual(*({name: each.tensor(name) for name in each.tensors} for each in (ours, theirs)))
            self.assertEqual(len(ours.fields), 4)
            self.assertLessEqual(ours.fields.items(), theirs.fields.items())
        shutil.copy(DATA / "gguf/llama_start.gguf", self.folder)
        self.loss(flags="--adapter llama_start.gguf --export back")
        self.assertEqual(self.adapter("back"), self.adapter("start"))

    def test_blocks_of_each_type_give_the_loss_of_their_widened_weights(self):
        shutil.copy(DATA / "gguf/blocks.gguf", self.path)
        losses = [each["loss"] for each in self.train("--epochs 3 --learning-rate 0.01 --export a.gguf", "model.gguf")]
        self.assertAlmostEqual(losses[0], EXPECTED["blocks_loss"], delta=1e-5)
        tuned = self.loss(flags="--adapter a.gguf --merge --export merged.gguf")
        self.assertLess(tuned, losses[0] - 0.1)
        self.assertAlmostEqual(self.loss("merged.gguf"), tuned, delta=1e-5)

    def test_ids_are_those_of_llama_cpp(self):
        for name, rows in EXPECTED["ids"].items():
            with self.subTest(name):
                file = File(DATA / f"gguf/{name}.gguf")
                file.fields = {key: each for key, each in file.fields.items() if not key.endswith("context_length")}
                file.write(self.path)
                got = self.tokenize("model.gguf", [{"text": each} for each in EXPECTED["texts"]])
                self.assertEqual([each["ids"][:-1] for each in got], rows)

    def test_chats_are_written_and_counted_as_from_the_folder(self):
        chat = [{"role": "user", "content": "the  fox?"}, {"role": "assistant", "content": "It sings, 12 times."}]
        examples = [{"messages": chat}, {"prompt": "a:", "completion": " b"}]
        for family in FAMILIES:
            with self.subTest(family):
                self.enter(family)
                self.assertEqual(self.tokenize("model.gguf", examples), self.tokenize("model", examples))
                self.assertEqual(self.generate(model="model.gguf")["text"], self.generate()["text"])

    def test_a_run_resumes_to_the_same_bits(self):
        flags = "--schedule constant --learning-rate 0.01 --warm-up 0"
        self.train(f"{flags} --epochs 2 --export whole.gguf", "model.gguf")
        self.train(f"{flags} --checkpoint out/run --export out/first.gguf", "model.gguf")
        self.train("--checkpoint out/run --epochs 2 --export out/first.gguf", "model.gguf")
        self.assertEqual((self.folder / "out/first.gguf").read_bytes(), (self.folder / "whole.gguf").read_bytes())

    def test_the_same_model_in_other_forms(self):
        loss, file = self.loss(), File(self.original)
        file.version = 2
        file.fields["general.alignment"] = entry(8)
        file.fields["llama.block_count"] = struct.pack("<Iq", 11, 2)
        file.fields["nested"] = struct.pack("<IIQ", LIST, LIST, 1) + struct.pack("<IQd", 12, 1, 0.5)
        file.write(self.folder / "blob", alignment=8)
        self.assertEqual(self.loss("blob"), loss)

        names = [f"m-0000{part}-of-00002.gguf" for part in (1, 2)]
        for part, name in enumerate(names):
            file = File(self.original)
            file.fields = ({} if part else file.fields) | {"split.no": entry(part), "split.count": entry(2)}
            file.tensors = dict(list(file.tensors.items())[part::2])
            file.write(self.folder / name)
        self.assertEqual(self.loss(names[0], "--merge --export joined.gguf"), loss)
        self.assertAlmostEqual(self.loss("joined.gguf"), loss, delta=1e-5)
        self.assertIn("name the first", self.refusal(f"generate {names[1]} --prompt a"))
        self.assertIn(
            "base model's own", self.refusal(f"train {names[0]} --input examples.jsonl --merge --export {names[1]}")
        )
        (self.folder / names[1]).unlink()
        self.assertIn(f"{names[1]}: cannot open", self.refusal(f"generate {names[0]} --prompt a"))

    def test_what_is_not_supported_is_refused_by_name(self):
        for key, value in [
            ("general.architecture", "phi3"),
            ("general.type", "mmproj"),
            ("llama.expert_count", 8),
            ("llama.final_logit_softcapping", 30.0),
            ("llama.attention.causal", False),
            ("llama.attention.sliding_window", 8),
            ("llama.rope.dimension_count", 4),
            ("llama.rope.scaling.type", "longrope"),
            ("llama.block_count", "two"),
            ("tokenizer.ggml.model", "t5"),
            ("tokenizer.ggml.pre", "deepseek-llm"),
        ]:
            with self.subTest(key):
                file = File(self.original)
                file.fields[key] = entry(value)
                file.write(self.path)
                self.assertIn(f"'{key}' is", self.refusal(f"{TRAIN} --export out.gguf"))

    def test_a_corrupt_file_is_refused(self):
        whole, query = self.original.read_bytes(), "blk.0.attn_q.weight"
        for size in 3, 20, 100, 5000, len(whole) - len(File(self.original).data) - 50, len(whole) - 40:
            self.path.write_bytes(whole[:size])
            self.assertIn("cut short" if size > 3 else "no GGUF file", self.refusal(TRAIN))
        tokens = whole.index(b"tokenizer.ggml.tokens") + 29
        for at, value, cause in [
            (4, 1, "version 1"),
            (4, 3 << 24, "big-endian"),
            (8, 1 << 60, "claims"),
            (tokens, 1 << 40, "claims"),
        ]:
            self.path.write_bytes(whole[:at] + struct.pack("<Q", value) + whole[at + 8 :])
            self.assertIn(cause, self.refusal(TRAIN))
        extents, kind, offset = File(self.original).tensors[query]
        for name, tensor, cause in [
            (query, [extents, 11, offset], f"'{query}' is stored as Q3_K"),
            (query, [extents, 8, offset], "not whole blocks of Q8_0"),
            (query, [extents, kind, offset + 32], "overlaps"),
            (query, [extents, kind, offset + 1], "not aligned"),
            (query, [extents, kind, 2**64 - 32], "cut short"),
            (query, [(1 << 40, 1 << 40), kind, offset], "claims the shape"),
            (query, [extents[::-1], kind, offset], f"'{query}' is [16, 32]; its metadata makes it [32, 16]"),
            ("blk.0.attn_gate.weight", [extents, kind, offset], "'blk.0.attn_gate.weight', which is not supported"),
            ("blk.2.attn_q.weight", [extents, kind, offset], f"lack '{query}'"),
        ]:
            with self.subTest(cause):
                file = File(self.original)
                del file.tensors[query]
                file.tensors[name] = tensor
                file.write(self.path)
                self.assertIn(cause, self.refusal(TRAIN))
        file = File(self.original)
        file.fields["llama.block_count"] = entry(1)
        file.write(self.path)
        self.assertIn("has no place", self.refusal(TRAIN))

    def test_mistakes_are_named_and_lose_nothing(self):
        shutil.copy(DATA / "gguf/llama_start.gguf", self.folder / "a.gguf")
        shutil.copy(DATA / "gguf/qwen3.gguf", self.folder)
        (self.folder / "link.gguf").symlink_to("model.gguf")
        from_folder = "train model --input examples.jsonl"
        for words, cause in [
            (f"{TRAIN} --export model.gguf", "is no adapter, so it is not written over"),
            (f"{from_folder} --export model.gguf", "is no adapter, so it is not written over"),
            (f"{TRAIN} --export link.gguf", "it is a link"),
            (f"{TRAIN} --export model.gguf --merge", "the base model's own"),
            (f"{TRAIN} --export a.gguf --merge", "is no model, so it is not written over"),
            (f"{TRAIN} --export out --merge", "ends in .gguf"),
            (f"{from_folder} --export out.gguf --merge", "is merged into a folder"),
            (f"{TRAIN} --export examples.jsonl/out.gguf", "must be a folder"),
            (f"{TRAIN} --history model.gguf", "two purposes"),
            (f"{TRAIN} --adapter a.gguf --history a.gguf", "two purposes"),
            (f"{TRAIN} --export out.gguf --checkpoint out.gguf", "two purposes"),
            (f"{TRAIN} --adapter model.gguf", "it is no adapter"),
            (f"{TRAIN} --max-length 300", "context_length is 256"),
            ("train a.gguf --input examples.jsonl", "it is an adapter"),
            ("generate qwen3.gguf --adapter a.gguf --prompt a", "that of this model, qwen3"),
            ("generate absent.gguf --prompt a", "cannot open"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.refusal(words))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
