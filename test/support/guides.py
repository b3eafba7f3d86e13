"""Follows a guide under docs/command to the letter, as a new user would."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from support.cluster import ROOT, pg_config
from support.pages import examples
from support.wait import PATIENCE


def follow_guide(name, cluster, folder, addresses=None):
    """Runs its console blocks in an empty folder. `addresses` has ours for those on the page."""
    blocks = [each for each in examples(ROOT / "docs/command" / name) if each.language == "console"]
    script = "\n".join(command for block in blocks for command in block.commands())
    shown = "".join(re.sub(r"^\$ .*\n", "", block.code, flags=re.MULTILINE) for block in blocks)
    assert shown, "a guide ends with a check"
    for theirs, ours in (addresses or {}).items():
        script = script.replace(theirs, ours)
    (folder / "examples").symlink_to(ROOT / "examples")
    programs = Path(os.environ["WAL2JSON_COMMAND"]).parent, Path(sys.executable).parent
    environment = {
        "PATH": os.pathsep.join([*map(str, programs), pg_config("--bindir"), os.environ["PATH"]]),
        "PGHOST": str(cluster.folder),
        "PGPORT": str(cluster.port),
        "PGUSER": "postgres",
        "XDG_STATE_HOME": str(folder / "state"),
    }
    assert run_in_shell(script, folder, environment) == shown


def run_in_shell(script, folder, environment):
    """Gives its output, and ends whatever it has left running."""
    with subprocess.Popen(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            printed = shell.communicate(timeout=PATIENCE)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    return printed
