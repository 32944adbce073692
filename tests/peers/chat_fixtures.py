"""Writes lines of data for each template in fixtures/data/chats, with the ids and labels that transformers gives them.

Usage: chat_fixtures.py. Needs transformers and jinja2.
"""

import json
from pathlib import Path

from chat_examples import WORDS, Row, expected, some_chat, some_text
from transformers import AutoTokenizer

DATA = Path(__file__).resolve().parent.parent / "fixtures/data"

if __name__ == "__main__":
    for template in sorted(DATA.glob("chats/*.jinja")):
        tokenizer = AutoTokenizer.from_pretrained(DATA / "tokenizers" / template.stem)
        tokenizer.chat_template = template.read_text(encoding="utf-8")
        words = [*WORDS[:-1], *[tokenizer.eos_token] * 3]
        rows: list[Row] = [some_chat(words) for _ in range(5)]
        rows += [{"prompt": some_text(words), "completion": some_text(words)} for _ in range(3)]
        rows += [{"text": some_text(words)}, {"text": "  "}]
        lines = [json.dumps(row | expected(tokenizer, row), separators=(",", ":")) + "\n" for row in rows]
        template.with_suffix(".jsonl").write_text("".join(lines), encoding="utf-8")
