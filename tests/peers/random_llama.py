"""Writes a GGUF file of Llama 3.2 1B's shape with random Q4_0 weights and a vocabulary of its size, to measure with.

Usage: random_llama.py OUT.gguf    Needs the gguf package.
"""

import itertools
import string
import sys

import gguf
import numpy as np

WIDTH, HIDDEN, LAYERS, HEADS, KEY_HEADS, TOKENS = 2048, 8192, 16, 32, 8, 128256
LINEAR = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (WIDTH // HEADS * KEY_HEADS, WIDTH),
    "attn_v": (WIDTH // HEADS * KEY_HEADS, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}


def add_tokenizer(out: gguf.GGUFWriter) -> None:
    """Every run of letters is a token, the shorter first, with a merge for each way to cut it."""
    runs = ("".join(each) for size in range(2, 5) for each in itertools.product(string.ascii_lowercase, repeat=size))
    words = [*map(chr, range(33, 324)), *itertools.islice(runs, TOKENS - 293)]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("llama-bpe")
    out.add_token_list([*words, "<|begin_of_text|>", "<|end_of_text|>"])
    out.add_token_types([gguf.TokenType.NORMAL] * len(words) + [gguf.TokenType.CONTROL] * 2)
    out.add_token_merges([f"{each[:cut]} {each[cut:]}" for each in words for cut in range(1, len(each))])
    out.add_bos_token_id(TOKENS - 2)
    out.add_eos_token_id(TOKENS - 1)


def main(path: str) -> None:
    out, rng = gguf.GGUFWriter(path, "llama", use_temp_file=True), np.random.default_rng(0)
    out.add_block_count(LAYERS)
    out.add_context_length(131072)
    out.add_embedding_length(WIDTH)
    out.add_feed_forward_length(HIDDEN)
    out.add_head_count(HEADS)
    out.add_head_count_kv(KEY_HEADS)
    out.add_rope_freq_base(500000)
    out.add_layer_norm_rms_eps(1e-5)
    add_tokenizer(out)
    matrices = {f"blk.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in LINEAR.items()}
    for name, (rows, columns) in ({"token_embd": (TOKENS, WIDTH)} | matrices).items():
        blocks = rng.integers(0, 256, (rows, columns // 32, 18), np.uint8)
        blocks[..., :2] = rng.choice(np.float16([-0.004, 0.004]), (rows, columns // 32, 1)).view(np.uint8)
        out.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    for name in ["output", *(f"blk.{layer}.{each}" for layer in range(LAYERS) for each in ("attn", "ffn"))]:
        out.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])
