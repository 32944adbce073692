"""A folder of headers includes only itself and the layers it is built on. Usage: check_layers.py include/ingrain"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include those before it, so ingrain.hpp brings in nothing that is opt-in.
LAYERS = ["base", "ir", "ops", "backend", "compiler", "exec", "train", "ingrain.hpp", "runtime.hpp", "io", "prebuilt.hpp", "ingrain.h", "library.hpp", "dist"]
INCLUDE = re.compile(r'\s*#\s*include\s*(?:<ingrain/(?P<layer>[^/>]+)|(?P<quoted>"))')


def violations(library: Path) -> Iterator[str]:
    headers = sorted(library.rglob("*.hpp"))
    if not headers:
        yield f"{library}: there are no headers here"
    for header in headers:
        layer = header.relative_to(library).parts[0]
        if layer not in LAYERS:
            yield f"{header}: '{layer}' is not one of the layers {LAYERS}"
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for number, line in enumerate(header.read_text(encoding="utf-8").splitlines(), start=1):
            found = INCLUDE.match(line)
            if found and found["quoted"]:
                yield f"{header}:{number}: write this include as <ingrain/...>"
            elif found and found["layer"] not in allowed:
                yield f"{header}:{number}: {layer} includes {found['layer']}; it may include {', '.join(allowed)}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
