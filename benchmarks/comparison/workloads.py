"""What every framework's definition of a workload must agree on."""

from dataclasses import dataclass

LEARNING_RATE = 1e-3

# MobileNetV2's groups of inverted residuals: expansion, filters, blocks, and the first block's stride.
MOBILENET_GROUPS = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]
AUTOENCODER_WIDTHS = [128] * 4 + [8] + [128] * 4


@dataclass(frozen=True)
class Workload:
    name: str
    input_shape: tuple[int, ...]
    """With the batch; images are NHWC."""
    outputs: int
    parameters: int
    mflop: float
    """Of one step: 2 for each multiply-add of convolutions, dense layers and attention, and of their gradients."""
    mse: bool = False
    """Otherwise the loss is cross-entropy on integer labels."""
    tokens: bool = False
    """Whether the inputs are integers below `outputs`, each with a label of its own."""
    pretrained: bool = False
    """Whether it has the shape of a model of transformers. Then peft is the one peer, and no mean includes it."""
    lora: bool = False
    """Whether only an adapter trains."""
    learning_rate: float = LEARNING_RATE

    @property
    def model(self) -> str:
        """The name, without the batch that it has among SHAPES."""
        return self.name.partition("/")[0]

    @property
    def images(self) -> bool:
        return len(self.input_shape) == 4

    @property
    def target_shape(self) -> tuple[int, ...]:
        if self.mse:
            return (self.input_shape[0], self.outputs)
        return self.input_shape if self.tokens else self.input_shape[:1]


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("mlp-tiny", (32, 16), 4, parameters=5_508, mflop=0.97, mse=True),
        Workload("mlp", (64, 784), 10, parameters=235_146, mflop=64.5),
        Workload("autoencoder", (64, 640), 640, parameters=267_928, mflop=91.0, mse=True),
        Workload("cnn", (64, 28, 28, 1), 10, parameters=421_642, mflop=1_600),
        Workload("resnet8", (32, 32, 32, 3), 10, parameters=77_946, mflop=2_372),
        Workload("dscnn", (32, 49, 10, 1), 12, parameters=23_180, mflop=490),
        Workload("mobilenetv2", (8, 224, 224, 3), 10, parameters=2_236_682, mflop=14_203),
        Workload("resnet18", (8, 224, 224, 3), 10, parameters=11_181_642, mflop=85_163),
        Workload("transformer", (16, 64), 256, parameters=867_328, mflop=5_436, tokens=True),
        Workload("minilm", (32, 64), 4, parameters=22_566_916, mflop=134_000, pretrained=True, learning_rate=2e-5),
        Workload(
            "smollm2", (1, 256), 49_152, parameters=134_975_808, mflop=145_000, tokens=True, pretrained=True, lora=True
        ),
    ]
}

SWEPT_BATCHES = (1, 7)
# What benchmarks/sweep runs. It takes their parameters and arithmetic from ingrain.
SHAPES = {
    f"{model}/{batch}": Workload(f"{model}/{batch}", (batch, *sample), outputs, 0, 0, tokens=model == "odd-transformer")
    for model, sample, outputs in [
        ("odd-dense", (301,), 10),
        ("odd-resnet8", (32, 32, 3), 10),
        ("odd-dscnn", (49, 10, 1), 12),
        ("odd-transformer", (50,), 251),
        ("resnet18", (224, 224, 3), 10),
    ]
    for batch in SWEPT_BATCHES
}
