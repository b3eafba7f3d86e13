"""Random changes, and odd options, give the same messages, positions, warnings and errors as they
do with Debian's wal2json.
"""

import itertools
import re
from collections import Counter

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.comparison import REPLICATION, SQL, Comparison, Request, assert_same
from support.libraries import ORACLE
from support.quoting import literal
from support.workload.options import Vocabulary, original_request
from support.workload.transactions import Workload
from support.workload.types import array_of, builtin_types

pytestmark = pytest.mark.usefixtures("oracle")

REQUESTS = 12  # for each workload

# In format 1, wal2json 2.5 may put a comma before a non-transactional message. 2.6 does not.
STRAY_COMMA = re.compile(r'\A(\{"change":\[|\{\n\t"change": \[\n\t\t),')


def diagnostics(outcome):
    """The context names the slot, so it is left out."""
    return [each._replace(context="") for each in [*outcome.warnings, outcome.error] if each]


def without_additions(ours, theirs):
    """We may add a detail or a hint where the oracle has none."""
    absent = [field for field in ("message_detail", "message_hint") if not getattr(theirs, field)]
    return ours._replace(**dict.fromkeys(absent, ""))


def assert_agreement(comparison, requests):
    """Counts what the oracle sent, to show that there was something to compare."""
    totals = Counter()
    for request in requests:
        ours, theirs = comparison.read(request)
        said, expected = diagnostics(ours), diagnostics(theirs)
        assert_same(
            [*map(without_additions, said, expected), *said[len(expected) :]], expected, request
        )
        messages = [
            each._replace(data=STRAY_COMMA.sub(r"\1", each.data)) for each in theirs.messages
        ]
        assert_same(ours.messages, messages, request)
        assert_same(ours.xids, theirs.xids, request)
        totals.update(messages=len(messages), warnings=len(theirs.warnings))
        totals.update(errors=int(theirs.error is not None))
    return totals


@pytest.mark.parametrize("round_", range(4 * EFFORT))
def test_random_schemas_changes_and_options(new_db, chance, round_):
    warnings = 0
    for _ in range(8):
        db = new_db()
        comparison = Comparison(db, ORACLE)
        workload = Workload(db, chance, primary_key_is_identity=chance.one_in(3))
        workload.run(30)
        requests = [original_request(chance, workload.vocabulary()) for _ in range(REQUESTS)]
        totals = assert_agreement(comparison, requests)
        assert totals["messages"] > 0
        assert totals["errors"] == 0
        warnings += totals["warnings"]
        db.drop()
    assert warnings > 0


def exercise(db, chance, table, kind):
    """A table of the type and its array, with rows that are inserted, updated and deleted."""
    array = array_of(kind)
    rows = (
        f"({literal(kind.value(chance))}, {literal(array.value(chance))})"
        for _ in range(12 * EFFORT)
    )
    db.run(f"""
        CREATE TABLE {table} (one {kind.sql}, many {array.sql});
        ALTER TABLE {table} REPLICA IDENTITY FULL;
        INSERT INTO {table} VALUES {", ".join(rows)};
        UPDATE {table} SET many = NULL;
        DELETE FROM {table}""")


def test_every_built_in_type_and_its_array(db, chance):
    comparison = Comparison(db, ORACLE)
    tables = {f"t{number}": kind for number, kind in enumerate(builtin_types(server_major()))}
    for table, kind in tables.items():
        exercise(db, chance, table, kind)

    # All that is left out are the server's internal types, which accept no input.
    assert db.column("""
        SELECT typname FROM pg_type t
        WHERE typtype IN ('b', 'r', 'm') AND typarray <> 0
          AND typnamespace = 'pg_catalog'::regnamespace
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attname = 'one' AND atttypid = t.oid)
        """) == ["gtsvector"]

    vocabulary = Vocabulary([("public", table) for table in tables], primary_key_is_identity=True)
    requests = [Request([("format-version", version)]) for version in "12"]
    requests += [original_request(chance, vocabulary) for _ in range(REQUESTS)]
    assert assert_agreement(comparison, requests)["errors"] == 0


def count_refusals(db, names, values):
    """Tries each option with each value, in both formats, with the interfaces in turn."""
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    comparison = Comparison(db, ORACLE)
    db.run("""INSERT INTO t VALUES (1); UPDATE t SET id = 2; DELETE FROM t; TRUNCATE t;
              SELECT pg_logical_emit_message(true, 'a', 'text')""")
    requests = [
        Request(
            [("format-version", str(version)), (name, value)],
            SQL if value is not None and (turn + version) % 2 == 0 else REPLICATION,
        )
        for turn, (name, value) in enumerate(itertools.product(names, [*values, None]))
        for version in (1, 2)
    ]
    return assert_agreement(comparison, requests)["errors"]


def test_unknown_and_deprecated_options(db):
    names = ["nonsense", "include-xid", "include-unchanged-toast"]
    assert count_refusals(db, names, ["1", "off"]) == 18


def test_bad_booleans(db):
    names = ["include-xids", "include-transaction", "pretty-print"]
    assert count_refusals(db, names, ["", "maybe", "o", "2", "truee", 'é"%s']) > 0


def test_format_versions(db):
    values = ["0", "-1", "", "two", "2x", " 2 ", "02", "0x2", "+1", "1.4", "2kB", "99999999999"]
    assert count_refusals(db, ["format-version"], values) > 0


def test_action_lists(db):
    values = ["", " ", "upsert", "insert,", ",insert", "insert,,delete", "insert delete"]
    assert count_refusals(db, ["actions"], [*values, " truncate , insert,insert "]) > 0


def test_table_lists(db):
    values = ["", " ", "t", "*", "public.t,", ",public.t", "public.t public.u", r"public\.t"]
    values += ["public.t.u", "PUBLIC.T", r"pub\lic.\t", r"\*.\*", " *.t , a.b "]
    assert count_refusals(db, ["add-tables", "filter-tables"], values) > 0


def test_prefix_and_origin_lists(db):
    names = ["add-msg-prefixes", "filter-msg-prefixes", "filter-origins"]
    assert count_refusals(db, names, ["", " ", "1,", ",1", "1,,2", "1 2", " 0 , 1 "]) > 0


def test_a_list_given_again_with_no_value(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    origin = db.value("SELECT pg_replication_origin_create(%s)", f"{db.name}_again")
    comparison = Comparison(db, ORACLE)
    db.run("SELECT pg_replication_origin_session_setup(%s)", f"{db.name}_again")
    db.run("INSERT INTO t VALUES (1); DELETE FROM t; SELECT pg_logical_emit_message(true, 'a', '')")
    db.run("SELECT pg_replication_origin_session_reset()")
    lists = {
        "actions": "delete",
        "add-tables": "public.t",
        "filter-tables": "public.t",
        "filter-origins": str(origin),
        "filter-msg-prefixes": "a",
        "add-msg-prefixes": "b",
    }
    requests = [
        Request([(name, value), (name, None)], REPLICATION) for name, value in lists.items()
    ]
    assert assert_agreement(comparison, requests)["messages"] > 0
