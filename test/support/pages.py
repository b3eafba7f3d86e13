"""The examples in the README and the pages under docs/."""

import re
from pathlib import Path
from typing import NamedTuple

from support.cluster import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

BLOCK = re.compile(
    r"(?:^<!-- (?P<comment>[^\n]*) -->\n+)?"
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\s*^```(?:json|text)\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Example(NamedTuple):
    page: Path
    line: int
    language: str
    code: str
    output: str | None  # the json or text block right after it
    comment: str  # the HTML comment right before it

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    def commands(self):
        """The command lines of a shell example, without their prompts and comments."""
        prompt = {"sh": "", "console": "$ "}.get(self.language)
        if prompt is None:
            return []
        lines = self.code.replace("\\\n", "").splitlines()
        lines = [line.removeprefix(prompt) for line in lines if line.startswith(prompt)]
        return [command for line in lines if (command := re.sub(r"(^|\s+)# .*", "", line))]


def examples(page):
    text = page.read_text()
    return [
        Example(
            page,
            text.count("\n", 0, block.start("language")) + 1,
            *block.group("language", "code", "output"),
            block["comment"] or "",
        )
        for block in BLOCK.finditer(text)
    ]


def commands(page):
    return [command for example in examples(page) for command in example.commands()]
