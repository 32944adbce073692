"""PyTorch with fused Adam. A variant joins `eager` or `compiled` and, optionally, `channels_last` with a plus."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .timing import Training, serve
from .torch_models import MODELS, random_batch
from .workloads import LEARNING_RATE, Workload


def start(workload: Workload, threads: int, variant: str) -> Training:
    choices = variant.split("+")
    # As ingrain does: gradients vanish once the one batch is learnt. Threads that start later inherit this.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    inputs, targets = random_batch(workload)
    model = MODELS[workload.model]()
    if workload.images:
        memory_format = torch.channels_last if "channels_last" in choices else torch.contiguous_format
        # With one channel, `contiguous` would leave strides from which PyTorch cannot tell the format.
        inputs = inputs.permute(0, 3, 1, 2).clone(memory_format=memory_format)
        model.to(memory_format=memory_format)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, fused=True)
    criterion = functional.mse_loss if workload.mse else functional.cross_entropy

    def loss_of(x: Tensor, y: Tensor) -> Tensor:
        return criterion(model(x), y)

    forward: Callable[[Tensor, Tensor], Tensor] = torch.compile(loss_of) if "compiled" in choices else loss_of

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(inputs, targets)
        torch.autograd.backward(loss)
        optimizer.step()
        return float(loss.item())

    return Training(step, sum(parameter.numel() for parameter in model.parameters()))


if __name__ == "__main__":
    serve(start, torch.__version__)
