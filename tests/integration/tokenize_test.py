"""`ingrain tokenize`, on a folder with only a tokenizer and a template. Usage: tokenize_test.py INGRAIN"""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv.pop(1)
DATA = Path(__file__).resolve().parent.parent / "fixtures/data"
CHATS = DATA / "chats/qwen.jsonl"
ROWS = [json.loads(line) for line in CHATS.read_text(encoding="utf-8").splitlines()]


class TokenizeTest(unittest.TestCase):
    def setUp(self):
        self.model = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(DATA / "tokenizers/qwen", self.model, dirs_exist_ok=True)
        shutil.copy(DATA / "chats/qwen.jinja", self.model / "chat_template.jinja")

    def run_program(self, data, *flags):
        command = [PROGRAM, "tokenize", self.model, "--input", data, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def assert_cut_to(self, length, *flags):
        done = self.run_program(CHATS, *flags)
        wanted = [{"ids": row["ids"][:length], "labels": row["labels"][:length]} for row in ROWS]
        self.assertEqual([json.loads(line) for line in done.stdout.splitlines()], wanted)
        cut = sum(len(row["ids"]) > length for row in ROWS)
        self.assertRegex(done.stderr, f"{cut} of {len(ROWS)} examples were cut to {length} tokens" if cut else "^$")

    def test_it_prints_each_example_and_says_how_many_were_cut(self):
        self.assert_cut_to(1024)
        self.assert_cut_to(9, "--max-length", "9")

    def test_the_length_is_held_to_the_models_positions(self):
        for key in ["max_position_embeddings", "n_positions"]:
            (self.model / "config.json").write_text(json.dumps({key: 12}))
            self.assert_cut_to(12)
            self.assert_cut_to(12, "--max-length", "12")
            done = self.run_program(CHATS, "--max-length", "13")
            self.assertEqual(done.returncode, 1)
            self.assertIn(f"{key} is 12", done.stderr)

    def test_nothing_is_printed_if_a_line_is_bad(self):
        (self.model / "bad.jsonl").write_text('{"text": "a"}\n{"question": "b"}\n')
        done = self.run_program(self.model / "bad.jsonl")
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("bad.jsonl: line 2: it has 'question'", done.stderr)


if __name__ == "__main__":
    unittest.main()
