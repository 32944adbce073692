"""A folder of headers includes only itself and the layers it is built on, and a client uses only the public API.

Usage: check_layers.py include/ingrain [CLIENT_FOLDER...]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include those before it, so ingrain.hpp brings in nothing that is opt-in.
LAYERS = [
    "base",
    "ir",
    "ops",
    "backend",
    "compiler",
    "exec",
    "train",
    "ingrain.hpp",
    "runtime.hpp",
    "io",
    "text",
    "language",
    "language.hpp",
    "prebuilt.hpp",
    "ingrain.h",
    "library.hpp",
    "dist",
]
INCLUDE = re.compile(r'\s*#\s*include\s*(?:<ingrain/(?P<layer>[^/>]+)|(?P<quoted>"))')

# The entry headers lie at the top of the library, and of io/, text/ and language/.
PRIVATE = re.compile(r"\bdetail\b|<ingrain/(?!((io|text|language)/)?\w+\.hpp>)[^>]*>")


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


def private_uses(client: Path) -> Iterator[str]:
    sources = sorted(client.rglob("*.[ch]pp"))
    if not sources:
        yield f"{client}: there are no sources here"
    for source in sources:
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1):
            if found := PRIVATE.search(line):
                yield f"{source}:{number}: {found[0]} is not part of the public API"


if __name__ == "__main__":
    headers, *clients = map(Path, sys.argv[1:])
    sys.exit("\n".join([*violations(headers), *(each for client in clients for each in private_uses(client))]) or None)
