"""Whatever the changes, each message is JSON. This needs no other plugin, so it runs anywhere."""

import pytest

from support.chance import EFFORT
from support.workload.options import reader_settings
from support.workload.transactions import Workload

DETAILS = ["xids", "timestamp", "lsn", "origin", "type_oids", "not_null", "default"]
EVERY_DETAIL = {f"include_{name}": True for name in [*DETAILS, "column_positions", "pk"]}


@pytest.mark.parametrize("round_", range(4 * EFFORT))
def test_are_valid_json(db, chance, round_):
    workload = Workload(db, chance)
    slot = db.create_slot()
    workload.run(40)
    for version in (1, 2):
        db.run(reader_settings(chance))
        messages = slot.messages(format_version=version, **EVERY_DETAIL)
        assert messages
        db.run("SELECT count(message::json) FROM unnest(%s) message", messages)
    assert slot.messages(format_version=3)  # which must fit the schema
