"""Holds ingrain's work on GGUF files to llama.cpp's, whose programs must be on the PATH. Needs the gguf package.

Usage: llama_cpp.py INGRAIN ids MODEL.gguf...                    the ids of random texts, against llama-tokenize
       llama_cpp.py INGRAIN greedy MODEL.gguf...                 greedy text, against llama-completion
       llama_cpp.py INGRAIN gain TEXT BASE MODEL.gguf [FLAG...]  trains on BASE, a folder or the GGUF file itself
       llama_cpp.py INGRAIN families                             `gain` for each small model in tests/fixtures

`gain` holds out the end of the text, and has both programs score the same tokens of it with and without the adapter.
"""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf

DATA = Path(__file__).resolve().parents[1] / "fixtures/data"
FRAGMENTS = [
    *[
        "the",
        "The",
        "quick",
        "fox",
        "unbelievable",
        "HTMLParser",
        "naïve",
        "привет",
        "你好世界",
        "한국어",
        "🙂",
        "👍🏽",
    ],
    *[
        "'s",
        "'S",
        "'LL",
        "n't",
        "  ",
        "    ",
        "\r\n",
        " \n ",
        "\n\n\n",
        "12345",
        "3.14",
        "->",
        "▁",
        "Ġ",
        "<0x0A>",
        "<|",
    ],
    *" " * 20,
    *"\t\n\xa0\u2003\u3000\u200d²٣_$^`|~¿«—…'.,!?/-0123456789",
]
PROMPTS = ["The capital of France is", "def fibonacci(n):", "Once upon a time, there was"]


def output(*command: object, errors: bool = False) -> str:
    done = subprocess.run([str(each) for each in command], capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        sys.exit(done.stderr.decode(errors="replace")[-2000:])
    return (done.stdout + (done.stderr if errors else b"")).decode(errors="replace")


def field(model: Path, key: str) -> list:
    return gguf.GGUFReader(model).fields[f"tokenizer.ggml.{key}"].contents()


def their_ids(model: Path, text: Path) -> list[int]:
    return json.loads(output("llama-tokenize", "-m", model, "-f", text, "--ids", "--no-escape", "--log-disable"))


def our_examples(program: str, model: Path, data: Path, *flags: object) -> list[list[int]]:
    return [
        json.loads(line)["ids"] for line in output(program, "tokenize", model, "--input", data, *flags).splitlines()
    ]


def ids(program: str, model: Path, scratch: Path) -> bool:
    text, rng = scratch / "random.txt", random.Random(0)
    ends = ["<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<s>", "<end_of_turn>"]
    text.write_bytes(("a" + "".join(rng.choices(FRAGMENTS + ends, k=30000)) + "a").encode())
    theirs, ours = their_ids(model, text), [each for part in our_examples(program, model, text) for each in part][:-1]
    same = next((at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), len(ours))
    print(
        f"{model.name}: the first {same} of {len(theirs)} ids are equal", ours[same : same + 4], theirs[same : same + 4]
    )
    return ours == theirs


def greedy(program: str, model: Path, _: Path) -> bool:
    """For files of floats. On quantised weights llama.cpp rounds its activations too, so close choices differ."""
    same = 0
    for prompt in PROMPTS:
        ours = output(program, "generate", model, "--raw", "--prompt", prompt, "--max-tokens", 24, "--temperature", 0)
        flags = ["-n", 24, "-c", 256, "-t", 1, "--temp", 0, "-no-cnv", "--no-display-prompt", "--no-warmup"]
        theirs = output("llama-completion", "-m", model, "-p", prompt, *flags).replace(" [end of text]", "")
        same += ours.strip() == theirs.strip()
        if ours.strip() != theirs.strip():
            print(f"  ingrain   {ours!r}\n  llama.cpp {theirs!r}")
    print(f"{model.name}: {same} of {len(PROMPTS)} texts are equal")
    return same == len(PROMPTS)


def write_as_scored(program: str, model: Path, text: Path, context: int, target: Path) -> int:
    """llama-perplexity scores the second half of each chunk, and puts bos_token in place of its first token."""
    every, spellings = their_ids(model, text), field(model, "tokens")
    chunks = [every[at : at + context] for at in range(0, len(every) - context + 1, context)]
    framed = spellings[every[0]].startswith("<")
    chunks = [[every[0], *each[1:]] for each in chunks] if framed else chunks

    def spelt(part: list[int]) -> str:
        return re.sub(
            r"Ġ|▁|<0x(..)>", lambda found: chr(int(found[1] or "20", 16)), "".join(spellings[each] for each in part)
        )

    cut = context // 2 + 1
    rows = [{"prompt": spelt(each[framed:cut]), "completion": spelt(each[cut:])} for each in chunks]
    target.write_text("".join(json.dumps(each) + "\n" for each in rows))
    assert our_examples(program, model, target, "--max-length", context) == chunks, "a chunk has other ids on its own"
    return len(chunks)


def their_perplexity(model: Path, text: Path, context: int, flags: list) -> float:
    """A short run may end before its log has been written, and is then repeated."""
    sizes = ["-c", context, "-b", context, "-t", 1, "--no-warmup"]
    for _ in range(10):
        report = output("llama-perplexity", "-m", model, "-f", text, *sizes, *flags, errors=True)
        if found := re.search(r"PPL = (\S+)", report):
            return float(found[1])
    sys.exit(report[-2000:])


def gain(program: str, text: str, base: Path, model: Path, flags: list[str], scratch: Path, context: int = 128) -> bool:
    words = re.sub(r"[^!-~]+", " ", text).split()
    kept, held, scored, tuned = (scratch / each for each in ("kept.txt", "held.txt", "held.jsonl", "adapter.gguf"))
    kept.write_text(" ".join(words[: -len(words) // 5]))
    held.write_text(" ".join(words[-len(words) // 5 :]))
    chunks = write_as_scored(program, model, held, context, scored)
    assert chunks > 1, "llama-perplexity needs a longer text"
    output(program, "train", base, "--input", kept, "--max-length", context, "--export", tuned, *flags)
    ours, theirs = [], []
    for adapter in [], [tuned]:
        still = ["--learning-rate", 0, "--max-length", context, "--batch-size", chunks, "--json"]
        report = output(
            program, "train", base, "--input", scored, *still, *(["--adapter", *adapter] if adapter else [])
        )
        ours.append(math.exp(json.loads(report)["loss"]))
        theirs.append(their_perplexity(model, held, context, ["--lora", *adapter] if adapter else []))
    print(
        f"{base.name}: ingrain {ours[0]:.3f} to {ours[1]:.3f};",
        f"llama.cpp on {model.name} {theirs[0]:.3f} to {theirs[1]:.3f}",
    )
    # llama.cpp rounds its activations, and its weights may be coarser than those that were trained on.
    return ours[1] < ours[0] and math.isclose(math.log(theirs[1] / theirs[0]), math.log(ours[1] / ours[0]), rel_tol=0.2)


def families(program: str, scratch: Path) -> list[bool]:
    text = " ".join(random.Random(0).choices(["the lazy fox sings", "a model learns from the text"], k=200))
    models = [DATA / f"gguf/{each}.gguf" for each in ("llama", "qwen2", "qwen3", "gemma3_text", "gpt2", "blocks")]
    return [
        gain(program, text, each, each, ["--epochs", "10", "--learning-rate", "0.01"], scratch, 64) for each in models
    ]


def main(program: str, check: str, words: list[str], scratch: Path) -> list[bool]:
    if check == "families":
        return families(program, scratch)
    if check == "gain":
        return [gain(program, Path(words[0]).read_text(), Path(words[1]), Path(words[2]), words[3:], scratch)]
    return [{"ids": ids, "greedy": greedy}[check](program, Path(each), scratch) for each in words]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not all(main(sys.argv[1], sys.argv[2], sys.argv[3:], Path(temporary))))
