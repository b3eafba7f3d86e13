"""The examples in the README and docs/ do what their pages say. docs/testing.md has the rules."""

import functools
import os
import re
import socket
import subprocess

import pytest

from support.cluster import ROOT, Cluster, pg_config, run, server_major, server_program
from support.guides import follow_guide
from support.pages import PAGES, commands, examples
from support.wait import PATIENCE

SEPARATOR = "-- next example --"
UNTIL_CAUGHT_UP = """--no-loop --endpos="$(psql -XAtc 'SELECT pg_current_wal_flush_lsn()')" """


def psql_input(example):
    if example.language == "sql":
        return example.code
    return "".join(
        f"\\! {command} {UNTIL_CAUGHT_UP} </dev/null || echo ERROR: status $?\n"
        for command in example.commands()
        if command.startswith("pg_recvlogical ")
    )


@functools.cache
def server_settings():
    return re.findall(r"^\w+", run(server_program("postgres"), "--describe-config"), re.MULTILINE)


def unmet_need(example):
    page = " ".join(example.page.read_text().split())
    majors = re.findall(r"examples on this page need PostgreSQL (\d+)", page)
    majors += re.findall(r"Needs PostgreSQL (\d+)", example.comment)
    if server_major() < (major := max(map(int, majors), default=0)):
        return f"PostgreSQL {major}"
    setting = re.search(r"Needs the setting (\w+)", example.comment)
    return setting[1] if setting and setting[1] not in server_settings() else None


@functools.cache
def outputs(page):
    """What each example prints, errors included, when the page is run on a new cluster."""
    chosen = [each for each in examples(page) if psql_input(each) and not unmet_need(each)]
    with Cluster() as cluster:
        printed = subprocess.run(
            [server_program("psql"), "-XqAt"],
            input=f"\\echo '{SEPARATOR}'\n".join(map(psql_input, chosen)),
            env={
                **os.environ,
                "PATH": pg_config("--bindir") + os.pathsep + os.environ["PATH"],
                "PGHOST": str(cluster.folder),
                "PGPORT": str(cluster.port),
                "PGUSER": "postgres",
                "PGCLIENTENCODING": "UTF8",
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=PATIENCE,
        )
    assert printed.returncode == 0, printed.stdout
    return dict(zip(chosen, printed.stdout.split(SEPARATOR + "\n"), strict=True))


@pytest.mark.parametrize(
    "example", [each for page in PAGES for each in examples(page) if psql_input(each)], ids=str
)
def test_example(example):
    if need := unmet_need(example):
        pytest.skip(f"needs {need}")
    printed = outputs(example.page)[example]
    if example.output is None:
        assert not re.search(r"^(ERROR:|WARNING:|invalid command)", printed, re.MULTILINE), printed
    else:
        assert printed == example.output


def test_the_scripts_know_the_options_that_the_pages_give_them():
    calls = [
        (page.name, *call)
        for page in PAGES
        for command in commands(page)
        for call in re.findall(r"(?:^|\s)(scripts/[\w-]+)([^|&;]*)", command)
    ]
    assert calls
    for page, script, arguments in calls:
        known = re.findall(r"--[\w-]+", run(ROOT / script, "--help"))
        assert set(re.findall(r"(?<= )--[\w-]+", arguments)) <= set(known), (page, script)


@pytest.mark.usefixtures("command")
@pytest.mark.parametrize("name", ["reference.md", "postgres.md", "webhook.md", "managed.md"])
def test_a_guide_to_the_command(name, new_cluster, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    follow_guide(name, new_cluster(), tmp_path, {"8080": str(port)})


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
