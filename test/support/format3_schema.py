"""Holds format 3 records against docs/format-3.schema.json. Slot and Stream do that by default."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import fastjsonschema

SCHEMA = Path(__file__).parents[2] / "docs" / "format-3.schema.json"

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
