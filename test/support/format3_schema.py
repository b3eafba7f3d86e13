"""Holds format 3 records against docs/format-3.schema.json.

A Slot does so for all that it reads; a test that streams calls parse_records itself. As a program,
this checks a file that the C++ tests wrote: a record on each line, and before each test's records
a line "# its name".
"""

import json
import sys
from decimal import Decimal
from pathlib import Path

import fastjsonschema

SCHEMA = Path(__file__).parents[2] / "docs" / "format-3.schema.json"
MOST_COMPLAINTS = 20

validate = fastjsonschema.compile(json.loads(SCHEMA.read_text()))
sys.set_int_max_str_digits(0)  # a numeric may have 131072 digits


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def parse_record(line):
    """The record, with fractions as Decimal. Raises ValueError unless the schema allows it."""
    try:
        return validate(json.loads(line, parse_float=Decimal, parse_constant=refuse_constant))
    except ValueError as error:
        raise ValueError(f"not a format 3 record ({error}): {line[:1000]!r}") from None


def parse_records(messages):
    """Every record of these messages, batches included."""
    return [parse_record(line) for message in messages for line in message.split("\n")]


def complaints_about(path):
    test = None
    with path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as lines:
        for line in lines:
            if line.startswith("# "):
                test = line[2:-1]
                continue
            try:
                parse_record(line)
            except ValueError as error:
                yield f"{test}: {error}"


if __name__ == "__main__":
    sys.exit("\n".join(list(complaints_about(Path(sys.argv[1])))[:MOST_COMPLAINTS]) or None)
