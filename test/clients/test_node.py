"""npm's pg-logical-replication, which parses each message as one JSON document."""

import json

import pytest

import story
from formats import changes_in, committed
from programs import INSTALLED, uri


@pytest.mark.parametrize("version", [1, 2, 3])
def test_pg_logical_replication(db, start, version):
    db.run(story.TABLE)
    slot = db.create_slot()
    options = {"formatVersion": version, "includeLsn": True, "includeTimestamp": False}

    def messages(program):
        return committed(program.documents(), version)

    def resume(_):
        script = INSTALLED / "node/print_messages.mjs"
        return start("node", script, uri(db), slot.name, json.dumps(options))

    def stop(program):
        story.wait_for_acknowledgement(db, messages(program)[-1]["nextlsn"])
        program.kill()
        story.save_slot(db)

    story.follow(db, resume, lambda program: changes_in(messages(program), version), stop)
