"""The configuration file, its reload, and the systemd unit that uses it."""

import os
import re
import signal
import subprocess

import pytest

from support.cluster import ROOT
from support.command import Running, wal2json
from support.database import Database
from support.pipe import PERMANENT, USAGE, Pipe

pytestmark = pytest.mark.usefixtures("command")

UNIT = ROOT / "src/command/wal2json@.service"


@pytest.fixture
def write_config(db, pipe, tmp_path):
    """Takes more lines, and gives the flags that name the file."""
    file = tmp_path / "shop.toml"
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (2)")

    def write(*lines, start="", newline="\n"):
        head = f"dbname = '{db.dsn}'", 'slot = "s"', f"to = '{pipe.path}'  # a folder"
        text = "\n".join([*head, "create = true", "snapshot = true", *lines, ""])
        file.write_text(start + text, newline=newline)
        return "-c", file

    return write


def copied(process):
    return re.findall(r"^wal2json: copied (\w+)", process.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "lines",
    [
        ['option = "add-tables=public.t"'],
        ["option = [", '  "add-tables=public.t",', '  "include-xids",', "]", "jobs = 2"],
        ["compress = false", "[option]", 'add-tables = ["public.t"]', "include-xids = true"],
    ],
)
@pytest.mark.parametrize("saved", [{}, {"start": "\ufeff", "newline": "\r\n"}])
def test_one_file_serves_every_subcommand(db, pipe, write_config, lines, saved):
    config = write_config(*lines, **saved)
    assert "select 1 table" in wal2json("check", *config).stderr
    assert copied(wal2json("stream", *config, "--until=now")) == ["t"]
    assert '"public"."t": live, 1 row copied' in wal2json("status", *config).stdout
    wal2json("recopy", *config, "t")
    assert copied(wal2json("stream", "--until=now", *config)) == ["t"]
    wal2json("drop", *config)


def test_flags_win_over_the_file(pipe, write_config, tmp_path):
    config = write_config(
        'until = "soon"', "[option]", 'add-tables = "public.t"', "include-xids = true"
    )
    flags = "--until=now", "--to=-", "-o", "Add-Tables=public.u"
    process = wal2json("stream", *flags, *config)
    assert copied(process) == ["u"]
    assert '"xid"' in process.stdout
    assert wal2json("stream", *flags, *config, "--snapshot=false").stdout == ""
    assert not pipe.path.exists()
    assert (
        "nobody" in wal2json("status", *config, "--to=-", "-U", "nobody", status=PERMANENT).stderr
    )


def test_a_flag_does_not_free_what_the_file_withholds(db, pipe, write_config):
    db.run("UPDATE t SET body = 'hush'; ALTER TABLE u ADD more text")
    config = write_config('option = "filter-columns=public.t.body"')
    wal2json("stream", *config, "--until=now", "-ofilter-columns=public.u.more")
    assert pipe.ids() == [1, 2]
    assert "hush" not in pipe.text()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("snapshots = true", 'line 6 of .*unknown key "snapshots"\n.*nearest key is "snapshot"'),
        ('file_age = "1s"', 'nearest key is "file-age"'),
        ('user = "me"', 'nearest key is "username"'),
        ('add-tables = "a.b"', r"under \[option\]"),
        ("[option]\njobs = 2", "line 7 of .*\n.*above that line"),
        ('compress = "yes"', "must be true or false"),
        ("host = hush", "line 6 of .*\n.*TOML"),
        ('format = ["3"]', "must be one string"),
        ('file-size = "big"', "could not read --file-size"),
    ],
)
def test_a_mistake_is_named(write_config, line, complaint):
    messages = wal2json("stream", *write_config(line), status=USAGE).stderr
    assert re.search(complaint, messages)
    assert "hush" not in messages


def test_a_missing_file_is_named(tmp_path):
    assert "No such file" in wal2json("status", "-c", tmp_path / "no.toml", status=USAGE).stderr


def test_sighup_adds_a_table_and_survives_a_mistake(db, pipe, write_config):
    with Running("stream", *write_config('option = "add-tables=public.t"')) as run:
        run.wait_until_streaming()
        mistakes = "slots = 1", 'option = "add-tables=public.no"', 'format = "2"'
        for count, line in enumerate(mistakes, 1):
            write_config(line)
            run.process.send_signal(signal.SIGHUP)
            run.wait_for_message("going on with the earlier configuration", count)
            db.run("INSERT INTO t VALUES (%s)", -count)
        write_config('option = "add-tables=public.t,public.u"')
        run.process.send_signal(signal.SIGHUP)
        run.wait_for_message("copied u")
        assert run.stop() == 0
    assert pipe.copies() == []
    assert pipe.assert_equal().counts["snapshot_stop"] == 2


def test_a_reload_survives_a_mistake_with_no_extension_and_outlasts_an_outage(
    new_cluster, tmp_path
):
    pipe = Pipe(db := Database(new_cluster()), tmp_path / "out")
    db.run("DROP EXTENSION wal2json")
    (file := tmp_path / "shop.toml").touch()
    with pipe.start("-c", file) as run:
        run.wait_until_streaming()
        file.write_text('option = "actions=insrt"')
        run.process.send_signal(signal.SIGHUP)
        run.wait_until_streaming(count=2)
        assert "going on with the earlier configuration" in run.messages
        db.cluster.stop()
        file.write_text('option = "actions=insert"')
        run.process.send_signal(signal.SIGHUP)
        run.wait_for_message("the reload must wait")
        db.cluster.start()
        run.wait_for_message("has been reloaded")


def test_the_systemd_unit(tmp_path):
    """Its comments have an example of the file, which must be accepted too."""
    text = UNIT.read_text().replace("/usr/bin/wal2json", os.environ["WAL2JSON_COMMAND"])
    (tmp_path / UNIT.name).write_text(text)
    command = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no"]
    verdict = subprocess.run(
        [*command, tmp_path / "wal2json@shop.service"], capture_output=True, text=True
    )
    assert (verdict.returncode, verdict.stderr) == (0, "")
    (file := tmp_path / "shop.toml").write_text(
        "\n".join(re.findall(r"^#   (.*)", text, re.MULTILINE))
    )
    no_server = wal2json("stream", "-c", file, "-d", f"host={tmp_path}", status=3)
    assert "No such file or directory" in no_server.stderr
