"""Publications select the same changes, names, columns and values as they do in pgoutput."""

from collections import Counter

import psycopg2

from support.chance import EFFORT
from support.change_lines import json_lines, pgoutput_lines
from support.comparison import assert_same
from support.stream import flush_wal
from support.workload.publications import PublicationWorkload

# What makes each format say all that pgoutput does.
OPTIONS = {
    1: {"include_truncate": 1, "include_null_keys": 1},
    2: {"fill_unchanged_toast": 1},
    3: {"include_schema_changes": 0},
}


def compare(db, chance):
    """Gives each line that was compared.

    pgoutput reads each transaction in a run of its own, so that no cache can mislead it. We read
    them all in one run, so that ours can.
    """
    workload = PublicationWorkload(db, chance)
    names = ",".join(workload.names)
    ours, theirs = db.create_slot(), db.create_slot("pgoutput")
    expected = {}
    for _ in range(12):
        xid = workload.transaction()
        try:
            rows = theirs.rows(
                [("proto_version", 1), ("publication_names", names)], consume=True, binary=True
            )
            expected[xid] = [row.data for row in rows]
        except psycopg2.Error as error:
            assert error.diag.message_primary.startswith("cannot use different")
            theirs.advance(flush_wal(db))

    script = ";\n".join(workload.script)
    for version, options in OPTIONS.items():
        rows = ours.rows(format_version=version, publication_names=names, **options)
        for xid, messages in expected.items():
            lines = pgoutput_lines(messages, fills=version > 1)
            our_lines = json_lines((row.data for row in rows if row.xid == xid), version)
            assert_same(our_lines, lines, f"{script}\nin format {version}, transaction {xid}")
            yield from lines


def test_select_what_pgoutput_selects(new_db, chance):
    actions = Counter()
    for _ in range(12 * EFFORT):
        db = new_db()
        actions.update(line[0] for line in compare(db, chance))
        db.drop()
    assert min(actions[action] for action in "IUDT") > 10
