"""A snapshot's rows are the stream's inserts byte for byte, for random tables and options."""

import json
import re

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.comparison import assert_same
from support.hash_key import set_hash_key
from support.quoting import identifier, literal
from support.snapshots import with_extension, words
from support.workload.options import POSITION_SWITCHES, reader_settings, released_request
from support.workload.publications import PublicationWorkload
from support.workload.transactions import Workload
from support.workload.types import array_of, builtin_types

# Positions are null in a snapshot, and it sends inserts whatever the actions.
WITHOUT_EQUAL = {*POSITION_SWITCHES, "actions"}

LEAVES = """SELECT oid::regclass::text,
    (SELECT string_agg(quote_ident(attname), ',' ORDER BY attnum) FROM pg_attribute
     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')
    FROM pg_class c WHERE relkind = 'r' AND oid >= 16384 ORDER BY oid"""
INSERT_START = re.compile(r'\{\s*"kind": ?"insert"|^\{"action":"[IR]"', re.MULTILINE)


def insert_all_again(db):
    """Gives a slot that has an insert of every row, and nothing else."""
    for name in db.column("SELECT pubname FROM pg_publication WHERE NOT pubinsert"):
        db.run(f"ALTER PUBLICATION {name} SET (publish = 'insert')")
    slot, leaves = db.create_slot(), db.run(LEAVES)
    for table, columns in leaves:
        db.run(f"""
            CREATE TEMP TABLE kept AS SELECT {columns} FROM {table};
            TRUNCATE {table};
            INSERT INTO {table} ({columns}) SELECT * FROM kept;
            DROP TABLE kept""")
    return slot


def inserts_in(messages):
    """Sorted, since a scan has an order of its own. Format 3's descriptions come only once."""
    whole, decoder = "\n".join(messages), json.JSONDecoder(parse_int=str)
    starts = [match.start() for match in INSERT_START.finditer(whole)]
    found = [whole[start : decoder.raw_decode(whole, start)[1]] for start in starts]
    descriptions = {text for text in found if text.startswith('{"action":"R"')}
    return sorted(text for text in found if text not in descriptions), descriptions


def compare(slot, pairs):
    """Gives the number of rows that were compared."""
    copied = slot.database.column(
        """SELECT public.wal2json_snapshot(relation, VARIADIC %s::text[])
           FROM public.wal2json_tables(VARIADIC %s::text[])""",
        words(pairs),
        words([*pairs, ("actions", "insert")]),
    )
    rows, descriptions = inserts_in(copied)
    sent, sent_descriptions = inserts_in([row.data for row in slot.rows(pairs)])
    assert_same(rows, sent, pairs)
    assert sent_descriptions <= descriptions, pairs
    return len(rows)


def compare_under_random_options(slot, vocabulary, chance, version):
    request = released_request(chance, vocabulary, version)
    slot.database.run(request.settings)
    pairs = [(name, "on" if value is None else value) for name, value in request.options]
    column = identifier(chance.choice(vocabulary.columns))
    more = [("hash-columns", f"*.*.{column}"), ("add-columns", f"*.*.id, *.*.{column}")]
    if version == 3:
        more += [("max-value-size", chance.pick("8", "100", "3kB")), ("only-changes", "on")]
    pairs += [pair for pair in more if chance.one_in(3)]
    return compare(slot, [pair for pair in pairs if pair[0] not in WITHOUT_EQUAL])


@pytest.mark.parametrize("kind", [Workload, PublicationWorkload])
def test_a_snapshots_rows_are_the_streams_inserts(new_db, chance, kind):
    count = 0
    for _ in range(4 * EFFORT):
        db = new_db()
        workload = kind(db, chance)
        workload.run(20 if kind is Workload else 4)
        set_hash_key(db)
        db.reconnect()  # so that the key outlasts RESET ALL
        slot = insert_all_again(with_extension(db))
        for version in (1, 2, 3) * 2:
            count += compare_under_random_options(slot, workload.vocabulary(), chance, version)
        db.drop()
    assert count > 100


def test_every_type_is_written_as_in_the_stream(db, chance):
    """In rows so wide that the server compresses the larger values, or moves them out of line."""
    scalars = builtin_types(server_major())
    tables = [[each, array_of(each)] for each in scalars]
    for number, types in enumerate(tables):
        columns = ", ".join(f"c{place} {each.sql}" for place, each in enumerate(types))
        db.run(f"CREATE TABLE t{number} ({columns}, filler char(2100) DEFAULT '')")
        db.run(f"ALTER TABLE t{number} ALTER filler SET STORAGE PLAIN")
    slot = with_extension(db).create_slot()
    for number, types in enumerate(tables):
        for _ in range(4 * EFFORT):
            values = ", ".join(literal(each.value(chance)) for each in types)
            db.run(f"INSERT INTO t{number} VALUES ({values})")
    for version in (1, 2, 3):
        db.run(reader_settings(chance))
        pairs = [("format-version", version), ("filter-columns", "*.*.filler")]
        assert compare(slot, pairs) == 4 * EFFORT * len(tables)
