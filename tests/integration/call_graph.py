"""The call graph of an x86-64 or AArch64 object built with -ffunction-sections and -fno-jump-tables."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field

SYMBOL = re.compile(r"[0-9a-f]+ .{6}F (?P<section>\.text\S*)\s+[0-9a-f]+ (?:\.hidden )?(?P<name>\S+)")
SECTION = re.compile(r"Disassembly of section (\S+):")
RELOCATION = re.compile(r"\s+[0-9a-f]+: R_\w+\s+([^\s+-]+)")
# Without jump tables, an indirect jump is a tail call.
INDIRECT = re.compile(r"\t(?:notrack )?(?:(?:call|jmp)q? +\*|(?:blr|br)\s)")


@dataclass
class Function:
    """One section of code. It refers to what it calls and to what it takes the address of."""

    name: str
    references: Counter[str] = field(default_factory=Counter)
    indirect_calls: int = 0


def output_of(*command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout.splitlines()


def without_arguments(name):
    """`a::b<c>::d<e>(f)` becomes `a::b::d`."""
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", name)) != name:
        name = shorter
    return name


class CallGraph:
    def __init__(self, path):
        symbols = [found for line in output_of("objdump", "--syms", path) if (found := SYMBOL.match(line))]
        self.section_of = {symbol["name"]: symbol["section"] for symbol in symbols}
        names = output_of("c++filt", "--no-recurse-limit", stdin="\n".join(self.section_of))
        self.functions = {
            section: Function(name) for section, name in zip(self.section_of.values(), names, strict=True)
        }
        current = None
        for line in output_of("objdump", "--disassemble", "--reloc", "--no-show-raw-insn", path):
            if found := SECTION.match(line):
                current = self.functions[found[1]]
            elif found := RELOCATION.match(line):
                current.references[self.section_of.get(found[1], found[1])] += 1
            elif INDIRECT.search(line):
                current.indirect_calls += 1

    def callees(self, function):
        """The functions of this object that `function` refers to, each with how many times."""
        return [(self.functions[key], count) for key, count in function.references.items() if key in self.functions]

    def reached_from(self, symbol):
        reached = [self.functions[self.section_of[symbol]]]
        for function in reached:
            reached.extend([callee for callee, _ in self.callees(function) if callee not in reached])
        return reached
