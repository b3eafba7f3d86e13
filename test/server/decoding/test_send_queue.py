"""Messages that share a system call reach the client as if each had had its own."""

import subprocess
import time

import psycopg2.errorcodes
import pytest

from support.cluster import server_program
from support.comparison import REPLICATION, SQL, Request, assert_same, peek_statement, read
from support.database import Database
from support.stream import WAL_DATA, Stream, flush_wal, walsender
from support.wait import PATIENCE

FORMAT_2 = [("format-version", "2")]
UNIX_TIME_OF_2000 = 946_684_800


def write_rows(db, count):
    """Of many sizes, some of them larger than the queue."""
    db.run("CREATE TABLE t (id int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    slot = db.create_slot()
    db.run(
        "INSERT INTO t SELECT n, repeat('x', CASE WHEN n %% 1000 = 0 THEN 70000 ELSE n %% 300 END)"
        " FROM generate_series(1, %s) n",
        count,
    )
    return slot


@pytest.mark.parametrize(
    "options",
    [
        FORMAT_2,
        [*FORMAT_2, ("include-transaction", "off")],
        [*FORMAT_2, ("batch-size", "1kB")],
        [("format-version", "3")],
    ],
)
def test_a_walsender_sends_what_sql_gives(db, options):
    slot = write_rows(db, 3000)
    streamed, selected = (read(slot, Request(options, way)).messages for way in (REPLICATION, SQL))
    assert_same(streamed, selected, options)
    assert len(streamed) > 500


def test_each_message_has_the_time_of_its_sending(db):
    slot = write_rows(db, 100)
    flush_wal(db)
    start, clocks = time.time(), []
    with Stream(slot, FORMAT_2) as stream:
        while len(clocks) < 102:
            _, body = stream.connection.receive(PATIENCE)
            if body.startswith(b"w"):
                clocks.append(WAL_DATA.unpack_from(body)[3] / 1e6 + UNIX_TIME_OF_2000)
    assert start <= min(clocks) <= max(clocks) <= time.time()


def test_sql_on_a_replication_connection_gets_rows(db):
    slot = write_rows(db, 100)
    flush_wal(db)
    with walsender(db) as connection:
        assert len(connection.run(peek_statement(slot, FORMAT_2))) == 102


def test_what_is_queued_before_an_error_arrives(db):
    db.run("CREATE TABLE keyless (id int)")
    slot = db.create_slot()
    db.run("INSERT INTO keyless VALUES (1), (2); DELETE FROM keyless")
    outcome = read(slot, Request([*FORMAT_2, ("missing-identity", "error")], REPLICATION))
    assert len(outcome.messages) == 3
    assert outcome.error.sqlstate == psycopg2.errorcodes.OBJECT_NOT_IN_PREREQUISITE_STATE


def test_filtered_rows_hold_no_message_back(db, modules):
    """wal2json_slow would take half a minute or more to reach the commit."""
    db.run("CREATE TABLE t (id int); CREATE TABLE other (id int)")
    slot = db.create_slot("wal2json_slow")
    db.run("INSERT INTO t VALUES (1); INSERT INTO other SELECT generate_series(1, 30000)")
    flush_wal(db)
    with Stream(slot, FORMAT_2, add_tables="public.t", early_filter=False) as stream:
        begin, row = stream.next_message(), stream.next_message()
        assert ('"B"' in begin.data, '"I"' in row.data) == (True, True)
        assert db.value("SELECT state FROM pg_stat_replication WHERE pid = %s", stream.pid) == (
            "catchup"
        )
        assert stream.next_event(timeout=0.2) is None
        db.run("SELECT pg_terminate_backend(%s)", stream.pid)


def test_a_stalled_client_is_timed_out(db):
    slot = write_rows(db, 20000)
    flush_wal(db)
    start = db.cluster.log_size()
    with Stream(slot, FORMAT_2, connection=walsender(db, wal_sender_timeout="500ms")):
        slot.wait_until("NOT active")
    assert "due to replication timeout" in db.cluster.log(start)


def test_through_tls(new_cluster):
    cluster = new_cluster(tcp=True)
    data = cluster.folder / "data"
    certify = "openssl req -x509 -nodes -subj /CN=test -keyout server.key -out server.crt"
    owner = data.stat()
    subprocess.run(certify.split(), cwd=data, user=owner.st_uid, check=True, capture_output=True)
    db = Database(cluster)
    db.run("ALTER SYSTEM SET ssl = on")
    cluster.stop()
    cluster.start()
    db.reconnect()
    slot = write_rows(db, 20000)
    expected = slot.messages(format_version=2)

    dsn = f"host=127.0.0.1 port={cluster.port} user=postgres dbname={db.name} sslmode=require"
    command = [server_program("pg_recvlogical"), "-d", dsn, "-S", slot.name, "--start", "-n"]
    command += ["-f", "-", "-o", "format-version=2", "-E", flush_wal(db)]
    received = subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE)
    assert_same(received.stdout.splitlines(), expected, "TLS")
