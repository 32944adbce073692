"""Prints `N passed, N failed, N skipped` for Meson's test log, counting each doctest case as a test."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

DOCTEST_TOTALS = re.compile(
    r"\[doctest\] test cases: +\d+ \| +(?P<passed>\d+) passed \| +(?P<failed>\d+) failed \| +(?P<skipped>\d+) skipped"
)


def count(result: str, output: str) -> Counter[str]:
    """The outcomes within one Meson test."""
    outcome = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}.get(result, "failed")
    totals = DOCTEST_TOTALS.search(output)
    if totals is None:
        return Counter([outcome])
    cases = Counter({name: int(number) for name, number in totals.groupdict().items()})
    if outcome == "failed":  # The program may fail outside any case.
        cases["failed"] = max(cases["failed"], 1)
    return cases


def main(log: Path) -> int:
    if not log.exists():
        print("The tests did not build.")
    runs = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else [{"result": "FAIL"}]
    total = sum((count(run["result"], run.get("stdout", "")) for run in runs), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
