"""The wal2json command as a child process. scripts/test sets WAL2JSON_COMMAND to its path."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import tempfile
import threading
import urllib.request
from pathlib import Path

import pytest

from support.database import option_pairs
from support.wait import PATIENCE, wait_until


def command_line(*arguments, program=None):
    return [program or os.environ["WAL2JSON_COMMAND"], *map(str, arguments)]


def released_program():
    """The command of our released commit, for the argument `program`."""
    if "WAL2JSON_RELEASED_COMMAND" not in os.environ:
        pytest.skip("the released commit is not in this copy's history")
    return os.environ["WAL2JSON_RELEASED_COMMAND"]


def option_flags(**options):
    """Takes options as option_pairs does."""
    return [f"--option={name}={value}" for name, value in option_pairs(**options)]


def wal2json(*arguments, status=0, program=None, timeout=PATIENCE, **environment):
    """Runs it to its end, and gives the finished process. A `status` of None allows any."""
    # A pipe would have the command wait to see that its reader lives on.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogateescape") as output:
        process = subprocess.run(
            command_line(*arguments, program=program),
            env=os.environ | environment,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        output.seek(0)
        process.stdout = output.read()
    assert status in (None, process.returncode), f"status {process.returncode}:\n{process.stderr}"
    return process


class Running:
    """A run in the background, which is killed at the end of a `with` block."""

    def __init__(self, *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, program=None):
        self.process = subprocess.Popen(
            command_line(*arguments, program=program), stdout=stdout, stderr=stderr
        )
        self.messages = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.messages)  # for the report of a failure

    def _listen(self):
        with self.process.stderr or contextlib.nullcontext([]) as lines:
            for line in lines:
                self.messages += line.decode(errors="replace")

    def wait_until(self, what, condition):
        """As support.wait's, but fails as soon as the command ends."""

        def check():
            status = None if self.process.poll() is None else self.wait()
            result = condition()
            assert result or status is None, f"status {status} before {what}:\n{self.messages}"
            return result

        return wait_until(what, check)

    def wait_for_message(self, text, count=1):
        self.wait_until(f'the message "{text}"', lambda: self.messages.count(text) >= count)

    def wait_until_streaming(self, count=1):
        """And until any copies that were due at that start have ended, and are committed."""
        self.wait_for_message("streaming slot", count)
        if "beside the stream" in self.messages:
            self.wait_until(
                "the copies to end",
                lambda: "no copy is left" in self.messages.rpartition("beside the stream")[2],
            )

    def limit_file_size(self, size=resource.RLIM_INFINITY):
        """Its writes past that size fail, as on a full disk."""
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def wait(self):
        """Gives the exit status."""
        status = self.process.wait(PATIENCE)
        self._listener.join()
        return status

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def kill(self):
        return self.stop(signal.SIGKILL)


def scrape(port):
    """The metrics, by their names without the prefix."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as page:
        lines = page.read().decode().splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines if line.startswith("wal2json_")]
    return {name.removeprefix("wal2json_"): float(value) for name, value in pairs}


def finished_files(directory):
    return sorted(Path(directory).glob("*.jsonl*"))


def lines_in(file):
    """Fails unless the file is whole."""
    if file.suffix == ".zst":
        data = subprocess.run(["zstd", "-dc", file], check=True, capture_output=True).stdout
    else:
        data = file.read_bytes()
    assert data.endswith(b"\n"), f"{file} ends in the middle of a line"
    return data.decode().split("\n")[:-1]


def records_in(directory):
    return [json.loads(line) for file in finished_files(directory) for line in lines_in(file)]
