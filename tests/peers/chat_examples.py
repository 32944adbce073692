"""Holds `ingrain tokenize` to transformers on random chats, completions and texts, and on a long plain text.

Usage: chat_examples.py INGRAIN MODEL[:TEMPLATE]...    Needs transformers and jinja2.

MODEL is a folder with a tokenizer, and TEMPLATE a file that replaces its chat template. The place of each assistant's
turn is found otherwise than in ingrain: by rendering the chat again with stand-ins for that turn.
"""

import json
import random
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

WORDS = [
    *["the", "Hello", " ", "  ", "\n", "\n\n", "\t", "\r\n", "\u00a0", "1234567", "it's", ",", "assistant", "user"],
    *["cafe\u0301", "\u4f60\u597d", "\U0001f642", "{{ 1 }}", "<think>", "</think>", "[/INST]", "a" * 40],
]
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"z": {"type": "string"}, "a": [1.5]}}}]
Row = dict[str, Any]
chance = random.Random(1)


def some_text(words: list[str], most: int = 7) -> str:
    return "".join(chance.choices(words, k=chance.randrange(most)))


def some_chat(words: list[str]) -> Row:
    messages: list[Row] = [{"role": "system", "content": some_text(words)}] if chance.random() < 0.4 else []
    with_tools = chance.random() < 0.25
    for _ in range(chance.randint(1, 3)):
        messages.append({"role": "user", "content": some_text(words)})
        if with_tools and chance.random() < 0.5:
            call = {"type": "function", "function": {"name": "weather", "arguments": {"z": some_text(words)}}}
            messages.append({"role": "assistant", "content": some_text(words), "tool_calls": [call]})
            messages.append({"role": "tool", "content": some_text(words)})
        messages.append({"role": "assistant", "content": chance.choice([some_text(words), messages[-1]["content"]])})
    return {"messages": messages, "tools": TOOLS if with_tools else None}


def turn_range(tokenizer: Any, row: Row, position: int) -> tuple[int, int]:
    def rendered(messages: list[Row], prompt: bool = False) -> str:
        return str(tokenizer.apply_chat_template(messages, row["tools"], tokenize=False, add_generation_prompt=prompt))

    # What lies before the turn's header and after its first special token is the same in the real chat.
    messages = row["messages"]
    stand_ins = [[*messages[:position], {"role": "assistant", "content": x}, *messages[position + 1 :]] for x in "XY"]
    one, other = map(rendered, stand_ins)
    differs = next(at for at, letter in enumerate(one) if letter != other[at])
    question = [{"role": "user", "content": "?"}]
    header = rendered(question, prompt=True).removeprefix(rendered(question))
    begin = one.rindex(header, 0, differs) + len(header) if header else len(rendered(messages[:position]))
    specials = [str(token) for token in tokenizer.added_tokens_decoder.values() if token.special]
    end = min((one.index(token, differs), len(token)) for token in specials if token in one[differs:])
    return begin, len(rendered(messages)) - (len(one) - sum(end))


def expected(tokenizer: Any, row: Row) -> Row:
    if "messages" in row:
        ids = tokenizer.apply_chat_template(row["messages"], row["tools"])["input_ids"]
        text = tokenizer.apply_chat_template(row["messages"], row["tools"], tokenize=False)
        turns = [turn_range(tokenizer, row, at) for at, m in enumerate(row["messages"]) if m["role"] == "assistant"]
        # Some tokenizers leave a token's spaces out of its offsets, so each is taken to reach back to the one before.
        ends = [end for _, end in tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping]
        counts = [any(b < end and min(start, end - 1) < e for b, e in turns) for start, end in pairwise([0, *ends])]
    else:
        encoded = tokenizer(
            row.get("text", row.get("prompt", "") + row.get("completion", "")), return_offsets_mapping=True
        )
        ids = [*encoded.input_ids, tokenizer.eos_token_id]
        counts = [*("text" in row or end > len(row["prompt"]) for _, end in encoded.offset_mapping), True]
    return {"ids": ids, "labels": [id if counted else -100 for id, counted in zip(ids, counts, strict=True)]}


def check(program: str, folder: Path) -> bool:
    def tokenized(name: str, content: str) -> list[Row]:
        (folder / name).write_bytes(content.encode())
        length = "2048" if tokenizer.chat_template else "512"
        command = [program, "tokenize", str(folder), "--input", str(folder / name), "--max-length", length]
        return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]

    tokenizer = AutoTokenizer.from_pretrained(folder, model_max_length=10**9)
    specials = [str(token) for token in tokenizer.added_tokens_decoder.values() if token.special]
    words = WORDS + specials[:7]
    rows = [some_chat(words) for _ in range(150 if tokenizer.chat_template else 0)]
    rows += [{"prompt": some_text(words), "completion": some_text(words)} for _ in range(50)]
    rows += [{"text": some_text(words)} for _ in range(50)]
    cases = []
    for row in rows:
        try:
            cases.append((row, expected(tokenizer, row)))
        except TemplateError:  # The template has no place for tools.
            continue
    found = tokenized("rows.jsonl", "".join(json.dumps(row) + "\n" for row, _ in cases))
    wrong = [row for (row, wanted), got in zip(cases, found, strict=True) if wanted != got]

    runs = [word * 3000 for word in [" ", "\n", "7", "ab", "\u4f60"]]
    book = "".join(some_text(words, 4000) + run for run in runs * 2)
    ids = [id for example in tokenized("book.txt", book) for id in example["ids"]]
    whole = ids == expected(tokenizer, {"text": book})["ids"]
    print(
        f"{len(cases) - len(wrong)} of {len(cases)} lines agree; {len(ids)} ids of plain text",
        "agree" if whole else "DIFFER",
    )
    for row in wrong[:3]:
        print("  differs:", json.dumps(row))
    return whole and not wrong


def main(program: str, *models: str) -> int:
    failures = 0
    for model in models:
        source, _, template = model.partition(":")
        with tempfile.TemporaryDirectory() as scratch:
            for file in Path(source).iterdir():
                if not (template and file.name == "chat_template.jinja"):
                    (Path(scratch) / file.name).symlink_to(file.resolve())
            if template:
                (Path(scratch) / "chat_template.jinja").symlink_to(Path(template).resolve())
            print(model, end=": ", flush=True)
            failures += not check(program, Path(scratch))
    return failures


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
