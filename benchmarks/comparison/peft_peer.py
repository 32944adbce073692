"""transformers, with peft where an adapter trains, in float32 and with a fused optimizer."""

from collections.abc import Callable

import peft
import torch
import transformers
from torch import Tensor, nn

from .timing import Training, serve
from .workloads import Workload

Model = tuple[nn.Module, Callable[[], Tensor]]
"""With its loss on a random batch."""


def minilm(workload: Workload) -> Model:
    config = transformers.BertConfig(
        vocab_size=30_522,
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=6,
        num_attention_heads=12,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    body = transformers.BertModel(config, add_pooling_layer=False)
    head = nn.Linear(config.hidden_size, workload.outputs)
    ids = torch.randint(config.vocab_size, workload.input_shape)
    labels = torch.randint(workload.outputs, workload.target_shape)

    def loss() -> Tensor:
        return nn.functional.cross_entropy(head(body(input_ids=ids).last_hidden_state.mean(1)), labels)

    return nn.ModuleList([body, head]), loss


def smollm2(workload: Workload) -> Model:
    config = transformers.LlamaConfig(
        vocab_size=workload.outputs,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
        use_cache=False,
    )
    adapter = peft.LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"])
    model = peft.get_peft_model(transformers.LlamaForCausalLM(config), adapter)
    ids = torch.randint(workload.outputs, workload.input_shape)
    return model, lambda: model(input_ids=ids, labels=ids).loss


def start(workload: Workload, threads: int, _variant: str) -> Training:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.manual_seed(1)
    model, loss_of_batch = {"minilm": minilm, "smollm2": smollm2}[workload.name](workload)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rule = torch.optim.AdamW if workload.lora else torch.optim.Adam
    optimizer = rule(trained, lr=workload.learning_rate, fused=True)

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of_batch()
        torch.autograd.backward(loss)
        optimizer.step()
        return float(loss.item())

    return Training(step, sum(parameter.numel() for parameter in model.parameters()))


if __name__ == "__main__":
    serve(start, f"{peft.__version__} on transformers {transformers.__version__}")
