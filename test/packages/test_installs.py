"""The plugin decodes when it is installed from the Debian package, the source archive or a clone.

Each is installed in a staging folder, so no wal2json.so of the machine's is replaced. The archive
and the clone hold the last commit, and are built with the README's own commands.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.cluster import ROOT, Cluster, pg_config, run, server_major
from support.command import wal2json
from support.database import Database
from support.pages import commands
from support.snapshots import take_snapshot, with_extension

VERSION = (ROOT / "VERSION").read_text().strip()
DEBIANS = f"postgresql-{server_major()}-wal2json"
OURS = f"{DEBIANS}-cpp"


@pytest.fixture(scope="module")
def deb():
    return run(ROOT / "scripts/package", "deb")


@pytest.fixture
def stage(tmp_path):
    return tmp_path / "stage"


@pytest.fixture
def check_decoding(stage, monkeypatch):
    """Takes the folders in which the library and the extension's files must have been installed."""

    def check(folder, sharedir):
        extension = stage / Path(sharedir).relative_to("/") / "extension"
        assert sorted(os.listdir(extension)) == sorted(os.listdir(ROOT / "extension"))
        monkeypatch.setenv("WAL2JSON_EXTENSION_DIR", str(extension))
        staged = stage / Path(folder).relative_to("/")
        assert list(stage.rglob("*.so")) == [staged / "wal2json.so"]
        monkeypatch.setenv("WAL2JSON_LIBRARY_DIR", str(staged))
        with Cluster() as cluster:
            db = Database(cluster)
            db.run("CREATE TABLE t (id int PRIMARY KEY)")
            slot = db.create_slot()
            db.run("INSERT INTO t VALUES (7)")
            assert slot.peek()[0]["change"][0]["columnvalues"] == [7]
            assert slot.peek(format_version=3)[-2]["new"] == {"id": 7}
            assert take_snapshot(with_extension(db), "t").rows == [{"id": 7}]
            if server_major() >= 18:
                modules = db.run("SELECT module_name, version FROM pg_get_loaded_modules()")
                assert ("wal2json", VERSION) in modules

    return check


def follow_the_readme(tool, source, stage):
    """Runs the README's commands for make or cmake, both of which install under DESTDIR."""
    chosen = shlex.quote(os.environ["PG_CONFIG"])
    steps = [
        step.removeprefix("sudo ").replace("/path/to/pg_config", chosen)
        for command in commands(ROOT / "README.md")
        for step in command.split(" && ")
    ]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
    environment = {**os.environ, "DESTDIR": str(stage), "MAKEFLAGS": f"-j{jobs}"}
    for words in map(shlex.split, steps):
        if words[0] == tool:
            subprocess.run(words, cwd=source, env=environment, check=True)


def test_deb(deb, stage, check_decoding):
    assert run("dpkg-deb", "--field", deb, "Version") == VERSION
    run("dpkg-deb", "--extract", deb, stage)
    major = server_major()
    check_decoding(f"/usr/lib/postgresql/{major}/lib", f"/usr/share/postgresql/{major}")


def test_deb_has_what_its_manual_links_to(deb, stage):
    run("dpkg-deb", "--extract", deb, stage)
    links = [
        (page.parent / target).resolve()
        for page in stage.rglob("*.md")
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert {link for link in links if not link.exists()} == set()


def test_source_archive_with_make(tmp_path, stage, check_decoding):
    run("tar", "-xf", run(ROOT / "scripts/package", "source"), "-C", tmp_path)
    follow_the_readme("make", tmp_path / f"wal2json-{VERSION}", stage)
    check_decoding(pg_config("--pkglibdir"), pg_config("--sharedir"))


def test_clone_with_cmake(tmp_path, stage, check_decoding):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    follow_the_readme("cmake", tmp_path / "clone", stage)
    check_decoding(pg_config("--pkglibdir"), pg_config("--sharedir"))


def simulate_apt(status_file, installed, wanted):
    """What apt would do with wal2json, if the package of that control file were installed."""
    records = Path("/var/lib/dpkg/status").read_text().strip().split("\n\n")
    records = [record for record in records if not record.startswith(f"Package: {DEBIANS}")]
    dependent = f"Package: dependent\nVersion: 1\nArchitecture: all\nDepends: {DEBIANS}"
    records += [f"{record}\nStatus: install ok installed" for record in (installed, dependent)]
    status_file.write_text("\n\n".join(records) + "\n")
    plan = run(
        *("apt-get", "--simulate", "install", wanted),
        *("-o", f"Dir::State::status={status_file}", "-o", "Dir::Cache::pkgcache="),
    )
    return set(re.findall(r"^(Inst|Remv) (\S+)", plan, re.MULTILINE))


def test_apt_swaps_the_packages_and_keeps_what_depends_on_them(deb, tmp_path):
    if not pg_config("--bindir").startswith("/usr/lib/postgresql/"):
        pytest.skip("this server is not from apt")
    debians_control = run("apt-cache", "show", "--no-all-versions", DEBIANS)
    our_control = run("dpkg-deb", "--field", deb)
    status = tmp_path / "status"
    assert simulate_apt(status, debians_control, deb) == {("Remv", DEBIANS), ("Inst", OURS)}
    assert simulate_apt(status, our_control, DEBIANS) == {("Remv", OURS), ("Inst", DEBIANS)}


def test_the_commands_deb_needs_no_server(stage, monkeypatch):
    deb = run(ROOT / "scripts/package", "command")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert "libpq5" in depends
    assert "postgresql" not in depends
    run("dpkg-deb", "--extract", deb, stage)
    for file in "man/man1/wal2json.1.gz", "doc/wal2json/wal2json@.service":
        assert (stage / "usr/share" / file).exists()
    monkeypatch.setenv("WAL2JSON_COMMAND", str(stage / "usr/bin/wal2json"))
    assert wal2json("--version").stdout == f"wal2json {VERSION}\n"
    with Cluster() as cluster:
        db = Database(cluster)
        db.run("CREATE EXTENSION wal2json; CREATE TABLE t AS SELECT 7 AS id")
        copy = wal2json("stream", "-d", db.dsn, "-Ss", "--create", "--snapshot", "--until=now")
        to_lake = "--format=delta", "--to", stage / "lake"
        wal2json("stream", "-d", db.dsn, "-Slake", "--create", *to_lake, "--until=now")
        wal2json("verify", "-d", db.dsn, "-Slake", *to_lake)
    assert '"new":{"id":7}' in copy.stdout
    assert list((stage / "lake/public/t").glob("*.parquet"))
