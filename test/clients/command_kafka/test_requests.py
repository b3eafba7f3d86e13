"""recopy and status, beside the command that writes the topics."""

import json

from support.command import wal2json


def test_recopy_reaches_a_running_command_and_a_later_one(db, pipe):
    where = "-d", db.dsn, *pipe.flags()
    pipe.insert(1, 3)
    pipe.run()
    wal2json("recopy", *where, "t")
    with pipe.start() as run:
        run.wait_for_message("copied t:")
        wal2json("recopy", *where, "public.t")
        run.wait_for_message("copied t:", count=2)
        assert run.stop() == 0
    [table] = json.loads(wal2json("status", *where, "--json").stdout)[0]["tables"]
    assert (table["table"], table["state"], table["rows_copied"]) == ("t", "live", 3)
    assert "copied" not in pipe.run()
    assert pipe.ids() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
