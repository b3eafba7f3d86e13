"""The webhook guide's recipes against real servers, and Standard Webhooks' own library."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from support.chance import EFFORT, Chance
from support.cluster import ROOT, free_port
from support.command import Running, wal2json
from support.database import Slot
from support.receiver import receiving
from support.stream import flush_wal
from support.wait import wait_until

SERVERS = ROOT / "build/clients"
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSwAB=="


@pytest.fixture
def stream(db, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    db.run("""CREATE EXTENSION wal2json; CREATE TABLE products (id int PRIMARY KEY, name text);
        INSERT INTO products SELECT g, 'é' || g FROM generate_series(1, 300) g""")
    return "stream", "-d", db.dsn, "--slot=s", "--create", "--state", tmp_path / "state"


class Server:
    """A process that can be killed and started again."""

    def __init__(self, words, is_ready, **how):
        self.words, self.is_ready, self.how = words, is_ready, how

    def __enter__(self):
        self.process = subprocess.Popen(self.words, stdout=subprocess.DEVNULL, **self.how)
        wait_until("the server", lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def kill_and_start(self):
        self.__exit__()
        self.__enter__()


def write_through_kills(db, arguments, server, before_each=lambda: None):
    chance = Chance("calls")
    for round in range(6 * EFFORT):
        with Running(*arguments, "--batch-records=40", "--piece-size=2kB") as run:
            run.wait_for_message("streaming slot")
            for _ in range(10):
                before_each()
                some = f"id % 31 = {chance.randrange(31)}"
                db.run(
                    chance.pick(
                        f"UPDATE products SET name = name || '!' WHERE {some}",
                        f"UPDATE products SET id = -id WHERE {some}",
                        f"DELETE FROM products WHERE {some}",
                    )
                )
            if round == 2:
                db.run(
                    "TRUNCATE products; INSERT INTO products SELECT generate_series(9, 200), 'new'"
                )
            if round == 3:
                server.kill_and_start()
            run.stop(chance.pick(signal.SIGKILL, signal.SIGKILL, signal.SIGTERM))
        Slot(db, "s").wait_until("NOT active")
    wal2json(*arguments, "--until=now")


@contextlib.contextmanager
def opensearch(port, is_ready):
    """It refuses to run as root, and another user may not get to the build's folder."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        shutil.copytree(SERVERS / "opensearch/libexec/opensearch", home)
        shutil.copytree(SERVERS / "opensearch/lib/jvm", Path(folder, "lib/jvm"))
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            subprocess.run(["chown", "-R", user, folder], check=True)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        words = [
            home / "bin/opensearch",
            *(f"-E{name}={value}" for name, value in settings.items()),
        ]
        environment = os.environ | {"OPENSEARCH_JAVA_HOME": f"{folder}/lib/jvm", "TMPDIR": folder}
        environment["OPENSEARCH_JAVA_OPTS"] = "-Xms512m -Xmx512m"
        with Server(words, is_ready, user=user, env=environment, cwd=home) as server:
            yield server


def test_a_search_index_in_opensearch(db, stream):
    url = f"http://127.0.0.1:{(port := free_port())}"

    def ask(path, method="GET"):
        with (
            contextlib.suppress(OSError),
            urllib.request.urlopen(urllib.request.Request(url + path, method=method)) as answer,
        ):
            return json.load(answer)
        return None

    with opensearch(port, lambda: ask("/_cluster/health?wait_for_status=yellow")) as server:
        program = f"{ROOT}/examples/to_opensearch.py {url}"
        write_through_kills(db, [*stream, "--snapshot", "--exec", program], server)
        assert ask("/public.products/_refresh", "POST")
        hits = ask("/public.products/_search?size=1000")["hits"]["hits"]
    rows = db.run("SELECT id, name FROM products ORDER BY id")
    assert rows and sorted((hit["_source"]["id"], hit["_source"]["name"]) for hit in hits) == rows


def test_a_cache_in_valkey(db, stream, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(SERVERS / "valkey-server/bin"), prepend=":")
    socket = ["-s", str(tmp_path / "socket")]

    def ask(*words, input=None):
        done = subprocess.run(
            ["valkey-cli", *socket, *words], input=input, capture_output=True, text=True
        )
        return done.stdout.splitlines()

    def fill():
        rows = db.run("SELECT id, name FROM products")
        ask(input="".join(f"SET public.products:{id} {name} NX\n" for id, name in rows))

    words = ["valkey-server", "--port", "0", "--unixsocket", socket[1], "--appendonly", "yes"]
    with Server(
        [*words, "--appendfsync", "always"], lambda: ask("PING") == ["PONG"], cwd=tmp_path
    ) as server:
        arguments = [*stream, "--exec", f"{ROOT}/examples/invalidate_valkey.py {' '.join(socket)}"]
        write_through_kills(db, arguments, server, fill)
        with Running(*arguments):
            for name in "first", "last":
                fill()
                db.run("UPDATE products SET name = %s WHERE id %% 2 = 0", name)
                Slot(db, "s").wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        keys = ask("KEYS", "*")
        cached = dict(zip(keys, ask("MGET", *keys), strict=True))
    assert cached == dict(
        db.run("SELECT 'public.products:' || id, name FROM products WHERE id % 2 <> 0")
    )


def test_requests_are_signed_as_standard_webhooks_says(stream):
    with receiving() as receiver:
        flags = "--to", receiver.url, "--webhook-secret", SECRET, "--batch-records=100"
        wal2json(*stream, "--snapshot", "--until=now", *flags)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) > 3
    for request in receiver.requests:
        assert Webhook(SECRET).verify(request.body, dict(request.headers)) == json.loads(
            request.body
        )
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(request.body + b" ", dict(request.headers))
