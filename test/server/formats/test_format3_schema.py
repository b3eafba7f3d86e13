"""docs/format-3.schema.json against the records that pg_regress expects and that the docs show."""

import re

import pytest

from support.cluster import ROOT
from support.format3_schema import parse_record

RECORD = re.compile(r'^\{"action":.*', re.MULTILINE)
ONLY_IN_FORMAT_3 = re.compile(r'"action":"(R|[a-z_]+)"|,"(new|old|key)":\{|,"tables":\[')


def with_oid(record):
    """Some suites cut the OID out of a record, since it varies."""
    return re.sub(r'(?<=")(?=,"(identity|reason)":")', ',"oid":1', record, count=1)


def format3_records(path):
    """Other files mix formats, and there a record must show that it is not of format 2."""
    records = RECORD.findall(path.read_text())
    if path.name.startswith("format3_"):
        return records
    return [with_oid(record) for record in records if ONLY_IN_FORMAT_3.search(record)]


@pytest.mark.parametrize(
    ("pattern", "actions"), [("expected/*.out", "BCRIUDTM"), ("docs/plugin/formats.md", "RIUDT")]
)
def test_the_schema_allows_every_record(pattern, actions):
    records = [record for path in ROOT.glob(pattern) for record in format3_records(path)]
    assert {parse_record(record)["action"] for record in records} >= set(actions)


@pytest.mark.parametrize(
    "line",
    [
        '{"action":"B"}',
        '{"action":"I","schema":"s","table":"t","columns":[]}',
        '{"action":"I","schema":"s","table":"t","new":{"v":NaN}}',
        '{"action":"I","schema":"s","table":"t","new":{},"more":1}',
        '{"action":"U","schema":"s","table":"t","old":{},"new":{}}',
        '{"action":"D","schema":"s","table":"t","key":{},"old":{}}',
        '{"action":"M","transactional":true,"prefix":"p","content":"","content_hex":"00"}',
    ],
)
def test_the_schema_refuses_what_is_never_sent(line):
    with pytest.raises(ValueError, match="not a format 3 record"):
        parse_record(line)
