"""recopy and status, beside the command that writes the topics."""

import json

from support.command import wal2json


def test_recopy_reaches_a_running_command_and_a_later_one(db, pipe):
    where = "-d", db.dsn, *pipe.flags()
    pipe.insert(1, 3)
    pipe.run()
    wal2json("recopy", *where, "t")
    with pipe.start() as run:
        run.wait_for_message("streaming slot")
        assert run.messages.count("copied t:") == 1
        wal2json("recopy", *where, "public.t")
        run.wait_for_message("streaming slot", count=2)
        [table] = json.loads(wal2json("status", *where, "--json").stdout)[0]["tables"]
        assert (table["table"], table["state"], table["rows_copied"]) == ("t", "live", 3)
        assert run.stop() == 0
    assert "copied" not in pipe.run()
    assert pipe.ids() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
