"""Format 1's split-size: a large transaction as several complete documents."""

import json

import pytest

from support.lsn import parse_lsn
from support.stream import Stream, flush_wal

LONGEST_CHANGE = 800  # bytes

each_layout = pytest.mark.parametrize("pretty", [False, True], ids=["compact", "pretty"])


@pytest.fixture
def slot(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    return db.create_slot()


def write_every_kind_of_change(db, rows):
    """Ends with a message, whose position is the closest to the commit's that a change can have."""
    db.run(f"""
        INSERT INTO t SELECT n, repeat('"', n * 37 % 200) FROM generate_series(1, {rows}) n;
        UPDATE t SET v = 'updated' WHERE id = 1;
        DELETE FROM t WHERE id = 2;
        TRUNCATE t;
        SELECT pg_logical_emit_message(true, 'p', 'one');
        SELECT pg_logical_emit_message(true, 'p', 'two')""")


def streamed(slot, **options):
    with Stream(slot, **options) as stream:
        return stream.messages()


def joined(texts):
    """Joins one transaction's parts into the document that it would have been, checking labels."""
    *partials, last = parts = [json.loads(text) for text in texts]
    assert last.pop("part") == len(parts)
    assert all(part["change"] for part in parts)
    shared = {name: value for name, value in last.items() if name != "nextlsn"}
    for number, part in enumerate(partials, start=1):
        assert part == shared | {"part": number, "partial": True, "change": part["change"]}
    return last | {"change": [change for part in parts for change in part["change"]]}


def test_numbers_the_parts_of_each_transaction_from_one(db, slot):
    db.run("INSERT INTO t VALUES (1), (2), (3)")
    db.run("INSERT INTO t VALUES (4)")
    db.run("INSERT INTO t VALUES (5), (6)")
    row = '"change":[{"kind":"insert","table":"t","columnnames":["id","v"],'
    row += '"columnvalues":[%d,null]}]}'
    assert slot.messages(consume=True, split_size=1, include_types=0, include_schemas=0) == [
        '{"part":1,"partial":true,' + row % 1,
        '{"part":2,"partial":true,' + row % 2,
        '{"part":3,' + row % 3,
        "{" + row % 4,
        '{"part":1,"partial":true,' + row % 5,
        '{"part":2,' + row % 6,
    ]


@each_layout
def test_parts_add_up_to_the_whole_and_keep_to_the_size(db, slot, pretty):
    write_every_kind_of_change(db, 100)
    options = {
        f"include_{name}": True for name in ("truncate", "xids", "timestamp", "lsn", "origin")
    }
    options["pretty_print"] = pretty
    whole = json.loads(slot.messages(**options)[0])
    for size in (1, 700, 1000, 4096, 20000):
        parts = slot.messages(split_size=size, **options)
        assert len(parts) > 1
        assert joined(parts) == whole
        assert [message.data for message in streamed(slot, split_size=size, **options)] == parts
        assert all(len(part) <= size or len(json.loads(part)["change"]) == 1 for part in parts)
        assert all(len(part) + LONGEST_CHANGE > size for part in parts[:-1])


@each_layout
def test_leaves_what_fits_as_it_was(db, slot, pretty):
    write_every_kind_of_change(db, 20)
    db.run("CREATE TABLE empty_transaction ()")
    db.run("SELECT pg_logical_emit_message(false, 'p', 'alone')")
    flush_wal(db)
    options = {"pretty_print": pretty, "include_lsn": True}
    unsplit = slot.rows(**options)
    assert len(unsplit) == 3
    size = len(unsplit[0].data)
    for limit in (0, 2**20, size + 64):  # room is kept for a part's labels
        assert slot.rows(split_size=limit, **options) == unsplit
    assert len(slot.rows(split_size=size - 1, **options)) == 4


def test_pretty_prints_each_part(db, slot):
    db.run("CREATE TABLE u (); TRUNCATE t, u")
    options = {"pretty_print": True, "include_truncate": True, "include_schemas": False}
    change = '\t"change": [\n\t\t{\n\t\t\t"kind": "truncate",\n\t\t\t"table": "%s"\n\t\t}\n\t]\n}'
    assert slot.messages(consume=True, split_size=1, **options) == [
        '{\n\t"part": 1,\n\t"partial": true,\n' + change % "t",
        '{\n\t"part": 2,\n' + change % "u",
    ]


def test_acknowledging_a_partial_document_in_sql_skips_nothing(db, slot):
    write_every_kind_of_change(db, 4)
    options = {"split_size": 1, "include_truncate": True}
    parts = slot.rows(**options)
    assert len(parts) == 9
    assert slot.rows(upto_changes=1, **options) == parts
    for part in parts[:-1]:
        assert slot.rows(consume=True, upto_lsn=part.lsn, **options) == []
        slot.advance(max(part.lsn, slot.confirmed_lsn()))
        assert slot.rows(**options) == parts, part
    slot.advance(parts[-1].lsn)
    assert slot.rows(**options) == []


def test_acknowledging_a_partial_document_in_a_stream_skips_nothing(db, slot):
    write_every_kind_of_change(db, 4)
    options = {"split_size": 1, "include_truncate": True, "include_lsn": True}
    parts = streamed(slot, **options)
    assert len(parts) == 9

    def acknowledge_and_restart(position):
        with Stream(slot, **options) as stream:
            stream.acknowledge(position, wait=False)
            stream.stop()
        assert slot.confirmed_lsn() == position
        return streamed(slot, start=position, **options)

    for part in parts[:-1]:
        assert acknowledge_and_restart(part.lsn) == parts, part
    assert acknowledge_and_restart(parse_lsn(json.loads(parts[-1].data)["nextlsn"])) == []
