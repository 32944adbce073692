"""Just enough of a layer library to write the workloads in plain JAX. Images are NHWC."""

import math
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

EPSILON = 1e-5
MOMENTUM = 0.1


class Layers:
    """One pass through a model. Layers take their arrays in order, and make those that were not given."""

    def __init__(self, weights: Sequence[Array] = (), statistics: Sequence[Array] = ()) -> None:
        self.weights: list[Array] = []
        self.statistics: list[Array] = []
        """Batch norm's running means and variances, after this pass."""
        self._given_weights = iter(weights)
        self._given_statistics = iter(statistics)
        self._random = np.random.default_rng(1)

    def _weight(self, make: Callable[[], Array]) -> Array:
        given = next(self._given_weights, None)
        self.weights.append(make() if given is None else given)
        return self.weights[-1]

    def _uniform(self, shape: tuple[int, ...], fan_in: int) -> Array:
        return self._weight(lambda: jnp.asarray(self._random.uniform(-1, 1, shape) / math.sqrt(fan_in), jnp.float32))

    def _track(self, value: Array, start: float) -> None:
        self.statistics.append((1 - MOMENTUM) * next(self._given_statistics, start) + MOMENTUM * value)

    def _normalise(self, x: Array, mean: Array, variance: Array) -> Array:
        scale = self._weight(lambda: jnp.ones(x.shape[-1]))
        shift = self._weight(lambda: jnp.zeros(x.shape[-1]))
        return (x - mean) * (lax.rsqrt(variance + EPSILON) * scale) + shift

    def table(self, rows: int, width: int, deviation: float) -> Array:
        return self._weight(lambda: jnp.asarray(self._random.normal(0, deviation, (rows, width)), jnp.float32))

    def dense(self, x: Array, units: int) -> Array:
        inputs = x.shape[-1]
        return x @ self._uniform((inputs, units), inputs) + self._uniform((units,), inputs)

    def conv(
        self,
        x: Array,
        filters: int,
        kernel: tuple[int, int],
        stride: int = 1,
        padding: tuple[int, int] = (0, 0),
        groups: int = 1,
        bias: bool = True,
    ) -> Array:
        window = (*kernel, x.shape[-1] // groups)
        y = lax.conv_general_dilated(
            x,
            self._uniform((*window, filters), math.prod(window)),
            window_strides=(stride, stride),
            padding=[(side, side) for side in padding],
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=groups,
        )
        return y + self._uniform((filters,), math.prod(window)) if bias else y

    def batch_norm(self, x: Array) -> Array:
        axes = tuple(range(x.ndim - 1))
        mean, variance = x.mean(axes), x.var(axes)
        count = x.size // x.shape[-1]
        self._track(mean, start=0)
        self._track(variance * (count / (count - 1)), start=1)
        return self._normalise(x, mean, variance)

    def layer_norm(self, x: Array) -> Array:
        return self._normalise(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))

    def conv_norm(self, x: Array, filters: int, kernel: int, stride: int = 1, groups: int = 1) -> Array:
        padding = (kernel // 2, kernel // 2)
        return self.batch_norm(self.conv(x, filters, (kernel, kernel), stride, padding, groups, bias=False))


def max_pool(x: Array, size: int, stride: int, padding: int = 0) -> Array:
    sides = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
    pooled: Array = lax.reduce_window(x, -math.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), sides)
    return pooled


def causal_attention(x: Array, heads: int) -> Array:
    """x holds the queries, keys and values side by side."""
    query, key, value = (part.reshape(*x.shape[:2], heads, -1) for part in jnp.split(x, 3, axis=-1))
    return jax.nn.dot_product_attention(query, key, value, is_causal=True).reshape(*x.shape[:2], -1)
