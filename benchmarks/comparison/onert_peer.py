"""onert's `train` backend. It has no batch or layer normalisation, which leaves it three of the workloads."""

import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from onert.experimental import train

from .onert_models import MODELS, Circle
from .timing import Training, serve
from .workloads import LEARNING_RATE, Workload


def start(workload: Workload, _threads: int, _variant: str) -> Training:
    """onert takes the number of threads from NUM_THREADS."""
    random = np.random.default_rng(1)
    batch = workload.input_shape[0]
    model = Circle(workload.input_shape[1:], random)
    MODELS[workload.name](model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.circle")
        path.write_bytes(model.to_bytes())
        session = train.session(str(path))
    optimizer = train.optimizer.Adam(LEARNING_RATE)
    loss = train.losses.MeanSquaredError() if workload.mse else train.losses.CategoricalCrossentropy()
    session.compile(optimizer, loss, batch_size=batch)

    inputs = random.standard_normal(workload.input_shape, np.float32)
    if workload.mse:
        targets = random.standard_normal(workload.target_shape, np.float32)
    else:
        targets = np.eye(workload.outputs, dtype=np.float32)[random.integers(workload.outputs, size=batch)]
    outputs = np.empty_like(targets)
    native = session.session  # The wrapper's train_step would add checks and an allocation to every step.

    def step() -> float:
        native.train_set_input(0, inputs)
        native.train_set_expected(0, targets)
        native.train_set_output(0, outputs)
        native.train(update_weights=True)
        return float(native.train_get_loss(0))

    return Training(step, model.parameters)


if __name__ == "__main__":
    serve(start, version("onert"))
