"""The options only-changes and max-value-size."""

from support.memory import process_status
from support.snapshots import take_snapshot

DOCS = """CREATE TABLE docs (id int PRIMARY KEY, views int, title text, body text);
    ALTER TABLE docs REPLICA IDENTITY FULL"""
MEGABYTE = "repeat('x', 1048576)"


def changes(slot, **options):
    """Each row's record, less its table's name."""
    return [
        {name: value for name, value in record.items() if name not in ("schema", "table")}
        for record in slot.peek(format_version=3, **options)
        if record["action"] in "IUD"
    ]


def test_an_update_has_its_key_and_what_changed(db):
    db.run(f"{DOCS}; INSERT INTO docs VALUES (1, 0, NULL, {MEGABYTE})")
    slot = db.create_slot()
    db.run("UPDATE docs SET views = 1; UPDATE docs SET views = 1, body = body || ''")
    db.run("UPDATE docs SET id = 2, title = 'new'")
    assert changes(slot, only_changes=True) == [
        {
            "action": "U",
            "old": {"id": 1, "views": 0},
            "new": {"id": 1, "views": 1},
            "changed": ["views"],
            "unchanged": ["title", "body"],
        },
        {
            "action": "U",
            "old": {"id": 1, "title": None},
            "new": {"id": 2, "title": "new"},
            "changed": ["id", "title"],
            "unchanged": ["views", "body"],
        },
    ]
    assert len(changes(slot, only_changes=True, filter_columns="*.*.views")) == 1


def test_the_old_row_stays_whole_unless_a_primary_key_identifies_it(db):
    db.run("CREATE TABLE a (id int, v int, w int)")
    db.run("CREATE TABLE b (id int PRIMARY KEY DEFERRABLE, v int, w int)")
    db.run("CREATE TABLE c (id int PRIMARY KEY, v int, w int)")
    db.run("ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE b REPLICA IDENTITY FULL")
    for table in "abc":
        db.run(f"INSERT INTO {table} VALUES (1, 2, 3)")
    slot = db.create_slot()
    db.run("UPDATE a SET v = 5; UPDATE b SET v = 5; UPDATE c SET v = 5; DELETE FROM a")
    keyless, deferrable, by_key, deleted = changes(slot, only_changes=True)
    assert keyless["old"] == deferrable["old"] == {"id": 1, "v": 2, "w": 3}
    assert (keyless["new"], deferrable["new"]) == ({"v": 5}, {"id": 1, "v": 5})
    assert [by_key, deleted] == changes(slot)[2:]


def test_a_large_value_is_named_with_its_size(db):
    db.run(f"{DOCS}; CREATE EXTENSION wal2json")
    slot = db.create_slot()
    db.run(f"INSERT INTO docs VALUES (1, 0, repeat('t', 1024), {MEGABYTE})")
    small = {"id": 1, "views": 0, "title": "t" * 1024}
    inserted = take_snapshot(db, "docs", max_value_size="1kB").body[-1]
    assert (inserted["new"], inserted["omitted"]) == (small, {"body": 1048576})
    db.run("UPDATE docs SET body = repeat('y', 1025); DELETE FROM docs")
    assert changes(slot, max_value_size="1 kb") == [
        {"action": "I", "new": small, "omitted": {"body": 1048576}},
        {
            "action": "U",
            "old": small,
            "new": small,
            "changed": ["body"],
            "omitted": {"body": 1025},
            "old_omitted": {"body": 1048576},
        },
        {"action": "D", "old": small, "omitted": {"body": 1025}},
    ]


def test_no_column_of_a_key_is_left_out(db):
    db.run("CREATE TABLE t (a text PRIMARY KEY, b text NOT NULL UNIQUE, c text)")
    db.run("ALTER TABLE t REPLICA IDENTITY USING INDEX t_b_key")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('aaa', 'bbb', 'ccc')")
    (inserted,) = changes(slot, max_value_size=2)
    assert (inserted["new"], inserted["omitted"]) == ({"a": "aaa", "b": "bbb"}, {"c": 3})


def test_a_value_that_is_left_out_is_not_decompressed(db):
    size = 16 * 2**20
    db.run(f"{DOCS}; INSERT INTO docs VALUES (1, 0, '', repeat('a', {size}))")
    slot = db.create_slot()
    db.run("UPDATE docs SET views = 1; DELETE FROM docs")

    def peak(**options):
        with db.connect() as reader:
            slot.rows(session=reader, format_version=3, **options)
            return process_status(reader.pid, "VmHWM")

    assert peak(max_value_size="1MB") < peak(actions="") + size / 2 < peak(actions="delete")
