"""What the built library shows to the dynamic linker."""

import re

import pytest

from support.cluster import ROOT, run
from support.libraries import OURS, library_file

pytestmark = pytest.mark.not_under("sanitizers", "the library links to them")


def test_exports_only_what_the_server_looks_up():
    lines = run("nm", "--dynamic", "--defined-only", library_file(OURS)).splitlines()
    exports = sorted(line.split()[-1] for line in lines)
    script = "".join(file.read_text() for file in ROOT.glob("extension/*.sql"))
    functions = re.findall(r"CREATE FUNCTION (\w+)", script)
    for_sql = [prefix + name for name in functions for prefix in ("", "pg_finfo_")]
    assert exports == sorted(["Pg_magic_func", "_PG_init", "_PG_output_plugin_init", *for_sql])


def test_needs_the_cpp_runtime_and_nothing_else():
    """A server that happens to have loaded libstdc++ would hide its absence from other tests."""
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", library_file(OURS)))
    assert any(name.startswith("libstdc++.so") for name in needed)
    allowed = re.compile(r"lib(stdc\+\+|gcc_s|m|c)\.so|ld-linux")
    assert [name for name in needed if not allowed.match(name)] == []
