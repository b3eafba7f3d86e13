"""Figures as text. Tables go to standard output, and progress to standard error."""

import os
import platform
import re
import statistics
import sys
import time
from pathlib import Path

START = time.monotonic()


def progress(step: str) -> None:
    print(f"[{time.monotonic() - START:4.0f} s] {step}", file=sys.stderr)


class Table:
    """A Markdown table under a caption."""

    def __init__(self, caption: str, *header: str) -> None:
        self.caption = caption
        self.header = header
        self.rows: list[tuple[str, ...]] = []

    def add(self, *cells: str) -> None:
        self.rows.append(cells)

    def print(self) -> None:
        if self.rows:
            rows = [self.header, ("---",) * len(self.header), *self.rows]
            lines = (f"| {' | '.join(row)} |" for row in rows)
            print("", self.caption, "", *lines, sep="\n", flush=True)


def size(count: float) -> str:
    if count == 0:
        return "0"
    return f"{count / 2**10:.1f} kB" if abs(count) < 2**20 else f"{count / 2**20:.1f} MB"


def milliseconds(seconds: list[float]) -> str:
    """The median, and half the range as a share of it."""
    median = statistics.median(seconds)
    spread = (max(seconds) - min(seconds)) / 2 / median
    return f"{median * 1000:,.{1 if median < 0.1 else 0}f} ±{spread:.0%}"


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return (
        f"{model[1] if model else 'An unnamed processor'}, {os.cpu_count()} cores,"
        f" {memory / 2**30:.0f} GB, {platform.system()} {platform.machine()}"
    )
