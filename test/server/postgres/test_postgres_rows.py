"""Rows reach a second database exactly, whatever its tables are like."""

import threading

import pytest

from support.chance import EFFORT
from support.command import wal2json
from support.move import Move

PERMANENT, USAGE, TRANSIENT = 1, 2, 3

ODD_TYPES = """CREATE TYPE pair AS (t text, n int[], at timestamptz);
    CREATE TYPE mood AS ENUM ('a b');
    CREATE DOMAIN flag AS bool; CREATE DOMAIN list AS int[]; CREATE TYPE nothing AS ()"""

TYPE_OF = """SELECT format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = 't'::regclass AND attname = %s"""

ODD_VALUES = [
    r"E'a\tb\nc\r\\N\\. \b\f\x0b\x01 é😀'::text",
    r"""ARRAY['', 'null', NULL, 'a,b', '{', E'"\\', ' x']""",
    "'{{1,NULL},{3,4}}'::int[]",
    "'[0:1]={1,2}'::int[]",
    "ARRAY[box '(1,1),(0,0)', box '(2,2),(1,1)']",
    r"""ARRAY[ROW(E'"\\ (', '{1}', '0044-03-15 BC'), ROW('', NULL, 'infinity'), NULL]::pair[]""",
    "ROW(NULL, NULL, NULL)::pair",
    "ROW()::nothing",
    "ARRAY['a b']::mood[]",
    "ARRAY[true, NULL]::flag[]",
    "ARRAY['{1}'::list]",
    "'null'::jsonb",
    r"""E' {"a":\n1.10, "a": "\\u0000"}'::json""",
    r"""'"a\n"'::jsonb""",
    "ARRAY['{\"a\": 1}'::jsonb]",
    "'-0'::float8",
    "'NaN'::numeric",
    "1.500::numeric",
    "'5e-324'::float8",
    "'2026-01-01 09:30:00.25'::timestamp",
    "'2026-01-01 09:30+05:30'::timestamptz",
    "'09:30+05:30'::timetz",
    "'-1 year 2 days -3.5 s'::interval",
    r"'\x005c'::bytea",
    "'ab'::char(5)",
    "B'101'::bit(3)",
    "'x'::\"char\"",
    "'1.5'::money",
    "'[2026-01-01,)'::tstzrange",
    "'1,2'::point",
    "'a:1 b'::tsvector",
]


@pytest.mark.parametrize("identity", ["key", "whole_row"])
def test_every_value_arrives_exactly(move, identity):
    """By COPY, by INSERT and by UPDATE, and as the means by which a row is found."""
    source, values = move.source, ", ".join(f"{v} AS c{n}" for n, v in enumerate(ODD_VALUES))
    source.run(
        f"{ODD_TYPES}; CREATE TABLE t AS SELECT id, {values} FROM generate_series(1, 300) id"
    )
    by_key = identity == "key"
    source.run(f"ALTER TABLE t {'ADD PRIMARY KEY (id)' if by_key else 'REPLICA IDENTITY FULL'}")
    move.run()
    move.assert_equal()
    source.run(f"INSERT INTO t SELECT 0, {values}; DELETE FROM t WHERE id > 290")
    source.run("UPDATE t SET id = -id WHERE id < 9")
    for number, value in enumerate(ODD_VALUES):
        type_ = source.value(TYPE_OF, f"c{number}")
        source.run(f"ALTER TABLE t ADD d{number} {type_} DEFAULT ({value})")
    assert move.copies() == []
    move.assert_equal()


@pytest.mark.parametrize("target_encoding", ["SQL_ASCII", "UTF8"])
def test_bytes_that_are_not_utf8_are_kept_or_rejected(new_db, command, target_encoding):
    move = Move(*(new_db(f"ENCODING {each} LOCALE 'C'") for each in ("SQL_ASCII", target_encoding)))
    move.source.run(r"CREATE TABLE t AS SELECT convert_from('\xe9', 'SQL_ASCII') AS v")
    if target_encoding == "UTF8":
        assert "invalid byte sequence" in move.run(status=PERMANENT)
        return
    move.run()
    move.source.run("INSERT INTO t TABLE t")
    move.run()
    assert (
        move.target.column("SELECT encode(convert_to(v, 'SQL_ASCII'), 'hex') FROM t") == ["e9"] * 2
    )
    assert move.verify()["equal"]


SHAPES = {
    "key": "id int PRIMARY KEY, u int UNIQUE, body text)",
    "exclusion": "id int PRIMARY KEY, u int, body text, EXCLUDE (u WITH =))",
    "identity": "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, u int, body text,"
    " n int GENERATED ALWAYS AS IDENTITY, g int GENERATED ALWAYS AS (u * 2) STORED)",
    "deferrable": "id int PRIMARY KEY DEFERRABLE, u int, body text);"
    " ALTER TABLE t REPLICA IDENTITY FULL",
    "equal_rows": "id int, u int, body text, p point); ALTER TABLE t REPLICA IDENTITY FULL",
    "index": "id int NOT NULL, u int, body text); CREATE UNIQUE INDEX i ON t (id);"
    " ALTER TABLE t REPLICA IDENTITY USING INDEX i",
}


def random_statement(chance, shape):
    one, other = chance.randint(1, 12), chance.randint(1, 12)
    body = chance.pick("NULL", "'short'", "repeat(md5(random()::text), 100)")
    statements = [
        f"INSERT INTO t (id, u, body) OVERRIDING SYSTEM VALUE VALUES ({one}, {other}, {body})",
        f"INSERT INTO t (id, u) OVERRIDING SYSTEM VALUE VALUES ({one}, {one})",
        f"UPDATE t SET u = {other} WHERE id = {one}",
        f"UPDATE t SET body = {body} WHERE id = {one}",
        f"UPDATE t SET id = {'DEFAULT' if shape == 'identity' else other} WHERE id = {one}",
        f"""UPDATE t SET u = -u WHERE u = {one}; UPDATE t SET u = {one} WHERE u = {other};
            UPDATE t SET u = {other} WHERE u = -{one}""",
        f"DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE id = {one} LIMIT 1)",
    ]
    more = {"deferrable": "UPDATE t SET id = id % 12 + 1", "identity": "UPDATE t SET n = DEFAULT"}
    return chance.choice([*statements, more.get(shape, "NULL")])


@pytest.mark.parametrize("shape", SHAPES)
def test_folded_changes_give_the_sources_rows(move, chance, shape):
    move.in_both(f"CREATE TABLE t ({SHAPES[shape]}; ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    move.run()
    attempt = "DO $$ BEGIN {}; EXCEPTION WHEN integrity_constraint_violation THEN END $$"
    for count in [100, 3, 10, 30] * EFFORT:
        for _ in range(count):
            move.source.run(attempt.format(random_statement(chance, shape)))
        assert move.copies() == []
        move.assert_equal()


def test_a_reader_sees_only_whole_transactions(move):
    move.source.run("""CREATE TABLE a (id int PRIMARY KEY, v int, pad text);
        CREATE TABLE b (LIKE a INCLUDING ALL);
        INSERT INTO a SELECT n, 0, repeat('x', 1000) FROM generate_series(1, 3000) n;
        INSERT INTO b TABLE a""")
    with move.start() as run:
        run.wait_until_streaming()
        writes = "UPDATE a SET v = v + 1; UPDATE b SET v = v + 1; COMMIT;" * 8
        writer = threading.Thread(target=move.source.connect().run, args=[writes])
        writer.start()

        def has_all():
            values = move.target.column("SELECT v FROM a UNION SELECT v FROM b")
            assert len(values) == 1
            return values == [8]

        run.wait_until("the last transaction", has_all)
        writer.join()


def test_a_second_copy_is_seen_only_when_it_is_whole(move):
    move.source.run("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE)")
    move.target.run("CREATE TABLE t (note text DEFAULT 'new', u bigint UNIQUE, id int PRIMARY KEY)")
    move.source.run("INSERT INTO t SELECT n, n FROM generate_series(1, 400) n")
    move.run()
    move.target.run("""UPDATE t SET note = id; DELETE FROM t WHERE id = 400; UPDATE t SET u = -u;
        UPDATE t SET u = 399 + u WHERE id < 399; CREATE VIEW v AS TABLE t""")
    move.recopy("t")
    with move.start("--piece-size=1kB", "--copy-rate=40kB") as run:

        def is_copied():
            rows, right = move.target.run("SELECT count(*), count(*) FILTER (WHERE u = id) FROM v")[
                0
            ]
            assert (rows, right) in [(399, 0), (400, 400)]
            return rows == 400

        run.wait_until("the copy", is_copied)
    assert move.target.run("SELECT id, note FROM t WHERE note <> id::text") == [(400, "new")]
    assert move.verify()["equal"]


@pytest.mark.parametrize("key", ["ADD PRIMARY KEY (id)", "REPLICA IDENTITY FULL"])
def test_extra_columns_are_left_alone(move, key):
    move.in_both(f"CREATE TABLE t (id int, v int); ALTER TABLE t {key}")
    move.source.run("INSERT INTO t VALUES (1, 1), (2, 2)")
    move.run()
    move.target.run("ALTER TABLE t ADD note text; UPDATE t SET note = id")
    move.source.run("UPDATE t SET v = 5 WHERE id = 1; ALTER TABLE t ALTER v TYPE bigint")
    assert move.copies() == []
    assert move.target.run("TABLE t ORDER BY id") == [(1, 5, "1"), (2, 2, "2")]


def test_a_table_with_rows_of_its_own_waits_for_recopy(move):
    move.source.run("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE other AS SELECT 1 AS id")
    move.target.run("CREATE TABLE t AS SELECT 7 AS id; CREATE TABLE late AS SELECT 7 AS id")
    assert "has rows that the command did not write" in move.run(status=PERMANENT)
    move.source.run("CREATE TABLE late (id int); INSERT INTO late VALUES (1); TRUNCATE t")
    move.source.run("ALTER TABLE t ADD v int; INSERT INTO t VALUES (2)")
    move.run(status=PERMANENT)
    states = {name: table["state"] for name, table in move.status().items()}
    assert states == {"t": "set_aside", "late": "set_aside", "other": "live"}
    assert not move.verify("--repair", status=PERMANENT)["equal"]
    move.source.run("DROP TABLE late")
    move.run(status=PERMANENT)
    assert move.target.run("TABLE t UNION ALL TABLE late") == [(7,), (7,)]
    move.recopy("t")
    move.run()
    assert move.assert_equal() == ["public.late"]


@pytest.mark.parametrize("is_written", [False, True])
def test_a_table_that_is_no_longer_selected_is_left(move, is_written):
    move.source.run("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE other ()")
    move.run()
    move.run("-o", "add-tables=public.other")
    move.source.run("INSERT INTO t VALUES (2)")
    assert move.target.column("TABLE t") == [1]
    if is_written:
        move.target.run("INSERT INTO t VALUES (7)")
    move.run(status=int(is_written))
    assert move.target.column("TABLE t ORDER BY id") == ([1, 7] if is_written else [1, 2])


def test_a_drop_spares_what_only_the_target_has(move):
    move.source.run("CREATE TABLE t AS SELECT 1 AS id")
    move.run()
    move.target.run("CREATE VIEW mine AS TABLE t")
    move.source.run("DROP TABLE t")
    assert "only emptied in the target" in move.run()
    assert move.target.run("TABLE mine") == []


@pytest.mark.parametrize(
    ("in_target", "cause", "mend"),
    [
        ("DELETE FROM t WHERE id = 2", "update of (id)=(2): there is no such row", "SELECT"),
        (
            "ALTER TABLE t ADD CONSTRAINT c CHECK (v < 5)",
            "update of (id)=(2): new row",
            "ALTER TABLE t DROP CONSTRAINT c",
        ),
        ("ALTER TABLE t DROP v", 'has no column "v"', "SELECT"),
    ],
)
def test_a_rejected_change_sets_its_table_aside(move, in_target, cause, mend):
    move.source.run("""CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE other (id int);
        INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)""")
    move.run()
    move.target.run(in_target)
    move.source.run("""INSERT INTO other VALUES (1); UPDATE t SET v = 0 WHERE id = 1;
        UPDATE t SET v = 9 WHERE id = 2; INSERT INTO other VALUES (2)""")
    assert cause in move.run(status=PERMANENT)
    assert cause in move.status()["t"]["cause"]
    assert move.target.column("TABLE other") == [1, 2]
    move.target.run(mend)
    assert move.copies() == ["t"]
    move.assert_equal()


TRIGGERS = """CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE child (id int REFERENCES parent);
    CREATE TABLE plain (id int PRIMARY KEY DEFERRABLE); ALTER TABLE plain REPLICA IDENTITY FULL"""


def test_triggers_and_foreign_keys_do_not_fire(move):
    move.in_both(TRIGGERS)
    move.target.run("""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN RAISE; END';
        CREATE TRIGGER fail BEFORE INSERT OR TRUNCATE ON parent EXECUTE FUNCTION fail();
        CREATE TABLE theirs (id int REFERENCES parent)""")
    move.source.run("INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)")
    move.run()
    move.source.run(
        "TRUNCATE parent, child; INSERT INTO parent VALUES (2); INSERT INTO child VALUES (2)"
    )
    move.run()
    assert move.assert_equal() == ["public.theirs"]


def test_a_role_that_cannot_stop_triggers_is_told_the_grant(move, role):
    move.source.run(TRIGGERS + "; INSERT INTO plain VALUES (1), (2)")
    move.target.run(f"SET ROLE {role}; {TRIGGERS}; RESET ROLE")
    assert "session_replication_role" in wal2json("check", *move.flags(), status=PERMANENT).stdout
    said = move.run(status=PERMANENT)
    assert "hunter2" not in said + str(move.target.run("TABLE wal2json.state"))
    move.source.run("UPDATE plain SET id = id + 1")
    move.run(status=PERMANENT)
    tables = move.status()
    assert (tables["plain"]["state"], tables["child"]["state"]) == ("live", "set_aside")
    move.target.run(tables["child"]["remedy"].partition("run: ")[2])
    move.run()
    move.assert_equal()


def test_the_source_and_a_second_writer_are_refused(move, new_db):
    move.source.run("CREATE TABLE t ()")
    itself = Move(move.source, move.source)
    assert "the target is the source itself" in itself.run(status=PERMANENT)
    assert not move.source.run("SELECT FROM pg_namespace WHERE nspname = 'wal2json'")
    with move.start() as run:
        run.wait_until_streaming()
        second = Move(new_db(), move.target)
        assert f'filled from slot "{move.slot}"' in second.run(status=PERMANENT)
        assert run.process.poll() is None
    second.target = new_db()
    second.to = Move(second.source, second.target).to
    second.target.run("SELECT pg_advisory_lock(x'77616c326a736f6e'::int8)")
    assert "another wal2json is writing" in second.run(status=TRANSIENT)


@pytest.mark.parametrize(
    "flags",
    [
        ["--to=postgresql://me:hunter2@@host/db"],
        ["--to=postgresql://me:hunter2%zz@host/db"],
        ["--to=postgresql:me:hunter2@host"],
        ["--to=host=there password=hunter2"],
        ["--to=postgresql://me:hunter2@host/db", "--format=2"],
        ["--to=postgresql://me:hunter2@host/db", "-o", "max-value-size=1kB"],
        ["--to=postgresql://me:hunter2@host/db", "--whole-schema"],
        ["--whole-schema", "--snapshot"],
    ],
)
def test_a_wrong_command_line_shows_no_password(command, flags):
    assert "hunter2" not in wal2json("stream", "-S", "s", *flags, status=USAGE).stderr


def test_without_snapshot_it_applies_changes_to_rows_that_are_there(move):
    move.in_both("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)")
    stream = "stream", *move.flags(), "--create", "--until=now"
    wal2json(*stream)
    assert move.verify()["equal"]
    move.source.run("UPDATE t SET v = 2; CREATE TABLE u AS SELECT 1 AS id")
    wal2json(*stream)
    move.assert_equal()
    move.source.run("UPDATE u SET id = 2")
    assert "--snapshot" in wal2json(*stream, status=PERMANENT).stderr
