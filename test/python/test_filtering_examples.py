"""Each example in docs/filtering.md prints what the page shows."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/filtering.md"
EXAMPLE = re.compile(r"```sql\n([^`]*)```\s*(?:```json\n([^`]*)```)?")


@pytest.mark.since(15)
def test_examples_print_what_the_page_shows(db):
    (setup, _), *examples = EXAMPLE.findall(PAGE.read_text())
    for statement in setup.removesuffix(";\n").split(";\n"):  # each is a transaction
        db.run(statement)
    assert examples
    for query, output in examples:
        assert db.column(query) == output.splitlines()
