"""Format 3's values against the server's own row_to_json and json_populate_record."""

from enum import Enum
from typing import NamedTuple

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.comparison import assert_same
from support.quoting import identifier, literal
from support.session import error_of
from support.stream import Stream, walsender
from support.workload import values
from support.workload.options import reader_settings
from support.workload.types import Type, array_of, builtin_types, composite_of, one_of

FIXED_SETTINGS = """
RESET ALL; SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = iso_8601;
SET bytea_output = hex; SET extra_float_digits = 1; SET lc_monetary = 'C'; SET search_path = ''"""

OTHER_SETTINGS = """
SET DateStyle = German; SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = sql_standard;
SET extra_float_digits = -3; SET search_path = public, information_schema;
SET bytea_output = escape; SET quote_all_identifiers = on;
SET standard_conforming_strings = off; SET lc_monetary = 'POSIX'"""

VALUES_OF_EACH = 12

# What the format's rules ask about a type. Domains take their base type's.
Kind = Enum("Kind", "PLAIN JSON VECTOR ARRAY ALWAYS_LITERAL")
KINDS = {"json": Kind.JSON, "jsonb": Kind.JSON, "int2vector": Kind.VECTOR, "oidvector": Kind.VECTOR}

ENUM_AND_RANGES = r"""
CREATE TYPE mood AS ENUM ('ok', 'NULL', '', 'a "b", \c');
CREATE TYPE words AS RANGE (subtype = text);
CREATE TYPE spans AS RANGE (subtype = interval)"""
USER_TYPES = [
    Type("public.mood", one_of("ok", "NULL", "", r'a "b", \c')),
    Type("public.words", one_of('["a,""",b)', "(,é]")),
    Type("public.spans", lambda chance: f"[{values.interval(chance)},)"),
]


class Case(NamedTuple):
    type: Type
    kind: Kind
    depth: int = 0  # of arrays and composites

    def with_its_array(self):
        kind = Kind.ARRAY if self.kind == Kind.PLAIN else Kind.ALWAYS_LITERAL
        return [self, Case(array_of(self.type), kind, self.depth + 1)]


def create_domain(db, name, base):
    # A box needs its own delimiter, and json_populate_record cannot check a domain over aclitem.
    if base.type.sql in ("box", "box[]", "aclitem"):
        return []
    db.run(f"CREATE DOMAIN {name} AS {base.type.sql}")
    return base._replace(type=base.type._replace(sql=name)).with_its_array()


def create_composite(db, chance, name, fields):
    definitions = ", ".join(
        f"{identifier(f'{values.text(chance, 6)}{number}')} {field.type.sql}"
        for number, field in enumerate(fields)
    )
    db.run(f"CREATE TYPE {name} AS (dropped int, {definitions})")
    db.run(f"ALTER TYPE {name} DROP ATTRIBUTE dropped")
    nests = all(field.kind in (Kind.PLAIN, Kind.ARRAY) for field in fields)
    return Case(
        composite_of(name, [field.type for field in fields]),
        Kind.PLAIN if nests else Kind.ALWAYS_LITERAL,
        max(field.depth for field in fields) + 1,
    ).with_its_array()


def create_cases(db, chance):
    """Every built-in type and its arrays, and types that are built on them at random."""
    db.run(ENUM_AND_RANGES)
    simple, built = [], []
    for each in builtin_types(server_major()) + USER_TYPES:
        simple += Case(each, KINDS.get(each.sql, Kind.PLAIN)).with_its_array()

    def part():
        shallow = [case for case in built if case.depth <= 2]  # a literal doubles at each level
        return chance.choice(shallow if shallow and chance.one_in(2) else simple)

    for name in (f"public.type_{number}" for number in range(40)):
        if chance.one_in(2):
            built += create_domain(db, name, part())
        else:
            built += create_composite(db, chance, name, [part(), part(), part()])
    return simple + built


def fill_tables(db, chance, cases):
    """Makes a table t0, t1... for each case, with a NULL and random values."""
    db.run("BEGIN")
    for number, case in enumerate(cases):
        texts = ["NULL", *(literal(case.type.value(chance)) for _ in range(VALUES_OF_EACH))]
        rows = ", ".join(f"({row}, {text})" for row, text in enumerate(texts))
        db.run(f"CREATE TABLE t{number} (id int, v {case.type.sql})")
        db.run(f"INSERT INTO t{number} VALUES {rows}")
    db.run("COMMIT")


def expected_json(kind):
    """SQL for the JSON that the column v of the row t must be sent as."""
    as_literal = "CASE WHEN num_nulls(v) = 0 THEN to_json(concat(v)) ELSE 'null' END"
    own = "row_to_json(t) -> 'v'"
    if kind == Kind.JSON:
        return rf"translate(({own})::text, E'\n\r', '  ')"
    if kind in (Kind.VECTOR, Kind.ALWAYS_LITERAL):
        return as_literal
    has_bounds = r"concat(v) ~ '\[-?\d+:-?\d+\]=\{'"
    return f"CASE WHEN {has_bounds} THEN {as_literal} ELSE {own} END"


def assert_exact(db, table, case):
    rows = db.run(f"""
        SELECT (record -> 'new' -> 'v')::text, ({expected_json(case.kind)})::text,
               record -> 'new_text' ->> 'v', CASE WHEN num_nulls(v) = 0 THEN concat(v) END,
               json_populate_record(NULL::public.{table}, record -> 'new')::text, t::text
        FROM public.{table} t JOIN public.inserts USING (id) WHERE name = '{table}'""")
    assert len(rows) == VALUES_OF_EACH + 1, case.type.sql
    for sent, expected, sent_text, text, read_back, stored in rows:
        assert sent == expected, case.type.sql
        if sent_text is None:
            assert read_back == stored, case.type.sql
        else:
            assert (case.kind, sent_text) == (Kind.JSON, text), case.type.sql


@pytest.mark.parametrize("round_", range(EFFORT))
def test_equal_row_to_json_and_read_back(db, chance, round_):
    cases = create_cases(db, chance)
    slot = db.create_slot()
    fill_tables(db, chance, cases)
    db.run(
        """CREATE TABLE inserts AS
           SELECT record ->> 'table' AS name, (record -> 'new' ->> 'id')::int AS id, record
           FROM json_array_elements(%s) record WHERE record ->> 'action' = 'I';
           CREATE INDEX ON inserts (name)""",
        f"[{','.join(slot.messages(consume=True, format_version=3))}]",
    )
    db.run(FIXED_SETTINGS)
    for number, case in enumerate(cases):
        assert_exact(db, f"t{number}", case)


def test_are_the_same_under_any_settings(db, chance):
    cases = create_cases(db, chance)
    slot = db.create_slot()
    fill_tables(db, chance, cases)
    db.run(FIXED_SETTINGS)
    expected = slot.messages(format_version=3)

    for settings in [OTHER_SETTINGS, *(reader_settings(chance) for _ in range(2 * EFFORT))]:
        with db.cluster.connect(db.name) as reader:
            reader.run(settings)
            assert_same(slot.messages(session=reader, format_version=3), expected, settings)

    connection = walsender(db)
    connection.run(OTHER_SETTINGS)
    with Stream(slot, connection=connection, format_version=3) as stream:
        assert_same(stream.texts(), expected, "in a stream")


@pytest.mark.parametrize("missing_identity", ["emit", "error"])
def test_leave_a_walsenders_settings_alone(db, missing_identity):
    """sql/format3_values.sql shows the same of the SQL functions."""
    slot = db.create_slot()
    db.run("CREATE TABLE t AS SELECT interval '1 day' AS v; DELETE FROM t")
    # Loading the plugin adds settings of its own.
    settings = "SELECT name, setting, source FROM pg_settings WHERE name NOT LIKE 'wal2json.%'"
    connection = walsender(db)
    connection.run(OTHER_SETTINGS)
    before = connection.run(settings)
    options = {"format_version": 3, "missing_identity": missing_identity}
    with Stream(slot, connection=connection, **options) as stream:
        if missing_identity == "error":
            assert "no tuple identifier" in error_of(stream.messages).message_primary
        else:
            assert len(stream.messages()) == 7
            stream.stop()
        assert connection.run(settings) == before
