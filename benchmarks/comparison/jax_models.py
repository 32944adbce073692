"""The workloads in JAX."""

from collections.abc import Callable

from jax import Array
from jax.nn import gelu, relu, relu6

from .jax_layers import Layers, causal_attention, max_pool
from .workloads import AUTOENCODER_WIDTHS, MOBILENET_GROUPS


def perceptron(net: Layers, x: Array, *widths: int) -> Array:
    for units in widths[:-1]:
        x = relu(net.dense(x, units))
    return net.dense(x, widths[-1])


def autoencoder(net: Layers, x: Array) -> Array:
    for units in AUTOENCODER_WIDTHS:
        x = relu(net.batch_norm(net.dense(x, units)))
    return net.dense(x, 640)


def cnn(net: Layers, x: Array) -> Array:
    for filters in (32, 64):
        x = max_pool(relu(net.conv(x, filters, (3, 3), padding=(1, 1))), size=2, stride=2)
    return perceptron(net, x.reshape(len(x), -1), 128, 10)


def basic_block(net: Layers, x: Array, shortcut: Array, stride: int = 1) -> Array:
    filters = shortcut.shape[-1]
    x = relu(net.conv_norm(x, filters, 3, stride))
    y: Array = relu(net.conv_norm(x, filters, 3) + shortcut)
    return y


def resnet8(net: Layers, x: Array) -> Array:
    x = relu(net.conv_norm(x, 16, 3))
    x = basic_block(net, x, shortcut=x)
    for filters in (32, 64):
        x = basic_block(net, x, shortcut=net.conv(x, filters, (1, 1), stride=2), stride=2)
    return net.dense(x.mean((1, 2)), 10)


def dscnn(net: Layers, x: Array) -> Array:
    x = relu(net.batch_norm(net.conv(x, 64, (10, 4), stride=2, padding=(5, 1), bias=False)))
    for _ in range(4):
        x = relu(net.conv_norm(x, 64, 3, groups=64))
        x = relu(net.conv_norm(x, 64, 1))
    return net.dense(x.mean((1, 2)), 12)


def inverted_residual(net: Layers, x: Array, expansion: int, filters: int, stride: int) -> Array:
    wide = x.shape[-1] * expansion
    y = relu6(net.conv_norm(x, wide, 1)) if expansion > 1 else x
    y = net.conv_norm(relu6(net.conv_norm(y, wide, 3, stride, groups=wide)), filters, 1)
    return x + y if x.shape == y.shape else y


def mobilenetv2(net: Layers, x: Array) -> Array:
    x = relu6(net.conv_norm(x, 32, 3, 2))
    for expansion, filters, blocks, stride in MOBILENET_GROUPS:
        for block in range(blocks):
            x = inverted_residual(net, x, expansion, filters, stride if block == 0 else 1)
    return net.dense(relu6(net.conv_norm(x, 1280, 1)).mean((1, 2)), 10)


def resnet18(net: Layers, x: Array) -> Array:
    x = max_pool(relu(net.conv_norm(x, 64, 7, 2)), size=3, stride=2, padding=1)
    for filters, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        x = basic_block(net, x, shortcut=x if stride == 1 else net.conv_norm(x, filters, 1, stride), stride=stride)
        x = basic_block(net, x, shortcut=x)
    return net.dense(x.mean((1, 2)), 10)


def transformer(net: Layers, tokens: Array) -> Array:
    x = net.table(256, 128, deviation=1)[tokens] + net.table(64, 128, deviation=0.02)
    for _ in range(4):
        x += net.dense(causal_attention(net.dense(net.layer_norm(x), 384), heads=4), 128)
        x += net.dense(gelu(net.dense(net.layer_norm(x), 512), approximate=False), 128)
    return net.dense(net.layer_norm(x), 256)


MODELS: dict[str, Callable[[Layers, Array], Array]] = {
    "mlp-tiny": lambda net, x: perceptron(net, x, 64, 64, 4),
    "mlp": lambda net, x: perceptron(net, x, 256, 128, 10),
    "autoencoder": autoencoder,
    "cnn": cnn,
    "resnet8": resnet8,
    "dscnn": dscnn,
    "mobilenetv2": mobilenetv2,
    "resnet18": resnet18,
    "transformer": transformer,
}
