"""Prints the results of test suites from their JUnit XML reports, for scripts/lib/tally.sh.

tally.py suite LABEL REPORT STATUS          one line, and each failure in full
tally.py total [LABEL REPORT STATUS]...     what was skipped, what failed, and the sums

STATUS is the runner's exit status. Its output is beside its report, with the suffix .log.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

LOG_TAIL = 8000  # characters


class Case(NamedTuple):
    group: str  # its file or its GoogleTest suite
    name: str
    outcome: str  # passed, failed or skipped
    explanation: str = ""


def read_case(element: ElementTree.Element) -> Case:
    group, name = element.get("classname", "").rpartition(".")[2], element.get("name", "")
    if failures := [*element.findall("failure"), *element.findall("error")]:
        texts = [(each.text or "").strip() for each in [*failures, *element.findall("system-out")]]
        return Case(group, name, "failed", "\n".join(texts))
    if (skip := element.find("skipped")) is not None:
        return Case(group, name, "skipped", " ".join(skip.get("message", "").split()))
    if element.get("status") == "notrun":
        return Case(group, name, "skipped", "disabled")
    return Case(group, name, "passed")


def read_cases(report: Path, status: int) -> list[Case]:
    """A runner that ends badly with no failure to show for it, or runs nothing, is a failure."""
    elements = ElementTree.parse(report).iter("testcase") if report.exists() else []
    cases = [read_case(element) for element in elements]
    if not cases or (status != 0 and all(case.outcome != "failed" for case in cases)):
        problem = "no test was run" if report.exists() and not cases else "it did not finish"
        log = report.with_suffix(".log").read_text(errors="replace")[-LOG_TAIL:]
        cases.append(Case("the runner", f"{problem} (status {status})", "failed", log))
    return cases


def sums(cases: Iterable[Case]) -> str:
    counts = Counter(case.outcome for case in cases)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))


def print_suite(label: str, cases: list[Case]) -> None:
    for case in cases:
        if case.outcome == "failed":
            print(f"\n----- {label}: {case.group}: {case.name} -----\n{case.explanation}\n")
    print(f"{label:<24}{sums(cases)}", end="")  # the caller adds the time


def print_total(suites: dict[str, list[Case]]) -> bool:
    """Returns whether nothing failed."""
    cases = [(label, case) for label in suites for case in suites[label]]
    skips = Counter(
        f"{label}: {case.group}: {case.explanation}"
        for label, case in cases
        if case.outcome == "skipped"
    )
    failures = [
        f"{label}: {case.group}: {case.name}" for label, case in cases if case.outcome == "failed"
    ]
    for skip, count in sorted(skips.items()):
        print(f"SKIPPED {count} in {skip}")
    for failure in failures:
        print(f"FAILED {failure}")
    print(sums(case for _, case in cases))
    return not failures


def main(action: str, *arguments: str) -> None:
    suites: dict[str, list[Case]] = {}
    words = iter(arguments)
    for label, report, status in zip(words, words, words, strict=True):
        suites.setdefault(label, []).extend(read_cases(Path(report), int(status)))
    if action == "suite":
        print_suite(*suites.popitem())
    elif not print_total(suites):
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
