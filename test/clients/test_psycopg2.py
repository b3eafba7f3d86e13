"""psycopg2's replication cursor."""

import json

import psycopg2
import pytest
from psycopg2.extras import LogicalReplicationConnection

import story
from formats import changes_in, committed
from programs import uri
from support.stream import parse_lsn
from support.wait import wait_until


class Reader:
    """Stands where story.follow expects a program, and reads whenever it is asked for changes."""

    wait_until = staticmethod(wait_until)

    def __init__(self, slot, version):
        self.version = version
        self._db = slot.database
        self._messages = []
        connection = psycopg2.connect(
            uri(slot.database), connection_factory=LogicalReplicationConnection
        )
        self._cursor = connection.cursor()
        self._cursor.start_replication(
            slot.name,
            decode=True,
            options={"format-version": version, "include-lsn": True},
        )

    def changes(self):
        while not self._cursor.closed and (message := self._cursor.read_message()):
            self._messages.append(json.loads(message.payload))
        return changes_in(committed(self._messages, self.version), self.version)

    def acknowledge_and_close(self):
        position = committed(self._messages, self.version)[-1]["nextlsn"]
        self._cursor.send_feedback(flush_lsn=parse_lsn(position), force=True)
        story.wait_for_acknowledgement(self._db, position)
        self._cursor.connection.close()
        story.save_slot(self._db)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_psycopg2(db, version):
    db.run(story.TABLE)
    slot = db.create_slot()
    story.follow(db, lambda _: Reader(slot, version), Reader.changes, Reader.acknowledge_and_close)
