"""Consumers as child processes."""

import contextlib
import json
import os
import signal
import subprocess

from support.cluster import ROOT
from support.wait import PATIENCE, wait_until

INSTALLED = ROOT / "build/clients"


def java(name, main_class, heap_mb):
    """The command that runs a class with the jars of build/clients/NAME, in a small JVM."""
    return [
        "java",
        f"-Xmx{heap_mb}m",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Dfile.encoding=UTF-8",
        "-Dstdout.encoding=UTF-8",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        f"--class-path={INSTALLED / name}:{INSTALLED / name}/lib/*",
        main_class,
    ]


def uri(db):
    return f"postgresql://postgres@127.0.0.1:{db.cluster.port}/{db.name}"


class Program:
    """A running command, whose output goes to a file. Its errors appear in a failure's report."""

    def __init__(self, command, output):
        self._output = output
        with output.open("wb") as file:
            self._process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=file,
                cwd=output.parent,
                process_group=0,
            )

    def output(self):
        return self._output.read_bytes()

    def documents(self):
        """Each complete line of the output so far, parsed."""
        return [json.loads(line) for line in self.output().split(b"\n")[:-1]]

    def wait_until(self, what, condition):
        """As support.wait's, but fails as soon as the program ends."""

        def check():
            status = self._process.poll()
            result = condition()
            assert result or status is None, f"ended with status {status} before {what}"
            return result

        return wait_until(what, check)

    def wait(self):
        """Closes the program's input, and returns its exit status."""
        self._process.stdin.close()
        return self._process.wait(PATIENCE)

    def kill(self):
        """kill -9 for the program and its children."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self.wait()
