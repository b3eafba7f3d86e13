"""Calls of a URL or a program. Every URL is that of a server of the test's own, on loopback."""

import itertools
import json
import shlex
import signal
import ssl
import subprocess
import time

import pytest

from soak.calls import Webhook
from soak.command import STORIES, Story
from support.chance import EFFORT
from support.cluster import free_port
from support.command import Running, scrape, wal2json
from support.database import Database, Slot
from support.receiver import receiving
from support.stream import flush_wal

pytestmark = pytest.mark.usefixtures("command")

BUSY = 503, {}, b"busy"
INSERT = "INSERT INTO t SELECT g, repeat('x', {}) FROM generate_series({}, {}) g"


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture
def source(db):
    db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")
    db.run("SELECT pg_create_logical_replication_slot(%s, 'wal2json')", db.name)
    return "-d", db.dsn, "--slot", db.name


@pytest.fixture
def stream(source, receiver):
    return "stream", *source, "--to", receiver.url


@pytest.mark.parametrize("format", ["1", "2", "3", "debezium", "debezium-plain"])
def test_each_format_has_the_same_ids_at_a_repeat(db, stream, receiver, format):
    db.run(INSERT.format(1, 1, 3))
    flags = *stream, "--snapshot", "--until=now", "--format", format
    receiver.answers.extend([(400, {}, b"")])
    wal2json(*flags, status=1)
    db.run("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4711)")
    wal2json(*flags)
    first, again, *_ = receiver.requests
    assert (again.body, again.headers["webhook-id"]) == (first.body, first.headers["webhook-id"])
    assert again.headers["Content-Type"] == "application/json"
    ids = [record["id"] for batch in receiver.batches()[1:] for record in batch]
    assert ids == sorted(set(ids))
    assert b"4711" in b"".join(request.body for request in receiver.requests)
    count = len(receiver.requests)
    assert "copied" not in wal2json(*flags).stderr
    assert not [each for each in receiver.requests[count:] if b"4711" in each.body]


@pytest.mark.parametrize("format", ["1", "2", "3", "debezium-plain"])
def test_a_change_keeps_its_id_when_the_state_is_lost(db, stream, receiver, tmp_path, format):
    message = "SELECT pg_logical_emit_message({}, 'prefix', 'content')"
    if format != "1":  # which gives such a message no position
        db.run(message.format("false"))
    db.run(f"{message.format('true')}; {INSERT.format(1000, 1, 600)}; {message.format('true')}")
    db.run("UPDATE t SET id = -1 WHERE id = 1")
    db.run("SELECT pg_copy_logical_replication_slot(%s, %s)", db.name, other := f"{db.name}_2")
    flags = *stream, "--until=now", "--format", format, "--batch-records=100"
    runs = []
    for slot in db.name, other:
        wal2json(*flags, "--slot", slot, "--state", tmp_path / slot)
        records = [each for batch in receiver.batches() for each in batch]
        runs.append([each["id"] for each in records if each.get("action") != "R"])
        receiver.requests.clear()
    assert runs[0] == sorted(set(runs[0])) == runs[1][: len(runs[0])]
    assert len(runs[0]) > (3 if format == "1" else 603)


def test_what_a_killed_command_had_started_ends_first(db, source, tmp_path):
    db.run("INSERT INTO t VALUES (1, 'old')")
    out = shlex.quote(str(tmp_path / "out"))
    with Running(
        "stream", *source, "--exec", f"(echo begun >&2; sleep 1; cat >>{out}); true"
    ) as run:
        run.wait_for_message("begun")
        run.process.kill()
        db.run("UPDATE t SET body = 'new'")
        Slot(db, db.name).wait_until("NOT active")
        wal2json("stream", *source, "--until=now", "--exec", f"cat >>{out}")
    assert (tmp_path / "out").read_text().count('"old"') == 2
    assert '"new"}' in (tmp_path / "out").read_text().splitlines()[-1]


def test_a_url_gets_only_utf8(new_db, receiver):
    latin = new_db("ENCODING LATIN1")
    flags = "stream", "-d", latin.dsn, "--slot=latin", "--create", "--to", receiver.url
    assert "a URL needs UTF-8" in wal2json(*flags, "--format=2", status=2).stderr


def test_a_request_for_a_copy_outlasts_a_kill_on_a_pipe(db, source, tmp_path):
    pipeline = *source, "--state", tmp_path / "state"
    wal2json("stream", *pipeline, "--snapshot", "--until=now")
    with Running("stream", *pipeline, "--snapshot", stdout=subprocess.PIPE) as run:
        db.run("INSERT INTO t VALUES (1)")
        assert run.process.stdout.readline()
        wal2json("recopy", *pipeline, "t")
        run.wait_for_message("copied t")
    Slot(db, db.name).wait_until("NOT active")
    assert "copied t" in wal2json("stream", *pipeline, "--snapshot", "--until=now").stderr


def test_a_copy_after_the_state_is_lost_has_later_ids(db, stream, receiver, tmp_path):
    db.run(INSERT.format(1, 1, 3))
    wal2json(*stream, "--until=now", "--state", tmp_path / "a")
    wal2json(*stream, "--until=now", "--state", tmp_path / "b", "--snapshot")
    assert receiver.inserted() == [1, 2, 3] * 2
    assert [*receiver.records] == sorted(receiver.records)


def test_failures_are_retried_while_the_slot_waits(db, stream, receiver):
    impatient, port = f"{db.dsn} options='-c wal_sender_timeout=1s'", free_port()
    with Running(*stream, "-d", impatient, f"--metrics={port}") as run:
        run.wait_until_streaming()
        receiver.answers.extend([(408, {}, b""), None, (429, {"Retry-After": 2}, b"")])
        receiver.judge = lambda _: BUSY
        start = time.monotonic()
        db.run("INSERT INTO t VALUES (1)")
        end = flush_wal(db)
        run.wait_for_message("status 503, busy")
        assert time.monotonic() - start > 2
        Slot(db, db.name).wait_until(f"confirmed_flush_lsn < '{end}'")
        assert scrape(port)["receiver_failing"] == 1
        assert "receiver is failing: status 503" in wal2json("status", *stream[1:]).stdout
        receiver.judge = lambda _: None
        Slot(db, db.name).wait_until(f"confirmed_flush_lsn >= '{end}'")
        metrics = scrape(port)
        assert (metrics["receiver_failing"], metrics["reconnects_total"]) == (0, 0)
    assert receiver.inserted() == [1]
    assert (
        json.loads(wal2json("status", *stream[1:], "--json").stdout)[0]["receiver_failure"] is None
    )


@pytest.mark.parametrize("status", [301, 307, 400, 401, 404, 413])
def test_a_refusal_stops_it_and_skips_nothing(db, stream, receiver, status):
    db.run("INSERT INTO t VALUES (7)")
    receiver.judge = lambda request: b'"I"' in request.body and (
        status,
        {"Location": "/a"},
        b"no\nway",
    )
    said = wal2json(*stream, "--until=now", status=1).stderr
    assert f"status {status}, no way" in said and '"table":"t","id":7' in said
    assert {request.path for request in receiver.requests} == {"/"}
    receiver.judge = lambda _: None
    wal2json(*stream, "--until=now")
    assert receiver.inserted() == [7]


def test_batches_are_bounded_and_a_413_halves_them(db, stream, receiver):
    db.run(INSERT.format(100, 1, 300))
    receiver.judge = lambda request: len(request.body) > 6000 and (413, {}, b"")
    wal2json(*stream, "--until=now", "--batch-bytes=20kB")
    sizes = [len(request.body) for request in receiver.requests]
    assert 20480 >= sizes[0] > 2 * sizes[1] - 10 > 4 * sizes[2] - 30
    db.run(INSERT.format(1, 301, 305))
    receiver.requests.clear()
    wal2json(*stream, "--until=now", "--batch-records=1")
    assert ["".join(each["action"] for each in batch) for batch in receiver.batches()] == [
        *"RIIIII"
    ]
    assert (receiver.inserted(), receiver.repeats) == ([*range(1, 306)], 0)


def test_batches_grow_while_the_receiver_is_slow(db, stream, receiver):
    with Running(*stream) as run:
        run.wait_until_streaming()
        receiver.judge = lambda _: time.sleep(0.3)
        for number in range(50):
            db.run("INSERT INTO t VALUES (%s)", number)
        run.wait_until("all rows", lambda: len(receiver.inserted()) == 50)
    assert len(receiver.requests) < 25


def test_a_kill_in_a_copy_leaves_no_deleted_row_behind(db, stream, receiver):
    db.run(INSERT.format(100, 1, 2000))
    flags = *stream, "--snapshot", "--piece-size=20kB", "--batch-records=50"
    receiver.judge = lambda _: len(receiver.records) > 420 and BUSY
    with Running(*flags) as run:
        run.wait_for_message("status 503")
    db.run("DELETE FROM t WHERE id % 2 = 0")
    receiver.judge = lambda _: None
    wal2json(*flags, "--until=now")
    deleted = {record["key"]["id"] for record in receiver.parsed() if record["action"] == "D"}
    assert sorted(set(receiver.inserted()) - deleted) == [*range(1, 2000, 2)]
    assert len(set(receiver.inserted())) == len(receiver.inserted())


def test_secrets_come_from_the_file_and_reach_no_log(db, source, receiver, tmp_path):
    db.run("INSERT INTO t VALUES (1)")
    url = receiver.url.replace("//", "//me:password1@") + "/path-token?key=query-token"
    (
        config := tmp_path / "c.toml"
    ).write_text(f"""to = "{url}"\nwebhook-secret = "whsec_c2lnbmluZy1rZXk="
        [header]\nX-Key = "Bearer header=token:1"\n""")
    receiver.judge = lambda request: (
        403,
        {},
        f"{request.path} {request.headers['X-Key']} {request.headers['Authorization']}".encode(),
    )
    said = wal2json("stream", *source, "-c", config, "--header", " X-Other :a", status=1).stderr
    said += wal2json("status", *source, "-c", config).stdout
    said += "".join(file.read_text() for file in (tmp_path / "home").rglob("*") if file.is_file())
    assert "status 403" in said
    for secret in (
        "password1",
        "bWU6cGFzc3dvcmQx",
        "path-token",
        "query-token",
        "header=token",
        "c2lnbmluZy1rZXk",
    ):
        assert secret not in said
    headers = receiver.requests[0].headers
    assert (headers["X-Key"], headers["X-Other"]) == ("Bearer header=token:1", "a")
    assert headers["webhook-signature"].startswith("v1,")


def test_certificates_are_checked(db, source, tmp_path):
    db.run("INSERT INTO t VALUES (1)")
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with receiving(context) as receiver:
        flags = "stream", *source, "--to", receiver.url, "--until=now"
        assert "certificate" in wal2json(*flags, status=1).stderr
        assert not receiver.requests
        wal2json(*flags, SSL_CERT_FILE=str(certificate))
    assert receiver.inserted() == [1]


def test_a_program_gets_a_batch_until_it_succeeds(db, source, tmp_path):
    db.run("INSERT INTO t VALUES (1, '$(touch pwned)')")
    out, mark = (shlex.quote(str(tmp_path / name)) for name in ("out", "mark"))
    flags = "stream", *source, "--until=now", "--exec"
    assert "exit status 127" in wal2json(*flags, "no-such-program", status=1).stderr
    assert "exit status 137" in wal2json(*flags, "kill -9 $$", "--no-loop", status=3).stderr
    said = wal2json(*flags, f"cat >>{out}; test -e {mark} || ! touch {mark}").stderr
    assert "exit status 1; trying again" in said
    lines = (tmp_path / "out").read_text().splitlines()
    assert lines[:2] == lines[2:] and json.loads(lines[1])["new"]["body"] == "$(touch pwned)"
    wal2json(*flags, "false", "--no-loop")


def test_a_stop_does_not_wait_for_a_failing_receiver(db, stream, receiver):
    db.run("INSERT INTO t VALUES (1)")
    receiver.answers.append((503, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b""))
    with Running(*stream) as run:
        run.wait_for_message("trying again in 3600")
        assert run.stop() == 0
    wal2json(*stream, "--until=now")
    assert receiver.inserted() == [1]


def test_the_state_is_in_the_usual_folders_and_goes_with_the_slot(db, stream, receiver, tmp_path):
    db.run("INSERT INTO t VALUES (4711)")
    flags = *stream, "--create", "--snapshot", "--until=now"
    wal2json(*flags)
    (state,) = tmp_path.glob(f"home/wal2json/{db.name}-*")
    assert not [file for file in state.rglob("*") if file.is_file() and "4711," in file.read_text()]
    wal2json("recopy", *stream[1:], "t")
    assert "copied t" in wal2json(*flags).stderr
    wal2json("drop", *stream[1:])
    assert "copied t" in wal2json(*flags).stderr
    wal2json("drop", "-d", db.dsn, "-S", db.name)
    assert "what was left" in wal2json("drop", *stream[1:]).stderr
    assert "copied t" in wal2json(*flags).stderr
    wal2json(*flags, STATE_DIRECTORY=f"{tmp_path}/unit:/other")
    assert (tmp_path / "unit" / state.name).exists()


def test_standard_output_with_a_state_copies_once(db, source, tmp_path):
    db.run("INSERT INTO t VALUES (1)")
    flags = "stream", *source, "--snapshot", "--until=now", "--state", tmp_path / "state"
    assert '"snapshot_stop"' in wal2json(*flags).stdout
    db.run("INSERT INTO t VALUES (2)")
    assert [json.loads(line)["action"] for line in wal2json(*flags).stdout.splitlines()] == [
        *"BRIC"
    ]


@pytest.mark.parametrize(("has_state", "has_end"), [*itertools.product([False, True], repeat=2)])
def test_a_reader_that_dies_soon_gets_its_changes_again(db, source, tmp_path, has_state, has_end):
    flags = "stream", *source, *["--state", tmp_path / "state"] * has_state
    db.run("INSERT INTO t VALUES (1)")
    with Running(*flags, *["--until=now"] * has_end, stdout=subprocess.PIPE) as run:
        assert [json.loads(run.process.stdout.readline())["action"] for _ in range(4)] == [*"BRIC"]
        time.sleep(0.3)  # in which it gets its 503
        run.process.stdout.close()
        assert run.wait() == 1
    assert '"new":{"id":1,' in wal2json(*flags, "--until=now").stdout


def test_a_pipe_is_acknowledged_while_its_reader_lives(db, source):
    with Running("stream", *source, stdout=subprocess.PIPE) as run, run.process.stdout as pipe:
        db.run("INSERT INTO t VALUES (1)")
        assert pipe.read1()
        end = flush_wal(db)
        Slot(db, db.name).wait_until(f"confirmed_flush_lsn >= '{end}'")
        assert run.stop(signal.SIGINT) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--exec=cat", "--to=http://127.0.0.1:1"], "two destinations"),
        (["--exec= "], "has no command"),
        (["--exec=cat", "--header=a: b"], "are for a URL"),
        (["--batch-records=1"], "are for a URL or --exec"),
        (["--exec=cat", "--batch-records=0"], "above 0"),
        (["--exec=cat", "--format=delta"], "needs a folder or S3"),
        (["--to=out", "--state=s"], "keep their own"),
        (["--to=http://127.0.0.1:1/a b"], "could not read the URL"),
        (["--to=http://127.0.0.1:1", "--header=a: b\r\nc: d"], "on one line"),
        (["--to=http://127.0.0.1:1", "--header=Webhook-Id: a"], "by itself"),
        (["--to=http://127.0.0.1:1", "--webhook-secret=whsec_*"], "Base64"),
    ],
)
def test_a_wrong_command_line(flags, message):
    assert message in wal2json("stream", "--slot=s", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("setting", "plugin"), [("lists_of_roots", "wal2json"), ("plain", "pgoutput")]
)
def test_the_random_story(new_cluster, chance, receiver, tmp_path, setting, plugin):
    webhook = Webhook(receiver, tmp_path / "state", chance)
    story = Story(Database(new_cluster()), chance, STORIES[setting], webhook, plugin=plugin)
    assert story.run(EFFORT, "I")["I"] > 0
