"""The other frameworks. To add one, write a module that calls timing.serve, and list it in PEERS."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .workloads import Workload


@dataclass(frozen=True)
class Peer:
    module: str
    packages: list[str]
    variants: Callable[[Workload], list[str]]
    """The ways to run a workload, of which the fastest counts. None, if the peer cannot train it."""
    environment: dict[str, str] = field(default_factory=dict)


def torch_in(mode: str) -> Peer:
    return Peer(
        "torch_peer",
        packages=["torch", "numpy"],
        variants=lambda workload: [mode, f"{mode}+channels_last"] if workload.images else [mode],
    )


PEERS = {
    "pytorch": torch_in("eager"),
    "torch.compile": torch_in("compiled"),
    "jax": Peer(
        "jax_peer",
        packages=["jax"],
        variants=lambda _: ["jit"],
        # Every step waits for its loss, so handing it to another thread would only add latency.
        environment={"JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"},
    ),
}
