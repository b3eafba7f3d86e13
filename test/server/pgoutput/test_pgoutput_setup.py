"""Choosing the plugin, the role's rights, and what the command leaves on the server."""

import re
import shutil

import pytest

from support.cluster import server_major
from support.command import wal2json
from support.database import Database, Slot
from support.failover import fail_over
from support.libraries import library_file
from support.managed import Managed
from support.pipe import PERMANENT, USAGE
from support.stream import flush_wal
from support.wait import wait_until

LEFT_BEHIND = """SELECT pubname FROM pg_publication UNION ALL
    SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"""


@pytest.fixture
def bare(new_cluster, command):
    """A database on a server that has neither our library nor our extension."""
    cluster = new_cluster()
    for file in [*cluster.folder.rglob("wal2json.control"), cluster.folder / "lib/wal2json.so"]:
        file.unlink()
    db = Database(cluster)
    db.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    return db


def stream(db, *more, **how):
    return wal2json("stream", "-d", db.dsn, "-S", "s", "--until=now", *more, **how)


def sql_in(message, start):
    return re.search(rf"{start}.*;", message)[0]


def test_a_generated_column_that_cannot_be_sent_is_named_from_the_start(bare):
    bare.run("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED")
    target = Database(bare.cluster)
    server = f"host={bare.cluster.folder}&port={bare.cluster.port}&user=postgres"
    flags = "-d", bare.dsn, "--to", f"postgresql:///{target.name}?{server}"
    said = [
        wal2json("check", *flags).stdout,
        stream(bare, *flags, "--create", "--snapshot").stderr,
        wal2json("verify", *flags).stderr,
    ]
    is_sent = server_major() >= 18
    assert ['"twice": it is generated' in each for each in said] == [not is_sent] * 3
    assert target.run("TABLE t") == [(1, 2)]


def test_a_server_without_the_plugin_gets_pgoutput(bare):
    refusal = stream(bare, "--create", "--plugin=wal2json", status=PERMANENT).stderr
    assert "leave --plugin out" in refusal
    assert bare.run(LEFT_BEHIND) == []
    first = stream(bare, "--create", "--snapshot")
    assert first.stderr.count("pgoutput") == 1
    assert '"new":{"id":1}' in first.stdout
    bare.run("INSERT INTO t VALUES (2)")
    second = stream(bare)
    assert '"new":{"id":2}' in second.stdout
    assert "pgoutput" not in second.stderr
    assert "is for pgoutput" in stream(bare, "--plugin", " WAL2JSON ", status=USAGE).stderr


def test_the_original_wal2json_is_named(bare, oracle):
    shutil.copy(library_file(oracle), bare.cluster.folder / "lib/wal2json.so")
    bare.reconnect()
    bare.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    message = stream(bare, status=PERMANENT).stderr
    assert "is for the original wal2json" in message
    assert "--create" in message
    bare.run("SELECT pg_drop_replication_slot('s')")
    assert (
        "using pgoutput, since the server's wal2json is the original"
        in stream(bare, "--create").stderr
    )
    assert bare.column("SELECT plugin FROM pg_replication_slots") == ["pgoutput"]


def test_a_server_with_the_plugin_gets_that(pipe):
    assert "pgoutput" not in pipe.run()
    assert pipe.db.run(LEFT_BEHIND) == [("s",)]


def test_drop_leaves_nothing(db, managed):
    managed.run("--snapshot")
    assert managed.name in wal2json("status", "-d", managed.dsn).stdout
    assert "wal2json drop --slot" in wal2json("status", *managed.flags()).stdout
    assert "and its publications" in wal2json("drop", *managed.flags()).stderr
    assert db.run(LEFT_BEHIND) == []


def test_drop_removes_publications_that_have_lost_their_slot(db, managed):
    managed.run()
    managed.slot.wait_until("NOT active")
    db.run("SELECT pg_drop_replication_slot(%s)", managed.name)
    wal2json("drop", *managed.flags())
    assert db.run(LEFT_BEHIND) == []


def test_long_slot_names_get_publications_of_their_own(db, managed):
    for last in "ab":
        managed.run("-S", "s" * 62 + last, "--to=-")
    assert len(db.run("TABLE pg_publication_rel")) == 2


@pytest.mark.parametrize(
    ("loss", "start"),
    [
        ("ALTER ROLE {role} NOREPLICATION", "ALTER ROLE"),
        ("ALTER DATABASE {db} OWNER TO postgres", "GRANT CREATE"),
        ("ALTER TABLE t OWNER TO postgres", "ALTER TABLE"),
        ("CREATE ROLE {db}_other; ALTER TABLE t OWNER TO {db}_other", "GRANT test"),
        ("CREATE SCHEMA closed; ALTER TABLE t SET SCHEMA closed", "GRANT USAGE"),
    ],
)
def test_a_missing_right_is_given_as_sql(db, managed, loss, start):
    db.run(loss.format(role=managed.role, db=db.name))
    assert start in managed.check(status=PERMANENT)
    message = managed.run("--snapshot", status=PERMANENT)
    assert db.run(LEFT_BEHIND) == []
    db.run(sql_in(message, start))
    assert len(managed.copies()) == 1


def test_a_stop_while_the_slot_waits_leaves_nothing(db, managed):
    writer = managed.connect()
    writer.run("BEGIN; INSERT INTO t VALUES (2)")
    with managed.start() as run:
        run.wait_until("the slot", lambda: (managed.name,) in db.run(LEFT_BEHIND))
        assert run.stop() == 0
    wait_until("all to go", lambda: db.run(LEFT_BEHIND) == [])


def test_a_publication_that_has_been_dropped_stops_the_command(managed):
    managed.app("CREATE PUBLICATION p FOR TABLE t")
    managed.run("-opublication-names=p")
    managed.app("DROP PUBLICATION p; INSERT INTO t VALUES (2)")
    assert "changes are not sent" in managed.run("-opublication-names=p", status=PERMANENT)


@pytest.mark.since(15)
def test_publications_that_disagree_on_columns_are_refused(managed):
    managed.app("CREATE PUBLICATION p FOR TABLE t (id); CREATE PUBLICATION q FOR TABLE t")
    assert "different columns" in managed.run("-opublication-names=p,q", status=PERMANENT)


def test_someone_else_can_make_the_publications(db, managed):
    db.run(f"""ALTER DATABASE {db.name} OWNER TO postgres; ALTER TABLE t OWNER TO postgres;
        CREATE TABLE "No key" AS SELECT 1 AS id; GRANT SELECT ON t, "No key" TO {managed.role}""")
    message = managed.run("--snapshot", status=PERMANENT)
    db.run(sql_in(message, "CREATE PUBLICATION"))
    option = re.search(r"-o (publication-names=[^:]+):", message)[1]
    managed.run("--snapshot", "-o", option)
    db.run("""UPDATE "No key" SET id = 2; UPDATE t SET body = 'new'""")
    managed.run("--snapshot", "-o", option)
    managed.assert_equal()
    wal2json("drop", *managed.flags())
    assert len(db.run(LEFT_BEHIND)) == 2


def test_a_later_table_of_another_owner_is_set_aside(db, managed):
    managed.run("--snapshot")
    db.run(f"""CREATE TABLE theirs (id int PRIMARY KEY); INSERT INTO theirs VALUES (1);
        GRANT SELECT ON theirs TO {managed.role}; INSERT INTO t VALUES (2)""")
    message = managed.run("--snapshot", status=PERMANENT)
    assert "all is stored but 1 table" in message
    assert managed.ids() == [1, 2]
    db.run(sql_in(message, "ALTER TABLE"))
    assert managed.copies() == ["theirs"]
    managed.assert_equal()


@pytest.mark.parametrize(
    "option",
    [
        "after-snapshot=",
        "include-empty-transaction",
        "mark-rows",
        "hash-columns=public.t.body",
        "include-schema-changes=off",
        "include-xid",
        *["add-msg-prefixes=a"] * (server_major() < 14),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(db, managed, option):
    assert option.partition("=")[0] in managed.run("--snapshot", "-o", option, status=USAGE)
    assert db.run(LEFT_BEHIND) == []


@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ("add-tables=public.T", "public.t."),
        ("filter-columns=public.t.bdy", "public.t.body"),
        ("filter-columns=*.*.BODY", "public.t.body"),
        ("publication-names=p", 'publication "p" does not exist'),
    ],
)
def test_an_entry_that_matches_nothing_stops_a_first_start(db, managed, option, hint):
    assert hint in managed.run("-o", option, status=PERMANENT)
    assert db.run(LEFT_BEHIND) == []


def test_a_slot_without_our_publications_needs_theirs_named(db, managed):
    db.run("CREATE PUBLICATION p FOR TABLE t")
    db.run("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", managed.name)
    db.run("INSERT INTO t VALUES (2)")
    assert "-o publication-names" in managed.run(status=PERMANENT)
    managed.run("-opublication-names=p")
    assert managed.ids() == [2]


def test_a_quiet_database_beside_a_busy_one_keeps_no_wal(managed, new_db):
    busy = new_db()
    with managed.start() as run:
        run.wait_until_streaming()
        busy.run("CREATE TABLE t AS SELECT generate_series(1, 10000)")
        end = flush_wal(busy)
        released = f"SELECT restart_lsn >= '{end}' FROM pg_replication_slots WHERE slot_name = %s"
        run.wait_until(
            "the WAL to go", lambda: busy.run("CHECKPOINT") or busy.value(released, managed.name)
        )


@pytest.mark.since(17)
def test_a_failover_slot_is_followed(new_cluster, tmp_path, command):
    primary = new_cluster()
    db = Database(primary)
    db.run("SELECT pg_create_physical_replication_slot('standby', true)")
    managed = Managed(db, tmp_path / "out")
    standby = new_cluster(
        "primary_slot_name = standby", "hot_standby_feedback = on", standby_of=primary
    )
    twin = db.on(standby)
    both = f"{managed.dsn} host={primary.folder},{standby.folder}"
    with managed.start("--snapshot", "-d", both) as run:
        run.wait_until_streaming()
        db.run("INSERT INTO t VALUES (2)")
        fail_over(db, twin)
        twin.run("ALTER TABLE t ADD n int; INSERT INTO t VALUES (3)")
        Slot(twin, managed.name).wait_until(f"confirmed_flush_lsn >= '{flush_wal(twin)}'")
        assert run.stop() == 0
    assert managed.ids() == [1, 2, 3]
