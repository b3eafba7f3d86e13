"""Throwaway clusters, made and run by scripts/cluster.

PG_CONFIG and WAL2JSON_LIBRARY_DIR choose the server and the plugin; scripts/test sets both.
"""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import psycopg2
from psycopg2.extensions import make_dsn

from support.session import Session
from support.wait import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts/cluster"


def run(*command):
    """Returns what a command printed, or raises if it failed."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@functools.cache
def pg_config(option):
    return run(os.environ["PG_CONFIG"], option)


def server_major():
    return int(re.search(r"\d+", pg_config("--version"))[0])


def server_program(name):
    return Path(pg_config("--bindir")) / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Cluster:
    """A running server, removed by close() or at the end of a `with` block.

    Each setting is a line of postgresql.conf. With tcp, the server also listens on 127.0.0.1, at
    `port`. With standby_of, it is a hot standby of that cluster. A server ends with the thread
    that started it.
    """

    def __init__(self, *settings, tcp=False, standby_of=None):
        self.port = free_port() if tcp else 5432
        if tcp:
            settings = ("listen_addresses = '127.0.0.1'", f"port = {self.port}", *settings)
        self.folder = Path(run(SCRIPT, "create", *settings))
        self.host = self.folder
        self._server = None
        try:
            if standby_of:
                self._copy_data_from(standby_of)
            self.start()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

    def dsn(self, database="postgres"):
        return make_dsn(host=self.host, port=self.port, user="postgres", dbname=database)

    def connect(self, database="postgres"):
        return Session(self.dsn(database))

    def log(self, start=0):
        """What the server has logged, or the part that follows an earlier log_size()."""
        with (self.folder / "server.log").open("rb") as file:
            file.seek(start)
            return file.read().decode(errors="replace")

    def log_size(self):
        return (self.folder / "server.log").stat().st_size

    def start(self):
        assert self._server is None, "the server is already running"
        self._server = subprocess.Popen([SCRIPT, "serve", self.folder])
        self.wait_until_ready()

    def stop(self):
        """A fast shutdown."""
        self._end(signal.SIGINT)

    def crash(self):
        """An immediate shutdown: the next start recovers."""
        self._end(signal.SIGQUIT)

    def kill(self):
        """kill -9 for each of the server's processes."""
        self._server.send_signal(signal.SIGSTOP)  # so that it starts no more of them
        os.waitid(os.P_PID, self._server.pid, os.WSTOPPED)
        children = self.backend_pids()
        for pid in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._end(signal.SIGKILL)
        wait_until("the server's processes to end", lambda: not any(map(is_alive, children)))

    def restart(self):
        self.stop()
        self.start()

    def take_data_of(self, other):
        """Becomes a clone of it, slots and all, as by a snapshot of its disk."""
        data = self.folder / "data"
        own_settings = (data / "postgresql.conf").read_text()
        self.stop()
        other.stop()
        shutil.rmtree(data)
        run("cp", "-a", other.folder / "data", data)
        (data / "postgresql.conf").write_text(own_settings)
        other.start()
        self.start()

    def install(self, library):
        """Replaces wal2json.so as dpkg does: processes that have loaded the old file keep it."""
        staged = self.folder / "lib" / "wal2json.new"
        shutil.copy(library, staged)
        staged.chmod(0o755)
        staged.replace(staged.with_suffix(".so"))

    def install_extension(self, source):
        """Adds the extension's files from that copy of the project, over any that are there."""
        installed = Path(f"{self.folder}/server{pg_config('--sharedir')}/extension")
        for file in (source / "extension").iterdir():
            Path(shutil.copy(file, installed)).chmod(0o644)

    def backend_pids(self):
        pid = self._server.pid
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def cpu_seconds(self):
        """What its processes have used so far, also those that have ended."""
        ticks = 0
        for pid in self._server.pid, *self.backend_pids():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def wait_until_ready(self):
        wait_until("the server to accept connections", self._is_ready)

    def _is_ready(self):
        if self._server.poll() is not None:
            raise RuntimeError(f"the server ended:\n{self.log()}")
        try:
            self.connect().close()
        except psycopg2.OperationalError:
            return False
        return True

    def _end(self, how):
        if self._server:
            self._server.send_signal(how)
            self._server.wait(PATIENCE)
            self._server = None

    def _copy_data_from(self, primary):
        data = self.folder / "data"
        own_settings = (data / "postgresql.conf").read_text()
        shutil.rmtree(data)
        run(
            server_program("pg_basebackup"),
            f"--dbname={primary.dsn()}",
            f"--pgdata={data}",
            "--checkpoint=fast",
            "--no-sync",
            "--write-recovery-conf",
        )
        (data / "postgresql.conf").write_text(own_settings)
        run("chown", "-R", f"--reference={self.folder}", data)
