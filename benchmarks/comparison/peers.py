"""The other frameworks. To add one, write a module that calls timing.serve, and list it in PEERS."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .workloads import Workload


@dataclass(frozen=True)
class Peer:
    module: str
    packages: list[str]
    """Those it needs in the environment that all peers share."""
    variants: Callable[[Workload], list[str]]
    """The ways to run a workload, of which the fastest counts. None, if the peer cannot train it."""
    own_packages: list[str] = field(default_factory=list)
    """Those that go in an environment of its own, where they hide the shared ones."""
    environment: dict[str, str] = field(default_factory=dict)
    """In a value, {threads} stands for their number, and {cache} for a folder in which to keep what it compiles."""
    pretrained: bool = False
    """Whether it runs the workloads that have a pretrained model's shape, or the others."""


PEERS = {
    "pytorch": Peer(
        "torch_peer",
        packages=["torch", "numpy"],
        variants=lambda workload: ["eager", "eager+channels_last"] if workload.images else ["eager"],
    ),
    "torch.compile": Peer(
        "torch_peer",
        packages=["torch", "numpy"],
        # On a CPU the compiler makes convolutions channels-last in any case, so the other format would only add copies.
        variants=lambda workload: ["compiled+channels_last" if workload.images else "compiled"],
        environment={"TORCHINDUCTOR_CACHE_DIR": "{cache}"},
    ),
    "peft": Peer(
        "peft_peer", packages=["torch", "transformers", "peft"], variants=lambda _: ["eager"], pretrained=True
    ),
    "jax": Peer(
        "jax_peer",
        packages=["jax"],
        variants=lambda _: ["jit"],
        environment={
            "JAX_PLATFORMS": "cpu",
            # Every step waits for its loss, so handing it to another thread would only add latency.
            "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",
            "JAX_COMPILATION_CACHE_DIR": "{cache}",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        },
    ),
    "onnxruntime": Peer(
        "onnxruntime_peer",
        packages=["torch", "numpy"],
        variants=lambda _: ["training"],
        # It has the module name of the build for inference, and cannot read the files that a newer onnx writes.
        own_packages=["onnxruntime-training-cpu", "onnx<1.18"],
        environment={"ARTIFACTS_CACHE": "{cache}"},
    ),
    "onert": Peer(
        "onert_peer",
        packages=[],
        variants=lambda workload: ["train"] if workload.name in ("mlp-tiny", "mlp", "cnn") else [],
        own_packages=["onert>=0.2.0.dev250922", "circle-schema", "flatbuffers"],
        environment={"NUM_THREADS": "{threads}"},
    ),
}
