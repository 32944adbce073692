"""JAX, with the whole step under one `jit` and its state donated."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from .jax_layers import Layers
from .jax_models import MODELS
from .timing import Training, serve
from .workloads import LEARNING_RATE, Workload

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class State(NamedTuple):
    weights: list[Array]
    statistics: list[Array]
    first_moments: list[Array]
    second_moments: list[Array]
    steps: Array


def adam(state: State, gradients: list[Array]) -> State:
    steps = state.steps + 1
    first = [BETA1 * m + (1 - BETA1) * g for m, g in zip(state.first_moments, gradients, strict=True)]
    second = [BETA2 * v + (1 - BETA2) * g * g for v, g in zip(state.second_moments, gradients, strict=True)]
    correction = jnp.sqrt(1 - BETA2**steps)
    rate = LEARNING_RATE * correction / (1 - BETA1**steps)
    weights = [
        w - rate * m / (jnp.sqrt(v) + EPSILON * correction)
        for w, m, v in zip(state.weights, first, second, strict=True)
    ]
    return State(weights, state.statistics, first, second, steps)


def start(workload: Workload, _threads: int, _variant: str) -> Training:
    """XLA starts a thread for each core that the process may use, so the caller sets the count by pinning it."""
    model = MODELS[workload.name]
    random = np.random.default_rng(1)

    def random_values(shape: tuple[int, ...], integers: bool) -> Array:
        return jnp.asarray(random.integers(workload.outputs, size=shape) if integers else random.normal(size=shape))

    def loss_of(weights: list[Array], statistics: list[Array], x: Array, y: Array) -> tuple[Array, list[Array]]:
        net = Layers(weights, statistics)
        output = model(net, x)
        if workload.mse:
            return jnp.square(output - y).mean(), net.statistics
        return -jnp.take_along_axis(jax.nn.log_softmax(output), y[..., None], axis=-1).mean(), net.statistics

    def initial_state(x: Array) -> State:
        net = Layers()
        model(net, x)
        zeros = [jnp.zeros_like(weight) for weight in net.weights]
        return State(net.weights, net.statistics, zeros, zeros, jnp.zeros(()))

    def next_state(state: State, x: Array, y: Array) -> tuple[State, Array]:
        (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.weights, state.statistics, x, y)
        return adam(state._replace(statistics=statistics), gradients), loss

    inputs = random_values(workload.input_shape, integers=workload.tokens)
    targets = random_values(workload.target_shape, integers=not workload.mse)
    state: State = jax.jit(initial_state)(inputs)
    compiled = jax.jit(next_state, donate_argnums=0)

    def step() -> float:
        nonlocal state
        state, loss = compiled(state, inputs, targets)
        return float(loss)

    return Training(step, sum(weight.size for weight in state.weights))


if __name__ == "__main__":
    serve(start, jax.__version__)
