"""transformers with peft, in float32 and with fused AdamW."""

import peft
import torch
import transformers

from .timing import Training, serve
from .workloads import LEARNING_RATE, Workload


def start(workload: Workload, threads: int, _variant: str) -> Training:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.manual_seed(1)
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
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=LEARNING_RATE, fused=True)
    ids = torch.randint(workload.outputs, workload.input_shape)

    def step() -> float:
        optimizer.zero_grad()
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return Training(step, sum(parameter.numel() for parameter in model.parameters()))


if __name__ == "__main__":
    serve(start, f"{peft.__version__} on transformers {transformers.__version__}")
