"""`ingrain train` and `generate` on small language models, against peft's results.

Usage: language_test.py INGRAIN [EXAMPLE]    The latter is the program of examples/chat_tuning.cpp.
"""

import json
import math
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, *EXAMPLE = (Path(each).resolve() for each in sys.argv[1:])
DATA = Path(__file__).resolve().parent.parent / "fixtures/data"
FAMILIES = ["llama", "qwen2", "qwen3", "gemma3_text", "gpt2"]
AS_PEFT = "--adapter start --epochs 4 --learning-rate 0.01 --max-gradient-norm 0.5"
TEMPLATE = (
    "{% for m in messages %}{{ bos_token + m.role }}\n{{ m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant\n{% endif %}"
)


def tensors_of(path):
    """Of a safetensors file: each tensor's type, shape and bytes."""
    content = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = {key: each for key, each in json.loads(content[8:start]).items() if key != "__metadata__"}
    return {
        key: (each["dtype"], each["shape"], content[start:][slice(*each["data_offsets"])])
        for key, each in header.items()
    }


def floats(tensor):
    return [value for (value,) in struct.iter_unpack("<f", tensor[2])]


class Commands(unittest.TestCase):
    def enter(self, family):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(DATA / "language" / family, self.folder, dirs_exist_ok=True)
        shutil.copy(DATA / "language/examples.jsonl", self.folder)
        self.expected = json.loads((self.folder / "expected.json").read_text())
        shutil.copytree(DATA / "tokenizers" / self.expected["tokenizer"], self.folder / "model", dirs_exist_ok=True)

    def setUp(self):
        self.enter("qwen3")

    def run_program(self, words, *more, status=0):
        done = subprocess.run(
            [PROGRAM, *words.split(), *more], cwd=self.folder, capture_output=True, text=True, errors="replace"
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def train(self, flags="", model="model", data="examples.jsonl"):
        lines = self.run_program(f"train {model} --input {data} --json {flags}").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def generate(self, flags="", model="model"):
        return json.loads(
            self.run_program(
                f"generate {model} --json --max-tokens 24 {flags} --prompt", self.expected["prompt"]
            ).stdout
        )

    def refusal(self, words):
        before = self.files()
        message = self.run_program(words, status=1).stderr
        self.assertEqual(self.files(), before)
        return message

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def adapter(self, folder):
        return tensors_of(self.folder / folder / "adapter_model.safetensors")

    def edit(self, file, **fields):
        path = self.folder / file
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def write(self, file, examples):
        (self.folder / file).write_text("".join(json.dumps(each) + "\n" for each in examples))


class LanguageModels(Commands):
    def test_each_family_trains_generates_and_merges_as_peft_does(self):
        for family in FAMILIES:
            with self.subTest(family):
                self.enter(family)
                for epoch, loss in zip(self.train(f"{AS_PEFT} --export out"), self.expected["losses"], strict=True):
                    self.assertAlmostEqual(epoch["loss"], loss, delta=1e-5)
                ours, theirs = self.adapter("out"), tensors_of(self.folder / "trained.safetensors")
                self.assertEqual(
                    {key: each[:2] for key, each in ours.items()}, {key: each[:2] for key, each in theirs.items()}
                )
                for key in theirs:
                    self.assertLess(math.dist(floats(ours[key]), floats(theirs[key])), 2e-5, key)
                self.assertEqual(self.generate()["ids"], self.expected["greedy"])
                self.assertEqual(self.generate("--adapter out")["ids"], self.expected["tuned_greedy"])

                self.train("--adapter out --learning-rate 0 --merge --export merged")
                names = [{path.name for path in (self.folder / each).iterdir()} for each in ("model", "merged")]
                self.assertEqual(*names)
                self.assertEqual(json.loads((self.folder / "merged/config.json").read_text())["dtype"], "float32")
                merged = self.train("--learning-rate 0", "merged")[0]["loss"]
                self.assertAlmostEqual(merged, self.expected["tuned_loss"], delta=1e-5)

    def test_the_older_spelling_of_a_config_is_the_same_model(self):
        self.enter("gemma3_text")
        scaling = {"type": "linear", "factor": 2.0}
        self.edit(
            "model/config.json", rope_parameters=None, rope_scaling=scaling, layer_types=None, sliding_window_pattern=2
        )
        self.assertAlmostEqual(self.train(AS_PEFT)[0]["loss"], self.expected["losses"][0], delta=1e-5)

    def test_defaults_learn_and_report(self):
        self.write("many.jsonl", [{"text": f"the quick brown fox {at}"} for at in range(200)])
        done = self.run_program(
            "train model --input many.jsonl --validation-split 0.1 --export out --history out/h.csv"
        )
        self.assertIn("adamw, learning rate 0.0002, warm-up 2, schedule cosine, max gradient norm 1,", done.stderr)
        self.assertRegex(done.stdout, r"tokens/s  \d+:\d\d:\d\d left")
        before = float(re.search(r"before training: (\S+)", done.stderr)[1])
        self.assertLess(float(re.search(r"validation_perplexity (\S+)", done.stdout)[1]), 0.99 * before)
        self.assertIn("validation_perplexity", (self.folder / "out/h.csv").read_text())
        config = json.loads((self.folder / "out/adapter_config.json").read_text())
        self.assertEqual((config["r"], config["lora_alpha"], len(config["target_modules"])), (8, 16, 7))
        self.assertEqual(len(self.adapter("out")), 2 * 7 * 2)

    def test_threads_and_a_budget_change_no_bit(self):
        self.edit("start/adapter_config.json", lora_dropout=0.25)
        losses = self.train(f"{AS_PEFT} --threads 1 --export one")
        self.assertGreater(abs(losses[0]["loss"] - self.expected["losses"][0]), 1e-4, "the adapter's dropout")
        flags = f"{AS_PEFT} --threads 3 --memory-budget"
        least = re.search(r"reaches is (\d+)", self.refusal(f"train model --input examples.jsonl {flags} 1"))[1]
        self.train(f"{flags} {least} --export three")
        self.assertEqual(self.adapter("one"), self.adapter("three"))

    def test_an_interrupted_run_resumes_to_the_same_bits(self):
        self.write("many.jsonl", [{"text": f"the lazy dog {at} sings"} for at in range(600)])
        flags = "--batch-size 2 --lora-rank 3 --lora-targets v_proj --max-length 9 --seed 5 --validation-split 0.1"
        self.train(f"{flags} --export whole", data="many.jsonl")
        command = f"train model --input many.jsonl --checkpoint run {flags}".split()
        with subprocess.Popen(
            [PROGRAM, *command], cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as first:
            self.assertIn(b"step 1 ", first.stdout.readline())
            first.send_signal(signal.SIGINT)
            self.assertIn(first.wait(), (0, 128 + signal.SIGINT))
        self.assertIn("another alpha", self.refusal("train model --input many.jsonl --checkpoint run --lora-alpha 2"))
        self.train("--checkpoint run --export resumed", data="many.jsonl")
        self.assertEqual(self.adapter("whole"), self.adapter("resumed"))
        self.train("--adapter whole --merge --export merged")
        self.assertIn("another model", self.refusal("train merged --input many.jsonl --checkpoint run"))

    def test_an_example_in_which_nothing_counts_adds_nothing(self):
        long = {"prompt": "the quick brown fox jumps over the dog", "completion": "yes"}
        self.write("both.jsonl", [{"text": "a"}, long, long])
        self.write("one.jsonl", [{"text": "a"}])
        self.write("none.jsonl", [long])
        flags = "--adapter start --max-length 4 --schedule constant --batch-size 2 --no-shuffle"
        self.train(f"{flags} --export both", data="both.jsonl")
        self.train(f"{flags} --export one", data="one.jsonl")
        self.assertEqual(self.adapter("both"), self.adapter("one"))
        self.assertIn("raise --max-length", self.refusal(f"train model --input none.jsonl {flags}"))

    def test_a_chat_is_learnt_through_its_template_and_ends(self):
        self.enter("llama")
        (self.folder / "model/chat_template.jinja").write_text(TEMPLATE)
        chat = [{"role": "user", "content": self.expected["prompt"]}, {"role": "assistant", "content": "the"}]
        self.write("chats.jsonl", [{"messages": chat}])
        self.train("--epochs 100 --learning-rate 0.01 --export out", data="chats.jsonl")
        answer = self.generate("--adapter out")
        self.assertEqual(answer["text"], "the")
        self.assertGreater(answer["tokens_per_second"], 0)
        self.assertEqual(
            self.run_program("generate model --adapter out --prompt", self.expected["prompt"]).stdout, "the\n"
        )
        self.assertEqual(self.generate("--raw")["ids"], self.expected["greedy"])
        for example in EXAMPLE:
            self.write("chats.jsonl", [{"messages": chat}] * 20)
            done = subprocess.run(
                [example, "model", "chats.jsonl", "own", "hello"], cwd=self.folder, capture_output=True, check=True
            )
            self.assertIn(b"validation_perplexity", done.stdout)
            self.assertEqual(self.adapter("own").keys(), self.adapter("out").keys())

    def test_sampling_follows_its_seed(self):
        drawn = [self.generate(f"--temperature 1.5 --top-p 0.9 --seed {seed}")["ids"] for seed in (1, 1, 2)]
        self.assertEqual(drawn[0], drawn[1])
        self.assertNotEqual(drawn[0], drawn[2])
        self.assertEqual(self.generate("--temperature 1.5 --top-p 0")["ids"], self.expected["greedy"])

    def test_a_token_without_an_embedding_is_refused_before_training(self):
        self.edit("model/tokenizer_config.json", additional_special_tokens=[f"<new{at}>" for at in range(4)])
        self.train()
        self.write("new.jsonl", [{"text": "a"}, {"text": "a <new3>"}])
        (self.folder / "new.txt").write_text("a\nb <new3> c\n")
        for data in "new.jsonl", "new.txt":
            self.assertIn("line 2: its token '<new3>'", self.refusal(f"train model --input {data} --export out"))
        self.assertIn("embeddings for only 490", self.refusal("generate model --prompt <new3>"))

    def test_a_checkpoint_does_not_pass_for_another_adapter(self):
        self.train("--adapter start --checkpoint run --export out")
        again = "--checkpoint run --epochs 2 --adapter"
        self.assertIn("did not begin with", self.refusal(f"train model --input examples.jsonl {again} out"))
        self.assertEqual(len(self.train(f"{again} ./start/")), 1)
        (self.folder / "start").rename(self.folder / "moved")
        self.assertEqual(len(self.train("--checkpoint run --epochs 3 --adapter moved")), 1)

    def test_quantised_weights_resume_as_they_began_and_merge_into_the_originals(self):
        self.enter("llama")
        frozen = "--adapter start --learning-rate 0"
        choices = "", "--weights int8", "--weights int4"
        plain, int8, int4 = (self.train(f"{frozen} {each}")[0]["loss"] for each in choices)
        self.assertTrue(0 < abs(int8 - plain) < abs(int4 - plain) < 0.05 * plain, (plain, int8, int4))
        self.assertEqual(self.generate("--weights int8")["ids"][:4], self.expected["greedy"][:4])

        flags = "--adapter start --schedule constant --learning-rate 0.01"
        self.train(f"{flags} --weights int4 --epochs 2 --export whole")
        self.train(f"{flags} --weights int4 --checkpoint run")
        self.train(f"{flags} --checkpoint plain")
        again = "train model --input examples.jsonl --epochs 2 --weights int8 --checkpoint"
        self.assertIn("its run has --weights int4", self.refusal(f"{again} run"))
        self.assertIn("its run has no --weights", self.refusal(f"{again} plain"))
        self.train("--checkpoint run --epochs 2 --export resumed")
        self.assertEqual(self.adapter("whole"), self.adapter("resumed"))

        self.train(f"{frozen} --merge --export merged")
        self.train(f"{frozen} --weights int4 --merge --export from_int4")
        for shard in (self.folder / "model").glob("*.safetensors"):
            self.assertEqual(*(tensors_of(self.folder / each / shard.name) for each in ("merged", "from_int4")))

    def test_integer_arithmetic_trains_as_floats_do_and_a_checkpoint_keeps_it(self):
        self.enter("llama")
        flags = "--weights int8 --adapter start --schedule constant --learning-rate 0.01"
        expected = self.train(f"{flags} --epochs 3 --export floats")
        found = self.train(f"{flags} --epochs 3 --arithmetic integer --threads 2 --export whole")
        for ours, theirs in zip(found, expected, strict=True):
            self.assertAlmostEqual(ours["loss"], theirs["loss"], delta=1e-3)
        self.assertNotEqual(self.adapter("whole"), self.adapter("floats"))
        self.train(f"{flags} --arithmetic integer --threads 1 --checkpoint run")
        self.train("--checkpoint run --epochs 3 --export resumed")
        self.assertEqual(self.adapter("whole"), self.adapter("resumed"))
        self.assertEqual(self.generate("--arithmetic integer")["ids"][:4], self.expected["greedy"][:4])

    def test_an_adapter_with_a_template_of_its_own_is_pointed_out(self):
        shutil.copytree(DATA / "tokenizers/qwen", self.folder / "start", dirs_exist_ok=True)
        (self.folder / "start/chat_template.jinja").write_text(TEMPLATE.replace("bos_token", "eos_token"))
        commands = "generate model --adapter start --prompt a", "train model --adapter start --input examples.jsonl"
        for words in commands:
            self.assertIn("writes chats in another way", self.run_program(words).stderr)
        shutil.copy(self.folder / "start/chat_template.jinja", self.folder / "model")
        for words in commands:
            self.assertNotIn("writes chats in another way", self.run_program(words).stderr)
        self.assertIn("--adapter", self.run_program("generate model --prompt a --adapter", "", status=105).stderr)

    def test_a_tied_weight_may_have_the_name_of_the_head(self):
        path, name = self.folder / "model/model.safetensors", b'"model.embed_tokens.weight"'
        path.write_bytes(path.read_bytes().replace(name, b'"lm_head.weight"'.ljust(len(name))))
        self.assertEqual(self.generate()["ids"], self.expected["greedy"])
        self.train("--learning-rate 0 --merge --export merged")
        self.assertEqual(self.generate(model="merged")["ids"], self.expected["greedy"])

    def test_a_merged_model_names_its_type_and_keeps_its_template_for_tools(self):
        path, tools = self.folder / "model/config.json", "additional_chat_templates/tool_use.jinja"
        path.write_text(json.dumps({key: each for key, each in json.loads(path.read_text()).items() if key != "dtype"}))
        (self.folder / "model" / tools).parent.mkdir()
        (self.folder / "model" / tools).write_text(TEMPLATE)
        self.train("--merge --export merged")
        self.assertEqual(json.loads((self.folder / "merged/config.json").read_text())["dtype"], "float32")
        self.assertEqual((self.folder / "merged" / tools).read_text(), TEMPLATE)

    def test_a_way_of_generating_that_is_not_supported_is_refused_by_name(self):
        for field, value in [("typical_p", 0.5), ("stop_strings", ["a"]), ("eta_cutoff", 0.1), ("num_beams", 2)]:
            self.edit("model/generation_config.json", **{field: value})
            self.assertIn(field, self.refusal("generate model --prompt a"))
            self.edit("model/generation_config.json", **{field: None})
        self.edit("model/generation_config.json", typical_p=1.0, num_beams=1, eta_cutoff=0.0)
        self.assertEqual(self.generate()["ids"], self.expected["greedy"])

    def test_what_is_not_supported_is_refused_by_name(self):
        for file, field, value in [
            ("model/config.json", "model_type", "mixtral"),
            ("model/config.json", "quantization_config", {"bits": 4}),
            ("model/config.json", "final_logit_softcapping", 30.0),
            ("model/config.json", "partial_rotary_factor", 0.5),
            ("model/config.json", "hidden_act", "mish"),
            ("model/config.json", "rope_scaling", {"rope_type": "longrope"}),
            ("model/config.json", "layer_types", ["full_attention", "linear_attention"]),
            ("model/config.json", "num_hidden_layers", "two"),
            ("start/adapter_config.json", "use_dora", True),
            ("start/adapter_config.json", "modules_to_save", ["lm_head"]),
            ("start/adapter_config.json", "init_lora_weights", "pissa"),
        ]:
            with self.subTest(field):
                self.enter("qwen3")
                self.edit(file, **{field: value})
                named = "longrope" if field == "rope_scaling" else field
                self.assertIn(named, self.refusal("train model --input examples.jsonl --adapter start --export out"))

    def test_mistakes_are_named_and_lose_nothing(self):
        train = "train model --input examples.jsonl"
        shutil.copytree(DATA / "language/llama/start", self.folder / "foreign")
        (self.folder / "cache/snapshots").mkdir(parents=True)
        (self.folder / "linked").mkdir()
        (self.folder / "linked/model.safetensors").symlink_to("../model/model.safetensors")
        for words, cause in [
            (f"{train} --export model", "it holds config.json"),
            (f"{train} --export model --merge", "the base model's own"),
            (f"{train} --export linked --merge", "the base model's own"),
            (f"{train} --export start --merge", "it holds adapter_config.json"),
            (f"{train} --export examples.jsonl", "must be a folder"),
            (f"{train} --history examples.jsonl", "two purposes"),
            (f"{train} --checkpoint model/model.safetensors", "no ingrain checkpoint"),
            (f"{train} --export run/out --checkpoint run", "needs a folder there"),
            (f"{train} --merge", "--merge needs --export"),
            (f"{train} --lora-targets query", "q_proj, k_proj"),
            (f"{train} --adapter start --lora-rank 4", "its own rank"),
            (f"{train} --adapter foreign", "another model"),
            (f"{train} --classes 3", "--classes is not for a language model"),
            ("train start --input examples.jsonl", "it is an adapter"),
            ("train cache --input examples.jsonl", "a folder in its snapshots/"),
            ("train model/config.json --input examples.jsonl", "name its folder"),
            ("train model.onnx --input examples.jsonl --merge", "--merge is for a language model"),
            ("generate model --prompt a --top-p 2", "top_p"),
            ("generate model --prompt " + "z" * 300, "the context holds 256"),
        ]:
            with self.subTest(words[:70]):
                self.assertIn(cause, self.refusal(words))
        self.edit("model/config.json", intermediate_size=21)
        self.assertIn("is [20, 16]; its config makes it [21, 16]", self.refusal(train))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
