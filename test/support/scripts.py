"""Calling the shell functions in scripts/lib."""

import os
import subprocess

from support.cluster import ROOT


def run_in_scripts(code, **environment):
    """Runs shell code as one of the scripts would, and returns the finished process."""
    return subprocess.run(
        ["bash", "-c", f"source scripts/lib/common.sh; {code}"],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
