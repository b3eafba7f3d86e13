"""Neither the name nor a value of a withheld column leaves the server."""

import psycopg2
import pytest

from support.chance import EFFORT
from support.hash_key import hashed, set_hash_key
from support.memory import process_status
from support.pins import take_pins
from support.snapshots import snapshot_messages, take_snapshot, words
from support.stream import flush_wal
from support.workload.options import RELEASED_SWITCHES

SECRET = "hush"  # it is in the column's name, its type's name, its default and each of its values

# The column under every kind of identity, as a part of the key or not, and in partitions.
TABLES = """
CREATE DOMAIN hush_text AS text;
CREATE TABLE model (id int NOT NULL, note text, hush hush_text NOT NULL DEFAULT 'hush default');
ALTER TABLE model ALTER hush SET STORAGE EXTERNAL;
CREATE TABLE t_beside_key (LIKE model INCLUDING ALL, PRIMARY KEY (id));
CREATE TABLE t_included (LIKE model INCLUDING ALL, PRIMARY KEY (id) INCLUDE (hush));
CREATE TABLE t_in_key (LIKE model INCLUDING ALL, PRIMARY KEY (id, hush));
CREATE TABLE t_in_index (LIKE model INCLUDING ALL, PRIMARY KEY (id),
                         CONSTRAINT i UNIQUE (hush, id));
CREATE TABLE t_beside_index (LIKE model INCLUDING ALL, PRIMARY KEY (hush, id),
                             CONSTRAINT j UNIQUE (id));
CREATE TABLE t_full (LIKE model INCLUDING ALL, PRIMARY KEY (hush, id));
CREATE TABLE t_nothing (LIKE model INCLUDING ALL, PRIMARY KEY (id));
CREATE TABLE t_keyless (LIKE model INCLUDING ALL);
CREATE TABLE t_added (id int PRIMARY KEY, note text);
CREATE TABLE t_root (LIKE model INCLUDING ALL, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t_root FOR VALUES FROM (0) TO (2);
CREATE TABLE high (hush hush_text NOT NULL DEFAULT 'hush', note text, id int NOT NULL);
ALTER TABLE t_root ATTACH PARTITION high DEFAULT;
ALTER TABLE t_in_index REPLICA IDENTITY USING INDEX i;
ALTER TABLE t_beside_index REPLICA IDENTITY USING INDEX j;
ALTER TABLE t_full REPLICA IDENTITY FULL;
ALTER TABLE high REPLICA IDENTITY FULL;
ALTER TABLE t_nothing REPLICA IDENTITY NOTHING;
INSERT INTO t_added VALUES (0);
ALTER TABLE t_added ADD hush text DEFAULT 'hush missing';
"""

CHANGES = """
DO $$ DECLARE t name; BEGIN
  FOR t IN SELECT tablename FROM pg_tables WHERE tablename ~ '^t_' ORDER BY 1 LOOP
    EXECUTE replace($sql$
      INSERT INTO @ (id, note) VALUES (1, 'visible');
      INSERT INTO @ (id, note, hush) VALUES (2, 'visible', repeat('hush', 520));
      UPDATE @ SET note = 'still visible';
      UPDATE @ SET hush = 'hush again' WHERE id = 1;
      UPDATE @ SET id = id + 10;
      DELETE FROM @;
      TRUNCATE @;
    $sql$, '@', t);
  END LOOP;
END $$
"""


def everything_from(slot, **options):
    """Messages, the error if there is one, and warnings."""
    notices = slot.database.session.connection.notices
    notices.clear()
    try:
        texts = slot.messages(**options)
    except psycopg2.Error as error:
        assert error.pgcode, "the connection was lost"
        texts = [error.pgerror]
    return "\n".join([*texts, *notices])


def assert_kept(slot, chance, **filter_):
    for version in [1, 2, 3] * 30 * EFFORT:
        options = {name: not chance.one_in(3) for name in RELEASED_SWITCHES[version]}
        options["format_version"] = version
        options["missing_identity"] = chance.pick("emit", "emit", "warn", "error")
        output = everything_from(slot, **options, **filter_)
        assert SECRET not in output, options
        if options["missing_identity"] != "error":
            assert "visible" in output, options
            assert SECRET in everything_from(slot, **options), options


def test_are_kept_by_filter_columns(db, chance):
    db.run(TABLES)
    slot = db.create_slot()
    db.run(CHANGES)
    assert_kept(slot, chance, filter_columns="public.t_*.hush")


def test_are_kept_by_add_columns(db, chance):
    db.run(TABLES)
    slot = db.create_slot()
    db.run(CHANGES)
    assert_kept(slot, chance, add_columns="public.t_*.id, public.t_*.note")


# Here the marker is in values alone, since a hashed column keeps its name.
MARKED = """
    CREATE EXTENSION wal2json;
    CREATE TYPE tier AS ENUM ('hush1', 'hush2');
    CREATE TABLE m (id int, note text, c_key text DEFAULT 'hush', c_tier tier DEFAULT 'hush1',
                    PRIMARY KEY (id, c_key)) PARTITION BY LIST (c_key);
    CREATE TABLE m1 PARTITION OF m FOR VALUES IN ('hush', 'hush a');
    CREATE TABLE m2 PARTITION OF m FOR VALUES IN ('hush b') PARTITION BY RANGE (id);
    CREATE TABLE m21 PARTITION OF m2 DEFAULT;
    ALTER TABLE m1 REPLICA IDENTITY FULL"""
MARKED_CHANGES = [
    "INSERT INTO m (id, note) VALUES ({n}, 'visible')",
    "INSERT INTO m (id, note, c_key) VALUES ({n}, 'visible', 'hush b')",
    "UPDATE m SET c_key = 'hush a', c_tier = 'hush2' WHERE id = {n} - 1",
    "DELETE FROM m WHERE id = {n} - 2",
    "ALTER TABLE m ADD c_{n} text DEFAULT 'hush missing'",
    "ALTER TABLE m ADD c_{n} text DEFAULT 'hush' || random()",
    "ALTER TABLE m DETACH PARTITION m2; ALTER TABLE m ATTACH PARTITION m2 FOR VALUES IN ('hush b')",
    "CREATE TABLE m_{n} PARTITION OF m FOR VALUES IN ('hush {n}');"
    " INSERT INTO m (id, c_key) VALUES (0, 'hush {n}'); DROP TABLE m_{n}",
    "TRUNCATE m21",
    "ALTER TYPE tier ADD VALUE 'hush_{n}'",
]


@pytest.mark.parametrize("option", ["filter_columns", "hash_columns"])
def test_no_marker_gets_out_in_any_record_report_or_log_line(db, chance, option):
    db.run(MARKED)
    set_hash_key(db)
    if db.value("SHOW server_version_num") >= "150000":  # the filter fails on a marked value
        db.run("""CREATE PUBLICATION p FOR TABLE m WHERE (id < 20 OR decode(c_key, 'hex') > '')
                  WITH (publish = 'insert', publish_via_partition_root)""")
    else:
        db.run("CREATE PUBLICATION p FOR TABLE m WITH (publish = 'insert')")
    slot = db.create_slot()
    statements = MARKED_CHANGES * 3 * EFFORT
    chance.shuffle(statements)
    for number, statement in enumerate([MARKED_CHANGES[0], *statements, MARKED_CHANGES[0]]):
        db.run(statement.format(n=number))
    db.run("ALTER TABLE m1 REPLICA IDENTITY NOTHING")  # so that every major has an error to give
    db.run("UPDATE m1 SET note = note")

    logged, outputs = db.cluster.log_size(), []
    for version in [1, 2, 3, 3, 3] * 8 * EFFORT:
        options = {name: chance.one_in(2) for name in RELEASED_SWITCHES[version]}
        options |= {"format_version": version, option: "public.m*.c_*"}
        options["missing_identity"] = chance.pick("emit", "warn", "error")
        if version == 3:
            options |= {"include-relations": True, "include_schema_changes": not chance.one_in(3)}
            options |= {"only_changes": chance.one_in(2), "max_value_size": chance.pick(0, 7)}
        if chance.one_in(3):
            options["publication_names"] = "p"
        outputs.append(everything_from(slot, **options))
        try:
            outputs += snapshot_messages(db, chance.pick("m", "m1", "m21"), **options)
        except psycopg2.Error as error:
            outputs.append(error.pgerror)
    everything = "\n".join([*outputs, db.cluster.log(logged)])
    assert [word for word in ("visible", '"bound":null', "ERROR") if word not in everything] == []
    assert [line for line in everything.split("\n") if SECRET in line] == []


@pytest.mark.since(15)
def test_are_kept_by_column_lists(db, chance):
    db.run(TABLES)
    # The server refuses updates where a column list leaves out a part of the identity.
    db.run("""
        CREATE PUBLICATION every_action FOR TABLE t_beside_key (id, note), t_included (id, note),
          t_beside_index (id, note), t_added (id, note);
        CREATE PUBLICATION some_actions FOR TABLE t_in_key (id, note), t_in_index (id, note),
          t_full (id, note), t_nothing (id, note), t_keyless (id, note), t_root (id, note)
          WITH (publish = 'insert, truncate', publish_via_partition_root);
        CREATE PUBLICATION no_lists FOR TABLE t_in_key, t_in_index, t_full, low, high""")
    slot = db.create_slot()
    db.run(CHANGES)
    assert_kept(slot, chance, publication_names="every_action, some_actions, no_lists")


@pytest.mark.since(14)
def test_are_kept_in_streamed_and_prepared_transactions(db):
    db.run(TABLES)
    slot = db.create_slot(two_phase=True)
    db.run(f"BEGIN; {CHANGES}; PREPARE TRANSACTION 'secrets'")
    db.run("COMMIT PREPARED 'secrets'")
    db.run("SET logical_decoding_work_mem = '64kB'")
    in_progress = {"format_version": 3, "stream_changes": True, "two_phase": True}
    output = everything_from(slot, filter_columns="public.t_*.hush", **in_progress)
    assert "stream_prepare" in output
    assert "visible" in output
    assert SECRET not in output


def test_are_never_detoasted(db):
    """The value is small in the WAL and huge once detoasted, as the reader's peak memory shows.

    The server itself sets aside that much for a new value, so the measure is a run that skips the
    table.
    """
    size = 16 * 2**20
    db.run("CREATE TABLE t (id int, hush text); ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.create_slot()

    def peak(options):
        with db.cluster.connect(db.name) as reader:
            reader.run("SET wal2json.options = %s", options)
            reader.run(
                "SELECT count(*) FROM pg_logical_slot_peek_changes(%s, NULL, NULL)", slot.name
            )
            return process_status(reader.pid, "VmHWM")

    for change in [
        f"INSERT INTO t VALUES (1, repeat('a', {size}))",
        "UPDATE t SET id = 2",
        "UPDATE t SET hush = repeat('b', length(hush))",
        "DELETE FROM t",
    ]:
        db.run(change)
        limit = peak("filter-tables=public.t") + size / 2
        assert peak("format-version=3") > limit, change
        for format_ in ("1", "2 fill-unchanged-toast=on", "3"):
            assert peak(f"filter-columns=public.t.hush format-version={format_}") < limit, change
        slot.advance(flush_wal(db))


def sent_rows(db, slot, table, **options):
    """The rows of a table's snapshot. The stream and the list of tables must agree with it."""
    records = slot.peek(format_version=3, add_tables=f"*.{table}", **options)
    snapshot = take_snapshot(db, table, **options)
    assert [record["new"] for record in records if "new" in record] == snapshot.rows
    query = "SELECT columns FROM wal2json_tables(VARIADIC %s) AS t(tbl) WHERE tbl = %s::regclass"
    assert db.value(query, words(**options), table) == list(snapshot.rows[0])
    assert SECRET not in str([records, snapshot.body]).lower()
    take_pins(db.session)
    assert not db.session.connection.notices
    return snapshot.rows


@pytest.mark.parametrize(
    ("lists", "more"),
    [
        ({"filter_columns": "public.users.pw"}, {"id": 1}),
        ({"filter_columns": "public.users.*"}, {}),
        ({"add_columns": "public.users.id"}, {"id": 1}),
        ({"hash_columns": "public.users.pw"}, {"id": 1, "pw": hashed("hush")}),
    ],
)
def test_are_kept_in_a_child_that_inherits_them(db, lists, more):
    set_hash_key(db)
    db.run("""
        CREATE EXTENSION wal2json; CREATE TABLE users (id int); CREATE TABLE other (own int);
        CREATE TABLE staff () INHERITS (users); CREATE TABLE admins () INHERITS (other, staff);
        ALTER TABLE users ADD pw text DEFAULT 'hush'""")
    slot = db.create_slot()
    db.run("INSERT INTO admins (id, own) VALUES (1, 2)")
    assert sent_rows(db, slot, "admins", **lists) == [{"own": 2} | more]


def test_are_kept_from_the_moment_that_a_table_inherits_them(db):
    db.run("""CREATE TABLE users (pw text); CREATE TABLE staff (pw text);
              CREATE TABLE admins () INHERITS (staff)""")
    slot = db.create_slot()
    db.run("INSERT INTO admins VALUES ('visible')")
    db.run("ALTER TABLE staff INHERIT users")
    db.run("INSERT INTO admins VALUES ('hush')")
    output = everything_from(slot, filter_columns="public.users.pw")
    assert "visible" in output
    assert SECRET not in output


@pytest.mark.parametrize(
    ("lists", "more"),
    [
        ({"filter_columns": "public.t.pw"}, {}),
        ({"filter_columns": "public.t.pw", "hash_columns": "public.t.both_"}, {}),
        ({"filter_columns": "public.t.pw", "add_columns": "public.t.*"}, {}),
        ({"hash_columns": "public.t.pw"}, {"pw": hashed("hush")}),
        ({"hash_columns": "public.t.pw", "withheld_names": ""}, {"pw": hashed("hush")}),
        (
            {"hash_columns": "public.t.pw, public.t.both_"},
            {"pw": hashed("hush"), "both_": hashed("1HUSH")},
        ),
    ],
)
@pytest.mark.parametrize(
    "tables",
    [
        "CREATE TABLE t ({}); CREATE TABLE leaf () INHERITS (t)",
        "CREATE TABLE t ({}) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF t DEFAULT",
    ],
    ids=["child", "partition"],
)
def test_are_kept_in_a_column_that_is_computed_from_them(db, tables, lists, more):
    set_hash_key(db)
    db.run("CREATE EXTENSION wal2json")
    db.run(
        tables.format("""id int, pw text, twice int GENERATED ALWAYS AS (id * 2) STORED,
                         both_ text GENERATED ALWAYS AS (id::text || upper(pw)) STORED""")
    )
    slot = db.create_slot()
    db.run("INSERT INTO leaf VALUES (1, 'hush')")
    assert sent_rows(db, slot, "leaf", **lists) == [{"id": 1, "twice": 2} | more]


def test_a_computed_column_is_sent_if_an_allow_list_names_it_in_place_of_its_source(db):
    db.run("""CREATE EXTENSION wal2json;
              CREATE TABLE t (pw text, size int GENERATED ALWAYS AS (length(pw)) STORED)""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('hush')")
    assert sent_rows(db, slot, "t", add_columns="public.t.size") == [{"size": 4}]


def test_a_materialized_view_with_the_tables_old_name_silences_no_warning(db):
    db.run("CREATE TABLE people (hush text); CREATE MATERIALIZED VIEW users AS TABLE people")
    slot = db.create_slot()
    entry = "public.users.hush"
    assert 'does not cover table "people"' in everything_from(slot, filter_columns=entry)
    assert everything_from(slot, filter_columns=f"{entry}, public.people.hush") == ""
    assert everything_from(slot, filter_columns=entry, add_tables="public.users") == ""
