"""The pg_regress suites in sql/. Each is one case, which goes by pg_regress's exit status."""

import os
import re
import shutil
import subprocess

import pytest

from support.cluster import ROOT, Cluster, server_major

SUITES = sorted(file.stem for file in ROOT.glob("sql/*.sql"))


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as shared:
        yield shared


@pytest.mark.parametrize("suite", SUITES)
def test_suite(cluster, tmp_path, suite):
    if (needed := re.search(r"_pg(\d+)$", suite)) and server_major() < int(needed[1]):
        pytest.skip(f"needs PostgreSQL {needed[1]}")
    cluster.wait_until_ready()  # the suite before may have crashed it
    log_start = cluster.log_size()
    make = ["make", "--silent", "-C", ROOT, "-f", "Makefile.pgxs", "installcheck"]
    done = subprocess.run(
        [*make, f"SUITES={suite}", f"EXTRA_REGRESS_OPTS=--outputdir={tmp_path}"],
        env=os.environ | {"PGHOST": str(cluster.folder), "PGPORT": "5432", "PGUSER": "postgres"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    results = ROOT / f"build/pg{server_major()}/regress/results"
    results.mkdir(parents=True, exist_ok=True)
    for printed in tmp_path.glob("results/*"):
        shutil.copy(printed, results)
    if done.returncode != 0:
        diffs = "".join(file.read_text(errors="replace") for file in tmp_path.glob("*.diffs"))
        is_crash = "connection to server was lost" in diffs
        pytest.fail(
            f"{diffs or done.stdout}{cluster.log(log_start)[-8000:] if is_crash else ''}\n"
            f"What the suite printed is in {results.relative_to(ROOT)}/{suite}.out",
            pytrace=False,
        )
    assert (tmp_path / f"results/{suite}.out").exists(), "pg_regress did not run it"
