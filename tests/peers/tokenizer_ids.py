"""Holds ingrain's token ids and decoded text to transformers'.

Usage: python -m tests.peers.tokenizer_ids TOKENIZE [FOLDER...] [--pipelines N] [--every-character]

TOKENIZE is tokenize.cpp, built. Beside the given folders it checks a small tokenizer of each style under several
configurations, and N random pipelines. Needs transformers and tokenizers.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer
from transformers.utils import logging

from tests.fixtures.tokenizer_styles import CORPUS, LLAMA3_WORDS, TEXTS, answers, write_json, write_styles

FRAGMENTS = [
    *CORPUS.split(),
    *" " * 30,
    *"\t\n\n\r\x0b\x0c\x00\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd",
    *"\u0301\u0308\u0323\u0327\u0345\u093c\u094d\u0e31\u20e3\u3099\u0dd9\u0dcf\u0dca\u0344\u0958\u2126",
    *"\u1100\u1161\u11a7\u11a8가각中文\u3007\uf900\U00020000\U0002b820\u30abー。、😀👍🏽🇩🇪\U0010ffff",
    *"İıſßẞΣςǅﬁﬆ\u212a²½Ⅷ٣①ª_‿$^`|~¿«—…▁Ġ'.,!?-0123456789",
    *["'s", "'S", "'ſ", "'LL", "n't", " do not", "  ", "    ", "\r\n", " \n ", "12345", "##", "<0x0A>", "<|"],  # noqa: RUF001
]


def random_texts(rng: random.Random, added: list[str], count: int) -> list[str]:
    pool = FRAGMENTS + rng.choices(added, k=30) if added else FRAGMENTS
    return ["".join(rng.choices(pool, k=rng.choice([1, 2, 3, 8, 20, 60]))) for _ in range(count)]


def differences(program: Path, folder: Path, reference: Any, questions: list[Any]) -> list[tuple[Any, Any, Any]]:
    lines = "".join(json.dumps(asked) + "\n" for asked in questions)
    run = subprocess.run([program, folder], input=lines.encode(), stdout=subprocess.PIPE, check=True)
    ours = [json.loads(line) for line in run.stdout.splitlines()]
    both = [(asked, got, answers(reference, asked)) for asked, got in zip(questions, ours, strict=True)]
    return [row for row in both if row[1] != row[2]]


def check(program: Path, folder: Path, count: int, runs: bool = False) -> bool:
    reference = AutoTokenizer.from_pretrained(folder)
    rng = random.Random(folder.name)
    questions: list[Any] = TEXTS + random_texts(rng, [str(t) for t in reference.added_tokens_decoder.values()], count)
    questions += [rng.choices(range(len(reference) + 2), k=12) for _ in range(count // 4)]
    questions += [unit * 20000 + "x" for unit in [" ", "\n", "a", "7", "!", " \n", "\u0323\u0301", "中"] if runs]
    wrong = differences(program, folder, reference, questions)
    print(f"{folder.name}: {len(wrong)} of {len(questions)} differ")
    for asked, got, wanted in sorted(wrong, key=lambda row: len(row[0]))[:2]:
        print(f"  {asked!a:.200}\n    ingrain      {got!a:.300}\n    transformers {wanted!a:.300}")
    return not wrong


def check_characters(program: Path, folder: Path) -> None:
    """Lists those that the two libraries' Unicode tables treat differently."""
    reference = AutoTokenizer.from_pretrained(folder)

    def probe(code: int) -> str:
        return f"a{chr(code)}\u0323's {chr(code)}1\u0301{chr(code)}'s"

    codes = [code for code in [*range(0x33480), *range(0xE0000, 0xE0200)] if not 0xD800 <= code < 0xE000]
    blocks = {"\n".join(map(probe, codes[at : at + 64])): codes[at : at + 64] for at in range(0, len(codes), 64)}
    suspects = [code for row in differences(program, folder, reference, list(blocks)) for code in blocks[row[0]]]
    wrong = [row[0][1] for row in differences(program, folder, reference, [probe(code) for code in suspects])]
    known = [f"{ord(letter):X}" for letter in wrong if unicodedata.category(letter) != "Cn"]
    print(
        f"{folder.name}: {len(wrong)} characters differ, {len(known)} of Unicode {unicodedata.unidata_version}:", *known
    )


def changed(source: Path, label: str, files: dict[str, dict[str, Any]]) -> Path:
    """A copy with members of its files replaced, or removed where the value is `...`."""
    folder = Path(shutil.copytree(source, source.with_name(f"{source.name}-{label}")))
    for file, members in files.items():
        path = folder / f"{file}.json"
        tree = (json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}) | members
        write_json(path, {key: value for key, value in tree.items() if value is not ...})
    return folder


def configurations(source: Path) -> Iterator[Path]:
    saved = source.with_name(f"{source.name}-saved")
    AutoTokenizer.from_pretrained(source).save_pretrained(saved)
    yield saved
    plain = {"tokenizer_class": "TokenizersBackend"}
    yield changed(saved, "plain", {"tokenizer_config": plain})
    settings: dict[str, dict[str, Any]] = {
        "plain": plain,
        "prefix": {"add_prefix_space": True, "legacy": True, "do_lower_case": False, "add_eos_token": True},
        "bare": {"add_prefix_space": False, "add_bos_token": False, "strip_accents": False},
        "split": {"split_special_tokens": True, "clean_up_tokenization_spaces": True, "tokenize_chinese_chars": False},
        "new": {"pad_token": "[new]", "zebra_token": "<z>", "ant_token": "<a>", "additional_special_tokens": ["the"]},
    }
    for label, members in settings.items():
        yield changed(source, label, {"tokenizer_config": members})
    mask = {"content": "<hole>", "lstrip": True, "rstrip": True, "normalized": False, "single_word": False}
    older = {"special_tokens_map": {"mask_token": mask, "additional_special_tokens": ["<x>"]}}
    yield changed(source, "older", {"tokenizer_config": {"added_tokens_decoder": ...}, **older})
    model_type = {"qwen": "qwen3", "gemma": "gemma3_text", "gpt2": "gpt2", "bert": "bert"}.get(source.name, "llama")
    yield changed(source, "typed", {"tokenizer_config": {"tokenizer_class": ...}, "config": {"model_type": model_type}})


def random_pipeline(source: Path, seed: int) -> Path:
    rng = random.Random(seed)

    def flags(*keys: str) -> dict[str, bool]:
        return {key: rng.random() < 0.5 for key in keys}

    def some(key: str, nodes: list[Any], most: int) -> dict[str, Any]:
        chosen = rng.sample(nodes, rng.randint(0, most))
        return {"type": "Sequence", key: [{"type": node} if isinstance(node, str) else node for node in chosen]}

    expressions = [
        LLAMA3_WORDS,
        r"\w+",
        r"[\w']+|\W",
        r"\b",
        r" {2,}",
        r"^.|.$",
        r"\p{Han}+|\h{,2}",
        r"[^\S\n]",
        r"\d*",
    ]
    patterns = [{"String": " "}, {"String": "e"}, *({"Regex": expression} for expression in expressions)]
    behaviors = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
    scheme = rng.choice(["always", "first", "never"])
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, **flags("split")}
    byte_level = {"type": "ByteLevel", **flags("add_prefix_space", "use_regex", "trim_offsets")}
    normalizers = [
        *["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"],
        {"type": "Strip", **flags("strip_left", "strip_right")},
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": rng.choice(patterns[:4]), "content": rng.choice(["▁", "th"])},
        {"type": "BertNormalizer", **flags("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")},
    ]
    splitters = [
        *["Whitespace", "WhitespaceSplit", "BertPreTokenizer", metaspace, byte_level],
        {"type": "Digits", **flags("individual_digits")},
        {"type": "Punctuation", "behavior": rng.choice(behaviors)},
        *({"type": "Split", "pattern": p, "behavior": rng.choice(behaviors), **flags("invert")} for p in patterns),
    ]
    replace = {"type": "Replace", "pattern": {"String": rng.choice(["▁", "he", "e t"])}, "content": " "}
    decoder = some(
        "decoders", ["ByteFallback", metaspace, replace, {"type": "WordPiece", "prefix": "##", **flags("cleanup")}], 2
    )
    strip = {"type": "Strip", "content": " ", "start": rng.randint(0, 2), "stop": 0}
    decoder["decoders"] += rng.choice([[], [strip], [byte_level, replace], [{"type": "Fuse"}, strip, replace]])

    tree = json.loads((source / "tokenizer.json").read_text(encoding="utf-8"))
    new = [
        {"id": 9000 + at, "content": content, **flags("single_word", "lstrip", "rstrip", "normalized", "special")}
        for at, content in enumerate(["<New>", "<New>s", "Café", "ssis", "o t"])
    ]
    for added in tree["added_tokens"] + new:  # transformers fails to skip a special token that normalising changes.
        added["normalized"] &= not added["special"]
    model = tree["model"] | (flags("fuse_unk", "byte_fallback", "ignore_merges") if source.name != "bert" else {})
    members = {
        "normalizer": some("normalizers", normalizers, 2),
        "pre_tokenizer": some("pretokenizers", splitters, 3),
        "decoder": rng.choice([decoder, decoder, decoder, None]),
        "added_tokens": tree["added_tokens"] + new,
        "model": model,
    }
    config = {"tokenizer_class": "TokenizersBackend", "added_tokens_decoder": {}}
    return changed(source, f"random{seed}", {"tokenizer": members, "tokenizer_config": config})


def main() -> None:
    parser = argparse.ArgumentParser(description="Holds ingrain's tokenizer to transformers.")
    parser.add_argument("program", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--pipelines", type=int, default=200)
    parser.add_argument("--every-character", action="store_true", help="only list the characters that differ")
    given = parser.parse_args()
    logging.set_verbosity_error()
    if given.every_character:
        for folder in given.folders:
            check_characters(given.program, folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        styles = write_styles(Path(scratch), CORPUS + " ".join(random_texts(random.Random(0), [], 300)), 1500)
        passed = [check(given.program, folder, 600, runs=True) for folder in given.folders + styles]
        passed += [check(given.program, folder, 150) for style in styles for folder in configurations(style)]
        passed += [
            check(given.program, random_pipeline(styles[seed % len(styles)], seed), 60)
            for seed in range(given.pipelines)
        ]
    print(f"{sum(passed)} of {len(passed)} tokenizers agree")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
