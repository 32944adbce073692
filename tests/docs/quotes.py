"""Checks that each cpp block of the README and docs/ stands in a compiled file, and that their links lead somewhere.

Usage: quotes.py CHECKOUT
"""

import re
import sys
import textwrap
from pathlib import Path


def stands_in(block: str, source: list[str]) -> bool:
    """Whether the block is a run of the source's lines, at any one indentation."""
    count = len(block.splitlines())
    return any(textwrap.dedent("".join(source[at : at + count])) == block for at in range(len(source)))


def main() -> int:
    checkout = Path(sys.argv[1])
    compiled = [*checkout.glob("examples/*.cpp"), *checkout.glob("tests/*/*.cpp")]
    sources = [path.read_text(encoding="utf-8").splitlines(keepends=True) for path in compiled]
    blocks = 0
    problems = []
    for page in [checkout / "README.md", *sorted(checkout.glob("docs/**/*.md"))]:
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"^```(?:cpp|c\+\+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            blocks += 1
            if not any(stands_in(block[1], source) for source in sources):
                line = text.count("\n", 0, block.start()) + 1
                problems.append(f"{page}:{line}: this block is in no file of examples/ or tests/docs/")
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", text, flags=re.MULTILINE | re.DOTALL)
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose):
            if not (page.parent / link).exists():
                problems.append(f"{page}: the link to {link} leads nowhere")
    print(*problems, f"{blocks} blocks, {len(problems)} problems", sep="\n")
    return 0 if blocks > 0 and not problems else 1


if __name__ == "__main__":
    sys.exit(main())
