"""A wrong model gives exactly one short error, which spells the text after `// error:` in the file's first line.

Usage: one_error.py SOURCE COMPILER [FLAG...]
"""

import os
import re
import subprocess
import sys
from pathlib import Path

# About one screen, with the include stack and the notes.
# After `// error in a call:`, the notes also spell out the types of the call's data.
# After `// error from the compiler:`, they lead to the user's function that it refused.
MOST_LINES_AND_CHARACTERS = {"error": (25, 5000), "error in a call": (29, 9000), "error from the compiler": (29, 5000)}


def spelled(error):
    """The message in the pieces of model_error<...>, or a static assertion as it stands."""
    if "model_error<" not in error:
        return error
    pieces = re.findall(r'"((?:[^"\\]|\\.)*)"', error.partition("model_error<")[2])
    return " ".join(re.sub(r"\\(.)", r"\1", " ".join(pieces)).split())


def main(source, *compiler):
    kind, expected = re.match(r"// (.+?): (.+)", Path(source).read_text()).groups()
    most_lines, most_characters = MOST_LINES_AND_CHARACTERS[kind]
    run = subprocess.run(
        [*compiler, source], capture_output=True, text=True, check=False, env=os.environ | {"LC_ALL": "C"}
    )
    print(run.stderr)
    errors = [line for line in run.stderr.splitlines() if re.search(r"\berror: ", line)]
    if run.returncode == 0 or len(errors) != 1:
        sys.exit(f"expected one error; there were {len(errors)}")
    if expected not in spelled(errors[0]):
        sys.exit(f"expected: {expected}\n   found: {spelled(errors[0])}")
    lines, characters = len(run.stderr.splitlines()), len(run.stderr)
    if lines > most_lines or characters > most_characters:
        sys.exit(f"the error takes {lines} lines and {characters} characters")


if __name__ == "__main__":
    main(*sys.argv[1:])
