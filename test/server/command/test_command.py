"""The wal2json command: its arguments, standard output, and what it says of slots and options."""

import json
import re
import signal
import subprocess

import pytest

from support.cluster import ROOT, free_port
from support.command import Running, scrape, wal2json
from support.database import Slot
from support.lsn import parse_lsn
from support.pipe import PERMANENT, TRANSIENT, USAGE
from support.stream import flush_wal

pytestmark = pytest.mark.usefixtures("command")

SUBCOMMANDS = "stream", "check", "status", "recopy", "drop"


@pytest.fixture
def stream(db):
    """The arguments that read a new slot, in a database with the table t."""
    db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")
    db.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    return "stream", "-d", db.dsn, "-S", "s"


def records(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def ids(process):
    return [record["new"]["id"] for record in records(process) if record["action"] == "I"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "must be stream, check, status, verify, recopy or drop"),
        ("stream", "--slot is required"),
        ("stream -S Big", "lower-case letters"),
        ("stream -S s --frmat=2", "unknown option --frmat"),
        ("stream -S s --format 4", 'no format "4"'),
        ("stream -S s --format 3 -o format-version=2", "contradicts"),
        ("stream -S s -o Stream-Changes", "only what has been committed"),
        ("stream -S s --until soon", "could not read --until"),
        ("stream -S s --jobs 0", "--jobs"),
        ("stream -S s --compress", "for a directory"),
        ("stream -S s --to out --file-size big", "could not read --file-size"),
        ("stream -S s --to out --file-age 0", "could not read --file-age"),
        ("stream -S s --to 127.0.0.1:9092/shop", "has no scheme"),
        ("stream -S s --to 127.0.0.1/hook", "has no scheme"),
        ("stream -S s --to localhost/hook", "has no scheme"),
        ("stream -S s --to postgresql//me:secret@localhost/db", "has no scheme"),
        ("stream -S s --to me:secret@localhost/db", "has no scheme"),
        ("stream -S s --to http:/127.0.0.1/hook", "has no scheme"),
        ("stream -S s --to jdbc:postgresql:///db", "has no scheme"),
        ("stream -S s --to ~nobody-of-that-name/out", "no home folder"),
        ("stream -S s --to gs://bucket", "not a destination"),
        ("stream -S s --to kafka://broker", "could not read the Kafka address"),
        ("stream -S s --to kafka://me:secret@broker/p", "Credentials go in -X"),
        ("stream -S s --to kafka://broker/p --format 2", "cannot be written to Kafka"),
        ("stream -S s -X a=b", "for Kafka"),
        ("stream -S s --to out --format delta --truncates", "is for the formats debezium"),
        ("stream -S s --to postgresql:///db --truncates", "is for the formats debezium"),
        ("stream -S s --to postgresql:///db --file-age 1s", "for a directory"),
        ("stream -S s --to out --whole-schema", "is for PostgreSQL"),
        ("stream -S s --to out --retain 1d", "is for --format delta"),
        ("stream -S s --metrics 99999", "could not read --metrics"),
        ("status -d host=a password=secret", "quotes around a value"),
        ("status -d password='secret", "could not read the connection string"),
        ("status -d postgresql://me:my@secret@host/db", "percent-encoded"),
    ],
)
def test_a_wrong_command_line(arguments, complaint):
    process = wal2json(*arguments.split(), status=USAGE)
    assert complaint in process.stderr
    assert "secret" not in process.stderr
    assert process.stdout == ""


def test_each_flag_is_in_the_manual_page_and_the_docs():
    helps = "".join(wal2json(name, "--help").stdout for name in SUBCOMMANDS)
    flags = set(re.findall(r"--[a-z-]+", helps))
    assert "--until" in flags
    for pages in "src/command/wal2json.1", "docs/command/*.md":
        text = "".join(page.read_text() for page in ROOT.glob(pages)).replace("\\-", "-")
        assert flags - set(re.findall(r"--[a-z-]+", text)) == set(), pages


def test_the_exit_status_tells_whether_a_fault_will_pass(db, stream, tmp_path):
    no_server = wal2json("status", "-d", f"host={tmp_path} password=secret", status=TRANSIENT)
    assert "secret" not in no_server.stderr
    wal2json("status", "-d", db.cluster.dsn("nothing"), status=PERMANENT)
    assert "Add --create" in wal2json(*stream, "-S", "other", status=PERMANENT).stderr
    assert "add-tables" in wal2json(*stream, "-o", "add-tabels=a.b", status=USAGE).stderr


def test_the_environment_names_the_server(db, stream):
    db.run("INSERT INTO t VALUES (1)")
    where = {"PGHOST": str(db.cluster.folder), "PGUSER": "postgres", "PGDATABASE": db.name}
    assert ids(wal2json("stream", "--slot=s", "--until", " NOW ", **where)) == [1]


def test_until_stops_between_transactions_and_nothing_is_repeated(db, stream):
    db.run("INSERT INTO t VALUES (1)")
    position = flush_wal(db)
    db.run("SET synchronous_commit = off; INSERT INTO t VALUES (2)")
    db.connect().run("BEGIN; INSERT INTO t VALUES (3)")
    assert ids(wal2json(*stream, "--until", position)) == [1]
    assert ids(wal2json(*stream, "--until=now")) == [2]
    assert wal2json(*stream, "--until=now").stdout == ""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_clean_stop_repeats_nothing(db, stream, how):
    db.run("INSERT INTO t VALUES (1)")
    with Running(*stream, stdout=subprocess.PIPE) as run, run.process.stdout as pipe:
        assert [json.loads(pipe.readline())["action"] for _ in range(4)] == list("BRIC")
        assert run.stop(how) == 0
    assert wal2json(*stream, "--until=now").stdout == ""


def test_a_closed_pipe_leaves_the_unread_changes_in_the_slot(db, stream):
    with Running(*stream, stdout=subprocess.PIPE) as run:
        db.run("INSERT INTO t VALUES (1)")
        sent = "SELECT FROM pg_stat_replication WHERE sent_lsn >= %s"
        position = flush_wal(db)
        run.wait_until("the row to be sent", lambda: db.run(sent, position))
        run.process.stdout.close()
        assert run.wait() == PERMANENT
    assert "standard output was closed" in run.messages
    assert ids(wal2json(*stream, "--until=now")) == [1]


def test_the_server_gets_answers_while_the_destination_is_stuck(db, stream):
    db.run("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 30000) n")
    impatient = f"{db.dsn} options='-c wal_sender_timeout=3s'"
    with Running(*stream, "-d", impatient, "--until=now", "-n", stdout=subprocess.PIPE) as run:
        outlasted = """SELECT FROM pg_stat_replication
            WHERE application_name = 'wal2json' AND reply_time > backend_start + '4s'"""
        run.wait_until("an answer after the timeout", lambda: db.run(outlasted))
        with run.process.stdout as pipe:
            assert pipe.read().count(b'"action":"I"') == 30000
        assert run.wait() == 0


def test_a_quiet_slot_keeps_no_wal(db, stream, new_db):
    with Running(*stream):
        other = new_db()
        other.run("CREATE TABLE elsewhere AS SELECT 1")
        Slot(db, "s").wait_until(f"confirmed_flush_lsn >= '{flush_wal(other)}'")


def test_standard_output_gets_a_snapshot_at_each_start(db, stream, version):
    db.run("INSERT INTO t VALUES (4711)")
    for _ in range(2):
        process = wal2json(*stream, "--snapshot", "--until=now", "--format", version)
        assert process.stdout.count('"table":"t","') >= 1
        assert len(re.findall(r"[:\[]4711[,}]", process.stdout)) == 1


@pytest.mark.parametrize(("version", "encoding"), [(2, "latin-1"), (3, "utf-8")])
def test_snapshots_and_changes_have_one_encoding(new_db, version, encoding):
    db = new_db("ENCODING LATIN1")
    db.run("CREATE EXTENSION wal2json; CREATE TABLE café (v text); INSERT INTO café VALUES ('è')")
    stream = "stream", "-d", db.dsn, "-S", "s", "--format", version, "-o", "add-tables=public.café"
    copied = wal2json(*stream, "--create", "--snapshot", "--until=now")
    db.run("INSERT INTO café VALUES ('è')")
    for process in copied, wal2json(*stream, "--until=now"):
        assert '"è"' in process.stdout.encode(errors="surrogateescape").decode(encoding)


def test_without_snapshot_a_stale_record_is_passed_on(db, stream):
    db.run("CREATE TABLE keyless AS SELECT 1 AS id UNION SELECT 2")
    db.run("DELETE FROM keyless")
    process = wal2json(*stream, "--until=now")
    assert "stale" in [record["action"] for record in records(process)]
    assert process.stderr.count('warning: table "public"."keyless" is stale') == 1


def test_only_snapshots_and_the_check_need_the_extension(db, stream):
    db.run("DROP EXTENSION wal2json; INSERT INTO t VALUES (1)")
    for arguments in [*stream, "--snapshot"], ["check", "-d", db.dsn]:
        assert "CREATE EXTENSION wal2json;" in wal2json(*arguments, status=PERMANENT).stderr
    assert ids(wal2json(*stream, "--until=now")) == [1]


def test_the_check(db, stream):
    assert "select 1 table" in wal2json("check", "-d", db.dsn).stderr
    mistake = "-o", "add-tables=public.tt"
    assert wal2json("check", "-d", db.dsn, *mistake, status=PERMANENT).stdout.startswith("error: ")
    refused = wal2json(*stream, "-S", "new", "--create", *mistake, status=PERMANENT)
    assert "nothing was started" in refused.stderr
    assert db.column("SELECT slot_name FROM pg_replication_slots") == ["s"]


def test_status(db, stream):
    def status():
        return json.loads(wal2json("status", "-d", db.dsn, "-S", "s", "--json").stdout)[0]

    db.run("INSERT INTO t VALUES (1)")
    idle = status()
    assert (idle["state"], idle["pid"], idle["database"]) == ("idle", None, db.name)
    assert parse_lsn(idle["position"]) == Slot(db, "s").confirmed_lsn()
    assert idle["kept_wal_bytes"] >= idle["lag_bytes"] > 0
    assert "pg_drop_replication_slot('s')" in wal2json("status", "-d", db.dsn).stdout
    with Running(*stream) as run:
        run.wait_until_streaming()
        assert status()["state"] == "streaming"
    wal2json("status", "-d", db.dsn, "-S", "other", status=PERMANENT)


def test_metrics(db, stream):
    db.run('CREATE TABLE "a""b\\" AS SELECT 1 AS id')
    port = free_port()

    with Running(*stream, "--snapshot", "--metrics", port) as run:
        run.wait_until_streaming()
        db.run("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
        db.run("INSERT INTO t VALUES (1), (2)")
        expected = {
            'rows_total{schema="public",table="t"}': 2,
            r'rows_total{schema="public",table="a\"b\\"}': 1,
            "reconnects_total": 1,
            "snapshot_tables_left": 0,
            "lag_seconds": 0,
            "lag_bytes": 0,
        }
        run.wait_until("the figures", lambda: expected.items() <= scrape(port).items())
        assert scrape(port)['bytes_total{schema="public",table="t"}'] > 100
