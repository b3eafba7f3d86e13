"""Moving a whole database: its schema, its sequences, and a target that replicate.py has filled."""

import os
import subprocess
import sys

import pytest

from support.cluster import pg_config
from support.command import wal2json
from support.release import released_file
from support.wait import wait_until

SCHEMA = """CREATE SCHEMA app; CREATE EXTENSION citext;
    CREATE FUNCTION app.twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1';
    CREATE FUNCTION app.stamp() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.v := NEW.v + 1; RETURN NEW; END';
    CREATE DOMAIN app.small AS int CHECK (VALUE < 100);
    CREATE TABLE app.users (name citext PRIMARY KEY, v app.small, id serial UNIQUE,
                            g int GENERATED ALWAYS AS (app.twice(id)) STORED);
    CREATE TABLE app.orders (id int GENERATED ALWAYS AS IDENTITY, day int CHECK (day >= 0),
                             who int REFERENCES app.users (id), PRIMARY KEY (id, day))
      PARTITION BY RANGE (day);
    CREATE TABLE app.early PARTITION OF app.orders FOR VALUES FROM (0) TO (10);
    CREATE INDEX by_user ON app.orders (who); CREATE INDEX by_twice ON app.users (app.twice(v));
    CREATE TRIGGER stamp BEFORE INSERT ON app.users FOR EACH ROW EXECUTE FUNCTION app.stamp();
    CREATE VIEW app.names AS SELECT name, v FROM app.users; CREATE SEQUENCE app.tickets;
    CREATE VIEW app.by_key AS SELECT name, v, count(*) FROM app.users GROUP BY name;
    ALTER TABLE app.users ENABLE ROW LEVEL SECURITY;
    COMMENT ON VIEW app.names IS 'who'; GRANT SELECT ON app.names TO PUBLIC;
    INSERT INTO app.users VALUES ('Ann', 1), ('Bob', 2);
    INSERT INTO app.orders (day, who) VALUES (1, 1);
    CREATE MATERIALIZED VIEW app.totals AS SELECT count(*) FROM app.orders;
    SELECT setval('app.tickets', 40)"""

WHOLE = "--whole-schema"


def schema_of(database):
    dump = ["pg_dump", "--schema-only", "--schema=app", database.dsn]
    lines = subprocess.run(dump, check=True, capture_output=True, text=True).stdout.splitlines()
    return [line for line in lines if not line.startswith("\\")]


def test_a_database_is_moved_and_takes_writes(move):
    move.source.run(SCHEMA)
    assert "warning" not in move.run(WHOLE)
    assert schema_of(move.target) == schema_of(move.source)
    assert not move.target.run("SELECT FROM pg_extension WHERE extname = 'wal2json'")
    move.source.run("""UPDATE app.users SET v = 7 WHERE name = 'ANN';
        CREATE TABLE app.late PARTITION OF app.orders FOR VALUES FROM (10) TO (20);
        INSERT INTO app.orders (day, who) VALUES (11, 2); CREATE INDEX by_v ON app.users (v);
        DROP VIEW app.names, app.by_key; ALTER TABLE app.users ALTER v TYPE int;
        CREATE VIEW app.names AS SELECT name, v FROM app.users;
        REFRESH MATERIALIZED VIEW app.totals""")
    assert "warning" not in move.run(WHOLE)
    assert move.verify(WHOLE)["objects"] == []
    move.assert_equal()
    for write in [
        "INSERT INTO app.users VALUES ('Cy', 1) RETURNING *",
        "INSERT INTO app.orders (day) VALUES (12) RETURNING *",
        "SELECT nextval('app.tickets'), * FROM app.totals",
    ]:
        assert move.target.run(write) == move.source.run(write)


def test_verify_names_the_objects_that_differ(move):
    move.source.run(SCHEMA)
    move.run(WHOLE)
    move.target.run("""DROP INDEX app.by_twice; CREATE INDEX mine ON app.users (v);
        CREATE OR REPLACE VIEW app.names AS SELECT name, v FROM app.users WHERE false;
        ALTER FUNCTION app.twice STRICT; SELECT nextval('app.tickets')""")
    assert sorted(tuple(each.values()) for each in move.verify(WHOLE, status=1)["objects"]) == [
        ("function", "app.twice(integer)", "different"),
        ("index", "app.by_twice", "missing"),
        ("index", "app.mine", "extra"),
        ("sequence", "app.tickets", "different"),
        ("view", "app.names", "different"),
    ]


def test_a_kill_among_the_indexes_is_survived(move):
    move.source.run(SCHEMA)
    move.source.run("""CREATE FUNCTION app.gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END';
        CREATE INDEX gated ON app.early (app.gate(id))""")
    move.target.run("SELECT pg_advisory_lock(1)")
    with move.start(WHOLE) as run:
        move.wait_until(
            run, "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)"
        )
    move.target.run("SELECT pg_advisory_unlock(1)")
    assert move.copies(WHOLE) == []
    assert schema_of(move.target) == schema_of(move.source)


@pytest.mark.parametrize("version", [None, 9])
def test_it_says_if_pg_dump_is_missing_or_too_old(move, tmp_path, version):
    if version:
        (tmp_path / "pg_dump").write_text(f"#!/bin/sh\necho 'pg_dump (PostgreSQL) {version}.6'")
        (tmp_path / "pg_dump").chmod(0o755)
    said = move.run(WHOLE, status=1, PATH=str(tmp_path))
    assert ("is of version 9" if version else "there is none in PATH") in said
    assert not move.source.run("SELECT FROM pg_replication_slots WHERE slot_name = %s", move.slot)


def test_no_password_is_on_a_command_line(move, role, tmp_path):
    for program in ("pg_dump", "pg_restore"):
        script = (
            f'#!/bin/sh\necho "$@" >>{tmp_path}/log\nexec {pg_config("--bindir")}/{program} "$@"'
        )
        (tmp_path / program).write_text(script)
        (tmp_path / program).chmod(0o755)
    move.source.run(f"CREATE TABLE t (id serial PRIMARY KEY); ALTER TABLE t OWNER TO {role}")
    said = move.run(WHOLE, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "--use-list" in (tmp_path / "log").read_text()
    assert "hunter2" not in said + (tmp_path / "log").read_text()
    move.assert_equal()


def test_sequences_follow_while_it_runs_and_at_a_stop(move):
    move.source.run("""CREATE TABLE t (a serial, b int GENERATED ALWAYS AS IDENTITY (INCREMENT -2));
        CREATE TABLE unselected (a serial); CREATE SEQUENCE alone""")
    move.target.run("CREATE TABLE unselected (a serial); CREATE SEQUENCE alone START 50")
    with move.start("-o", "add-tables=public.t") as run:
        run.wait_until_streaming()
        move.source.run("INSERT INTO t DEFAULT VALUES; INSERT INTO unselected DEFAULT VALUES")
        move.wait_until(run, "(SELECT is_called FROM t_a_seq)")
        move.source.run("INSERT INTO t DEFAULT VALUES; SELECT nextval('alone')")
        assert run.stop() == 0
    assert move.target.run("INSERT INTO t DEFAULT VALUES RETURNING *") == [(3, -5)]
    assert move.target.run("SELECT nextval('unselected_a_seq'), nextval('alone')") == [(1, 50)]


def test_verify_says_what_a_migration_leaves_behind(move):
    move.source.run("CREATE UNLOGGED TABLE scratch (id int); SELECT lo_from_bytea(0, 'large')")
    wal2json("stream", *move.flags(), "--create", "--snapshot", "--whole-schema", "--until=now")
    said = wal2json("verify", *move.flags(), "--whole-schema").stderr
    assert "1 large object" in said
    assert "1 unlogged table" in said


def test_check_says_that_there_are_large_objects(move):
    move.source.run("SELECT lo_from_bytea(4242, 'large')")
    said = wal2json("check", *move.flags()).stdout
    assert "the source has 1 large object," in said
    hint = said.partition("run: ")[2].splitlines()[0]
    hint = hint.replace("SOURCE", f"'{move.source.dsn}'").replace("TARGET", f"'{move.target.dsn}'")
    subprocess.run(hint, shell=True, check=True)
    assert move.target.value("SELECT encode(lo_get(4242), 'escape')") == "large"


REPLICATED = """CREATE TYPE mood AS ENUM ('good'); CREATE TYPE pair AS (x int);
    CREATE TABLE t (id serial PRIMARY KEY, v int, m mood, p pair); CREATE TABLE keyless (id int);
    CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE leaf PARTITION OF tree FOR VALUES FROM (0) TO (10)"""


def test_it_carries_on_where_replicate_py_has_stopped(move, release):
    source, target = move.source, move.target
    move.in_both(REPLICATED)
    source.run("INSERT INTO t (m, p) VALUES ('good', '(1)'); INSERT INTO keyless VALUES (1)")
    program = released_file("examples/replicate.py")
    with subprocess.Popen([sys.executable, program, source.dsn, target.dsn]) as replicate:
        try:
            wait_until("its first copy", lambda: target.run("TABLE t"))
            source.run("UPDATE keyless SET id = 2; ALTER TABLE t ADD w int DEFAULT 7")
            wait_until("its second copy", lambda: target.column("TABLE keyless") == [2])
            source.run("INSERT INTO tree VALUES (1)")
            wait_until("its stream", lambda: target.run("TABLE tree"))
        finally:
            replicate.kill()
    source.run("UPDATE t SET v = 6; INSERT INTO keyless VALUES (3); ALTER TABLE t RENAME v TO x")
    source.run("ALTER TYPE mood RENAME TO humor; ALTER TYPE pair ADD ATTRIBUTE y int")
    source.run("INSERT INTO tree VALUES (2); INSERT INTO t (p) VALUES ('(1,2)')")
    slot = target.value("SELECT slot FROM replicate.state")
    assert f'filled from slot "{slot}"' in move.run(status=1)
    move.slot = slot
    assert move.copies("-o", "partition-root") == []
    assert move.verify()["equal"]
    assert target.run("TABLE t ORDER BY id") == source.run("TABLE t ORDER BY id")
    assert not target.run("SELECT FROM pg_namespace WHERE nspname = 'replicate'")


def test_a_later_table_gets_its_checks_owner_grants_and_policies(move):
    owner = f"{move.source.name}_app"
    move.run(WHOLE)
    move.source.run(f"""CREATE ROLE {owner}; CREATE SCHEMA app;
        CREATE DOMAIN app.small AS int CHECK (VALUE < 9);
        CREATE TABLE app.t (id app.small PRIMARY KEY CHECK (id > 0));
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO {owner};
        CREATE POLICY own ON app.t USING (id = 1); GRANT SELECT ON app.t TO PUBLIC""")
    assert "warning" not in move.run(WHOLE)
    assert schema_of(move.target) == schema_of(move.source)
    assert move.verify(WHOLE)["equal"]
    move.target.run("ALTER TABLE app.t DISABLE ROW LEVEL SECURITY")
    assert [each["name"] for each in move.verify(WHOLE, status=1)["objects"]] == ["app.t"]


GUARDED = """CREATE TYPE mood AS ENUM ('good'); CREATE SEQUENCE s;
    CREATE TABLE t (id int PRIMARY KEY, v text CONSTRAINT c CHECK (v <> ''), u int UNIQUE);
    INSERT INTO t VALUES (1, 'good', 1); ALTER TABLE t ADD CHECK (id > 1) NOT VALID;
    CREATE POLICY p ON t USING (u > 0); CREATE MATERIALIZED VIEW m AS SELECT u FROM t"""


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t DROP CONSTRAINT c; ALTER TABLE t ALTER v TYPE mood USING v::mood",
        """DROP POLICY p ON t; DROP MATERIALIZED VIEW m; ALTER TABLE t ALTER u TYPE bigint;
           CREATE POLICY p ON t USING (u > 0)""",
        "ALTER TABLE t DROP CONSTRAINT t_u_key; INSERT INTO t VALUES (2, 'good', 1)",
        "ALTER TABLE t ADD n serial",
        "ALTER SEQUENCE s RENAME TO renamed",
    ],
)
def test_what_it_has_brought_does_not_block_a_migration(move, change):
    move.source.run(GUARDED)
    move.run(WHOLE)
    move.source.run(change)
    move.run(WHOLE, status=None)  # which may set the table aside until its next copy
    move.run(WHOLE)
    assert move.verify(WHOLE)["objects"] == []


@pytest.mark.parametrize("change", ["ALTER v TYPE varchar(9)", "DROP v"])
def test_a_view_of_the_users_is_never_dropped(move, change):
    move.source.run("CREATE TABLE t (v varchar(5))")
    move.run(WHOLE)
    move.target.run("CREATE MATERIALIZED VIEW mine AS TABLE t")
    move.source.run(f"ALTER TABLE t {change}")
    assert "mine" in move.run(WHOLE, status=1)
    assert move.target.run("TABLE mine") == []


def test_a_trigger_that_always_fires_is_left_out(move):
    move.source.run("""CREATE TABLE t (id int); CREATE TABLE audit (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.audit VALUES (1); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON t EXECUTE FUNCTION note();
        ALTER TABLE t ENABLE ALWAYS TRIGGER note""")
    assert "trigger note on public.t is not brought" in move.run(WHOLE)
    move.source.run("INSERT INTO t VALUES (1)")
    move.run(WHOLE)
    move.assert_equal()


def test_a_materialized_view_may_be_made_from_a_later_one(move):
    move.source.run("""CREATE VIEW v AS SELECT 1 AS id; CREATE MATERIALIZED VIEW first AS TABLE v;
        CREATE MATERIALIZED VIEW second AS SELECT 1 AS id;
        CREATE OR REPLACE VIEW v AS TABLE second""")
    move.run(WHOLE)
    assert move.target.column("TABLE first") == [1]
