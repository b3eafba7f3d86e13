"""How the builds and the scripts choose a server, and find what is missing."""

import os
import shlex
import shutil
import subprocess

import pytest

from support.cluster import ROOT, pg_config
from support.scripts import run_in_scripts

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="there is no apt here")


def write_program(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(("version", "major"), [("12.22", 12), ("19beta2", 19), ("20.1", 20)])
@pytest.mark.parametrize(
    "command",
    [
        "make --dry-run -f Makefile.pgxs",
        "cmake -S . -B {folder}",
        "scripts/test build",
        "scripts/test build --pg {major}",
        "scripts/package deb",
        "scripts/demo",
        "scripts/cluster create",
    ],
)
def test_an_unsupported_major_is_refused(tmp_path, command, version, major):
    real = shlex.quote(os.environ["PG_CONFIG"])
    pretender = write_program(
        tmp_path / "pg_config",
        f'if [ "$1" = --version ]; then echo "PostgreSQL {version}"; else exec {real} "$@"; fi',
    )
    done = subprocess.run(
        [word.format(folder=tmp_path / "build", major=major) for word in command.split()],
        cwd=ROOT,
        env=os.environ | {"PG_CONFIG": pretender},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert f"supports PostgreSQL 13 to 18, not {major}:" in " ".join(done.stderr.split())


def test_the_source_itself_refuses_a_later_major(tmp_path):
    """For a build by other means, or with headers that are not pg_config's."""
    [header] = ROOT.glob("src/**/versions.h")
    (tmp_path / "xlocale.h").touch()
    folders = [ROOT / "src", ROOT / "include", pg_config("--includedir-server")]
    done = subprocess.run(
        ["c++", "-std=c++20", "-E", "-xc++", "-", *(f"-I{folder}" for folder in folders)]
        + [f"-idirafter{folder}" for folder in (pg_config("--includedir"), tmp_path)],
        input=f"""#include "postgres.h"
            #undef PG_VERSION_NUM
            #define PG_VERSION_NUM 190000
            #include "{header}"
        """,
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert "wal2json supports PostgreSQL 13 to 18" in done.stderr


def test_a_supported_server_is_preferred_to_a_later_one(tmp_path):
    for major in (14, 17, 19):
        write_program(tmp_path / f"{major}/bin/postgres", "")
    assert run_in_scripts("DEBIAN_SERVERS=$SERVERS debian_major", SERVERS=tmp_path).stdout == "17\n"


@needs_apt
def test_apts_major_is_found_in_any_language(tmp_path):
    german = {"LC_ALL": "C.UTF-8", "LANGUAGE": "de"}
    if "Hängt ab von" not in run_in_scripts("apt-cache depends postgresql", **german).stdout:
        pytest.skip("apt does not speak German here, or has no lists")
    ask = "apt_updated=1 DEBIAN_SERVERS=$SERVERS debian_major"
    major = run_in_scripts(ask, SERVERS=tmp_path, **german).stdout
    assert int(major) == int(run_in_scripts(ask, SERVERS=tmp_path, LC_ALL="C").stdout)


def test_no_program_is_taken_as_proof_of_a_library():
    """postgresql-common has a pg_config too, and a conda environment brings many such programs."""
    words = [word for file in ROOT.glob("scripts/**/*.sh") for word in file.read_text().split()]
    proofs = [word.split("=")[1] for word in words if word.startswith("lib") and "-dev=" in word]
    assert proofs
    assert [proof for proof in proofs if not proof.startswith("/usr/include/")] == []
