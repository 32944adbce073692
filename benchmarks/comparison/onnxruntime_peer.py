"""ONNX Runtime's training build, on the PyTorch models. Its AdamW has no decay by default, which makes it Adam."""

import io
import os
import zlib
from pathlib import Path

import onnx
import onnxruntime
import torch
from onnxruntime.training import api, artifacts, onnxblock

from . import torch_models
from .timing import Training, serve
from .workloads import LEARNING_RATE, Workload

# From 17 on, layer normalisation is exported without the statistics that its gradient needs. Below, it is exported
# in parts, which ONNX Runtime fuses.
OPSET = 16


def artifacts_for(workload: Workload, example: torch.Tensor) -> Path:
    """Returns the folder of the training graph, the optimizer's graph and the first weights."""
    model = torch_models.MODELS[workload.name]()
    sources = Path(__file__).read_text() + Path(torch_models.__file__).read_text()
    key = zlib.crc32(f"{workload}{model}{sources}{onnxruntime.__version__}{onnx.__version__}".encode())
    folder = Path(os.environ["ARTIFACTS_CACHE"], f"{workload.name}-{key:x}")
    if (folder / "optimizer_model.onnx").exists():  # It is written last.
        return folder

    exported = io.BytesIO()
    mode = torch.onnx.TrainingMode.TRAINING
    torch.onnx.export(
        model, (example,), exported, dynamo=False, training=mode, do_constant_folding=False, opset_version=OPSET
    )
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)  # It keeps a temporary model in the working folder.
    artifacts.generate_artifacts(
        onnx.load_from_string(exported.getvalue()),
        requires_grad=[name for name, _ in model.named_parameters()],
        frozen_params=[name for name, buffer in model.named_buffers() if buffer.is_floating_point()],
        loss=artifacts.LossType.MSELoss if workload.mse else artifacts.LossType.CrossEntropyLoss,
        optimizer=onnxblock.optim.AdamW(eps=1e-8, weight_decay=0.0),
        artifact_directory=folder,
    )
    return folder


def start(workload: Workload, threads: int, _variant: str) -> Training:
    inputs, targets = torch_models.random_batch(workload)
    if workload.images:
        inputs = inputs.permute(0, 3, 1, 2).contiguous()
    folder = artifacts_for(workload, inputs)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # As ingrain does.
    # The model and the optimizer each have a pool, whose idle threads would spin on the cores that the other needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    state = api.CheckpointState.load_checkpoint(folder / "checkpoint")
    module = api.Module(folder / "training_model.onnx", state, session_options=options)
    optimizer = api.Optimizer(folder / "optimizer_model.onnx", module)
    optimizer.set_learning_rate(LEARNING_RATE)
    batch = inputs.numpy(), targets.numpy()

    def step() -> float:
        module.lazy_reset_grad()
        loss = module(*batch)
        optimizer.step()
        return float(loss)

    return Training(step, module.get_parameters_size(trainable_only=True))


if __name__ == "__main__":
    serve(start, onnxruntime.__version__)
