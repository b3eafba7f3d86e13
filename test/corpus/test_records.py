"""The records of PostgreSQL's own regression suite are valid, and equal the original wal2json's."""

import collections
import json
import os
import re
from pathlib import Path

import pytest

from support.format3_schema import parse_record, refuse_constant

LEAST_CHANGES = 500_000
STAMPS = {f"include_{what}": True for what in ("xids", "timestamp", "lsn", "origin")}
DETAILS = STAMPS | {
    f"include_{what}": True
    for what in ("type_oids", "not_null", "default", "column_positions", "pk", "domain_data_type")
}


def parse(data):
    """Raises unless it is UTF-8 and JSON. Numbers stay text, since they may have any length."""
    return json.loads(data.decode(), parse_int=str, parse_float=str, parse_constant=refuse_constant)


def count_changes(record):
    return len(record["change"]) if "change" in record else record["action"] in "IUD"


@pytest.mark.parametrize("options", [{}, DETAILS], ids=["plain", "detailed"])
@pytest.mark.parametrize("format_version", [1, 2])
def test_every_record_is_utf8_and_json(corpus, format_version, options):
    messages = corpus.messages(format_version=format_version, **options)
    assert sum(count_changes(parse(message.data)) for message in messages) > LEAST_CHANGES


@pytest.mark.parametrize(
    "options", [{}, STAMPS | {"partition_root": True}], ids=["plain", "by_root"]
)
def test_format_3_is_utf8_and_fits_its_schema(corpus, options):
    messages = corpus.messages(format_version=3, **options)
    changes = sum(count_changes(parse_record(message.data.decode())) for message in messages)
    assert changes > LEAST_CHANGES


@pytest.mark.parametrize(
    "tables", [{"add_tables": "*.*t*"}, {"filter_tables": "*.*e*", "partition_root": True}], ids=str
)
def test_the_early_filter_changes_nothing(corpus, tables):
    common = {"include_empty_transaction": True, "guard_filtered_tables": False}
    readings = (
        corpus.messages(format_version=3, early_filter=on, **common, **tables)
        for on in (True, False)
    )
    count = 0
    for early, late in zip(*readings, strict=True):
        assert early == late
        count += 1
    assert count > LEAST_CHANGES / 10


# The differences that docs/plugin/migrating.md lists and the suite meets. Each function takes our
# message and the original's, and gives them back with that one difference taken out.


def invalid_bytes_are_replaced(ours, original):
    text = original.decode(errors="surrogateescape")
    return ours, re.sub("[\udc80-\udcff]", r"\\ufffd", text).encode()


STRING = rb'"(?:[^"\\]|\\.)*"'


def defaults_are_escaped(ours, original):
    def unescape(strings):
        return re.sub(STRING, lambda found: f'"{json.loads(found[0])}"'.encode(), strings[0])

    defaults = rb'(?<="default":)%b|(?<="columndefaults":\[)(?:%b|null|,)*' % (STRING, STRING)
    return re.sub(defaults, unescape, ours), original


DIFFERENCES = [invalid_bytes_are_replaced, defaults_are_escaped]


def explain(ours, original):
    """The names of the differences between two messages. Fails if they leave something over."""
    names = []
    for difference in DIFFERENCES:
        pair = difference(ours, original)
        if pair != (ours, original):
            names.append(difference.__name__)
        ours, original = pair
    if ours != original:
        start = max(0, len(os.path.commonprefix([ours, original])) - 200)
        pytest.fail(f"ours:     {ours[start:][:400]}\noriginal: {original[start:][:400]}")
    return names


@pytest.mark.parametrize("options", [{}, DETAILS], ids=["plain", "detailed"])
@pytest.mark.parametrize("format_version", [1, 2])
def test_messages_equal_the_originals(corpus, format_version, options):
    if not (Path(os.environ["WAL2JSON_LIBRARY_DIR"]) / "wal2json_oracle.so").exists():
        pytest.skip("there is no packaged wal2json for this server to compare with")
    readings = (
        corpus.messages(plugin, format_version=format_version, **options)
        for plugin in ("wal2json", "wal2json_oracle")
    )
    seen = collections.Counter()
    for ours, original in zip(*readings, strict=True):
        assert ours.lsn == original.lsn
        seen.update(["equal"] if ours == original else explain(ours.data, original.data))
    print(seen)
    assert seen["equal"] > 0.99 * seen.total()
