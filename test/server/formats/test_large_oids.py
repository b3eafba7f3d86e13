"""An old cluster hands out OIDs that do not fit a signed integer."""

import subprocess

from support.cluster import server_program
from support.database import Database


def set_next_oid(cluster, oid):
    cluster.stop()
    subprocess.run(
        [server_program("pg_resetwal"), f"--next-oid={oid}", "data"],
        cwd=cluster.folder,
        user=cluster.folder.stat().st_uid,  # like the server, it refuses to run as root
        check=True,
    )
    cluster.start()


def test_are_unsigned(new_cluster):
    cluster = new_cluster()
    set_next_oid(cluster, 3_000_000_000)
    db = Database(cluster)
    db.run("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (m mood PRIMARY KEY)")
    oid = db.value("SELECT 'mood'::regtype::oid")
    assert oid >= 3_000_000_000
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('ok'); DELETE FROM t")

    document = slot.messages(include_type_oids=True)[0]
    assert f'"columntypeoids":[{oid}]' in document
    assert f'"keytypeoids":[{oid}]' in document

    column = f'"name":"m","type":"mood","typeoid":{oid}'
    assert (
        '{"action":"I","schema":"public","table":"t",'
        f'"columns":[{{{column},"value":"ok"}}],"pk":[{{{column}}}]}}'
    ) in slot.messages(format_version=2, include_type_oids=True, include_pk=True)
