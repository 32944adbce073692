"""The workloads in PyTorch, written as its users write them. Smaller sizes serve the tests."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .workloads import AUTOENCODER_WIDTHS, MOBILENET_GROUPS, Workload


def random_batch(workload: Workload) -> tuple[Tensor, Tensor]:
    """The inputs, with images in NHWC, and the targets. It seeds the generator, and so the weights made after it."""
    torch.manual_seed(1)

    def random_values(shape: tuple[int, ...], integers: bool) -> Tensor:
        return torch.randint(workload.outputs, shape) if integers else torch.randn(shape)

    inputs = random_values(workload.input_shape, integers=workload.tokens)
    targets = random_values(workload.target_shape, integers=not workload.mse)
    return inputs, targets.flatten() if workload.tokens else targets


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def relu6() -> nn.Module:
    return nn.ReLU6(inplace=True)


def conv_norm(channels: int, filters: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(channels, filters, kernel, stride, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters))


def pooled_head(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


class Residual(nn.Module):
    def __init__(self, *body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        skipped: Tensor = x if self.shortcut is None else self.shortcut(x)
        return y + skipped


def basic_block(channels: int, filters: int, stride: int = 1, shortcut: nn.Module | None = None) -> nn.Module:
    body = conv_norm(channels, filters, 3, stride), relu(), conv_norm(filters, filters, 3)
    return nn.Sequential(Residual(*body, shortcut=shortcut), relu())


def perceptron(*widths: int) -> nn.Module:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), relu())]
    return nn.Sequential(*layers[:-1])


def autoencoder(features: int = 640, widths: Sequence[int] = AUTOENCODER_WIDTHS) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, units in pairwise([features, *widths]):
        layers += [nn.Linear(inputs, units), nn.BatchNorm1d(units), relu()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], features))


def cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for channels, filters in pairwise([1, 32, 64]):
        layers += [nn.Conv2d(channels, filters, 3, padding=1), relu(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(7 * 7 * 64, 128), relu(), nn.Linear(128, 10))


def resnet8(widths: Sequence[int] = (16, 32, 64)) -> nn.Module:
    layers = [conv_norm(3, widths[0], 3), relu(), basic_block(widths[0], widths[0])]
    for channels, filters in pairwise(widths):
        layers.append(basic_block(channels, filters, 2, nn.Conv2d(channels, filters, 1, stride=2)))
    return nn.Sequential(*layers, pooled_head(widths[-1], 10))


def dscnn(width: int = 64, blocks: int = 4) -> nn.Module:
    layers = [nn.Conv2d(1, width, (10, 4), stride=2, padding=(5, 1), bias=False), nn.BatchNorm2d(width), relu()]
    for _ in range(blocks):
        layers += [conv_norm(width, width, 3, groups=width), relu(), conv_norm(width, width, 1), relu()]
    return nn.Sequential(*layers, pooled_head(width, 12))


def inverted_residual(channels: int, expansion: int, filters: int, stride: int) -> nn.Module:
    wide = channels * expansion
    body = [conv_norm(channels, wide, 1), relu6()] if expansion > 1 else []
    body += [conv_norm(wide, wide, 3, stride, groups=wide), relu6(), conv_norm(wide, filters, 1)]
    return Residual(*body) if stride == 1 and channels == filters else nn.Sequential(*body)


def mobilenetv2(channels: int = 32, last: int = 1280, groups: Sequence[Sequence[int]] = MOBILENET_GROUPS) -> nn.Module:
    layers = [conv_norm(3, channels, 3, 2), relu6()]
    for expansion, filters, blocks, stride in groups:
        for block in range(blocks):
            layers.append(inverted_residual(channels, expansion, filters, stride if block == 0 else 1))
            channels = filters
    return nn.Sequential(*layers, conv_norm(channels, last, 1), relu6(), pooled_head(last, 10))


def resnet18(widths: Sequence[int] = (64, 128, 256, 512), blocks: int = 2) -> nn.Module:
    layers = [conv_norm(3, widths[0], 7, 2), relu(), nn.MaxPool2d(3, 2, padding=1)]
    layers += [basic_block(widths[0], widths[0]) for _ in range(blocks)]
    for channels, filters in pairwise(widths):
        layers.append(basic_block(channels, filters, 2, conv_norm(channels, filters, 1, 2)))
        layers += [basic_block(filters, filters) for _ in range(blocks - 1)]
    return nn.Sequential(*layers, pooled_head(widths[-1], 10))


class Positions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(length, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.table


class CausalAttention(nn.Module):
    """Its input holds the queries, keys and values side by side."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = x.view(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        return functional.scaled_dot_product_attention(query, key, value, is_causal=True).transpose(1, 2).flatten(2)


def transformer(vocabulary: int = 256, length: int = 64, width: int = 128, blocks: int = 4) -> nn.Module:
    layers = [nn.Embedding(vocabulary, width), Positions(length, width)]
    for _ in range(blocks):
        attend = nn.Linear(width, 3 * width), CausalAttention(4), nn.Linear(width, width)
        widen = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        layers += [Residual(nn.LayerNorm(width), *attend), Residual(nn.LayerNorm(width), *widen)]
    # The loss takes one row for each token.
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, vocabulary), nn.Flatten(0, 1))


MODELS: dict[str, Callable[[], nn.Module]] = {
    "mlp-tiny": lambda: perceptron(16, 64, 64, 4),
    "mlp": lambda: perceptron(784, 256, 128, 10),
    "autoencoder": autoencoder,
    "cnn": cnn,
    "resnet8": resnet8,
    "dscnn": dscnn,
    "mobilenetv2": mobilenetv2,
    "resnet18": resnet18,
    "transformer": transformer,
    "odd-dense": lambda: perceptron(301, 173, 67, 10),
    "odd-resnet8": lambda: resnet8((19, 38, 76)),
    "odd-dscnn": lambda: dscnn(53),
    "odd-transformer": lambda: transformer(251, 50, 116, 2),
}
