"""Today's plugin sends what the released commit sends, at the same positions.

scripts/lib/release.sh builds that commit. Only two things may differ: the fields that format 3 has
gained, and the corrections listed here.
"""

import json
from collections import Counter

import pytest

from reassemble import reassemble
from support.chance import EFFORT
from support.cluster import server_major
from support.comparison import REPLICATION, SQL, Comparison, Request, assert_same, read
from support.database import Database, format_of
from support.format3_schema import parse_records
from support.libraries import OURS, RELEASE, library_file
from support.stream import Stream, flush_wal, parse_lsn
from support.workload.options import released_request
from support.workload.publications import PublicationWorkload
from support.workload.transactions import Workload

pytestmark = pytest.mark.usefixtures("release")

# The corrections. Each is a wrong result of the release, and says no more than it must.


def is_corrected_warning(warning):
    """The release does not warn of every `filter-columns` entry that matches nothing, nor of a
    rename that lets a column out. It warns of column lists for tables that are not sent."""
    texts = "filter-columns", "no longer withheld", "give different columns"
    return any(text in warning.message_primary for text in texts)


def with_blocks_as_released(request):
    """The early filter leaves less to be queued, so streamed blocks may fall elsewhere."""
    if "stream-changes" not in dict(request.options):
        return request
    return request._replace(options=[*request.options, ("early-filter", "off")])


def lacks_stream_aborts(request):
    """On 18, the release never ends a streamed transaction that an origin filter drops later."""
    names = dict(request.options).keys()
    return server_major() >= 18 and "stream-changes" in names and names & ORIGIN_FILTERS


ORIGIN_FILTERS = {"filter-origins", "only-local"}

# Format 3's fields as released: those of a record, and those of the objects in its two lists.

RECORD_FIELDS = {
    *("action", "xid", "subxid", "lsn", "nextlsn", "prepare_nextlsn", "timestamp", "origin"),
    *("gid", "first", "schema", "table", "oid", "identity", "key", "pk", "partial", "columns"),
    *("new", "old", "changed", "unchanged", "new_text", "old_text", "key_text", "tables"),
    *("cascade", "restart_identity", "transactional", "prefix", "content", "content_hex"),
}
ELEMENT_FIELDS = {
    "columns": {
        *("name", "type", "typeoid", "position", "optional", "default", "generated"),
        *("missing", "missing_text"),
    },
    "tables": {"schema", "table", "root"},
}


def parts_of(text):
    """The very text of each element of a compact array, or of each name and value of an object."""
    decoder, start = json.JSONDecoder(), 1
    while start < len(text) - 1:
        _, end = decoder.raw_decode(text, start)
        yield text[start:end]
        start = end + 1


def without_added_fields(text, released=RECORD_FIELDS):
    parts, kept = parts_of(text), []
    for quoted_name, value in zip(parts, parts, strict=True):
        name = json.loads(quoted_name)
        if name in released and name in ELEMENT_FIELDS:
            elements = (
                without_added_fields(each, ELEMENT_FIELDS[name]) for each in parts_of(value)
            )
            value = f"[{','.join(elements)}]"
        if name in released:
            kept.append(f"{quoted_name}:{value}")
    return f"{{{','.join(kept)}}}"


def test_only_added_fields_are_overlooked():
    record = '{"action":"R",%s"new":{"added":1.50},"columns":[{"name":"a"%s}],"partial":true}'
    assert without_added_fields(record % ('"added":[{}],', ',"too":1')) == record % ("", "")


def lines_of(messages):
    return [line for message in messages for line in message.data.split("\n")]


def committed(messages):
    """Format 3's transactions that have something to apply, less what describes their tables."""
    records = (
        json.loads(without_added_fields(line), parse_float=str) for line in lines_of(messages)
    )
    transactions = reassemble((record for record in records if record["action"] != "R"), {})
    return [transaction for transaction in transactions if len(transaction) != 2]  # not just B, C


def assert_same_messages(today, released, request):
    if today.messages == released.messages or format_of(request.options) != "3":
        assert_same(today.messages, released.messages, request)
        assert_same(today.xids, released.xids, request)
    elif "batch-size" in dict(request.options) and has_added_fields(today.messages):
        # Longer records fill a batch sooner.
        lines = map(without_added_fields, lines_of(today.messages))
        assert_same(lines, lines_of(released.messages), request)
    else:
        trimmed = [
            message._replace(data="\n".join(map(without_added_fields, lines_of([message]))))
            for message in today.messages
        ]
        assert_same(trimmed, released.messages, request)
        assert_same(today.xids, released.xids, request)


def has_added_fields(messages):
    return any(line != without_added_fields(line) for line in lines_of(messages))


def codes(diagnostics):
    return [diagnostic.sqlstate for diagnostic in diagnostics if diagnostic]


def assert_as_released(comparison, request, is_exact=True):
    """Returns today's messages."""
    today, released = comparison.read(request, ours=with_blocks_as_released(request))
    assert codes([today.error]) == codes([released.error]), (request, today.error, released.error)
    if format_of(request.options) == "3":
        parse_records(message.data for message in today.messages)
    if is_exact and not lacks_stream_aborts(request):
        assert_same_messages(today, released, request)
        warnings = (
            codes(warning for warning in outcome.warnings if not is_corrected_warning(warning))
            for outcome in (today, released)
        )
        assert_same(*warnings, request)
    else:
        assert_same(committed(today.messages), committed(released.messages), request)
    return today.messages


WORKLOADS = {"schemas": (Workload, 30), "publications": (PublicationWorkload, 8)}


@pytest.mark.parametrize("round_", range(4 * EFFORT))
@pytest.mark.parametrize("kind", WORKLOADS)
def test_every_format_under_random_options(db, chance, kind, round_):
    comparison = Comparison(db, RELEASE)
    make_workload, transactions = WORKLOADS[kind]
    workload = make_workload(db, chance)
    workload.run(transactions)
    for version in (1, 2, 3):
        for interface in (SQL, REPLICATION):
            plain = Request([("format-version", str(version))], interface)
            assert assert_as_released(comparison, plain)
        for _ in range(5):
            assert_as_released(comparison, released_request(chance, workload.vocabulary(), version))


@pytest.mark.since(14)
@pytest.mark.parametrize("round_", range(EFFORT))
@pytest.mark.parametrize("rollbacks", [False, True], ids=["commits", "rollbacks"])
def test_streamed_and_prepared_transactions(db, chance, rollbacks, round_):
    """The server gives up on a transaction that was rolled back at the first look in the catalog
    that shows it. How much is sent before then is no promise, so there only commits are compared.
    """
    ordinary, two_phase = Comparison(db, RELEASE), Comparison(db, RELEASE, two_phase=True)
    workload = Workload(db, chance, rollbacks=rollbacks)
    workload.run(40)
    db.run("BEGIN; INSERT INTO bystander SELECT FROM generate_series(1, 600)")
    db.run("PREPARE TRANSACTION 'large'")
    db.run("COMMIT PREPARED 'large'")

    for comparison, switches, telltale in [
        (ordinary, ["stream-changes"], "stream_commit"),
        (two_phase, ["two-phase"], "prepare"),
        (two_phase, ["stream-changes", "two-phase"], "stream_prepare"),
    ]:
        requests = [Request([("format-version", "3")], each) for each in (SQL, REPLICATION)]
        requests += [released_request(chance, workload.vocabulary(), 3) for _ in range(4)]
        actions = Counter()
        for options, interface, settings in requests:
            # An error, like a record, can come from a transaction that is given up on.
            options = [pair for pair in options if not rollbacks or pair[1] != "error"]
            request = Request(
                options + [(name, "on") for name in switches],
                interface,
                f"{settings}; SET logical_decoding_work_mem = '64kB'",
            )
            messages = assert_as_released(comparison, request, is_exact=not rollbacks)
            actions.update(json.loads(line)["action"] for line in lines_of(messages))
        assert actions[telltale] > 0

    for version in (1, 2):
        assert_as_released(two_phase, released_request(chance, workload.vocabulary(), version))


def consume(slot, request, end):
    if request.interface == SQL:
        get = "SELECT FROM pg_logical_slot_get_changes(%s, %s, NULL, VARIADIC %s)"
        with slot.database.cluster.connect(slot.database.name) as session:
            session.run(get, slot.name, end, [word for pair in request.options for word in pair])
    else:
        with Stream(slot, request.options) as stream:
            list(stream.until(parse_lsn(end)))
            stream.acknowledge(parse_lsn(end))


def test_a_half_read_slot_carries_on_after_an_upgrade(new_cluster, chance):
    """Of each pair of slots, one has the library replaced under it and one keeps the release."""
    cluster = new_cluster()
    cluster.install(library_file(RELEASE))
    db = Database(cluster)
    readers = [[("format-version", str(version))] for version in (1, 2, 3)]
    if server_major() >= 14:
        readers.append([("format-version", "3"), ("two-phase", "on")])
    pairs = [
        (Request(options, interface), Comparison(db, RELEASE, "two-phase" in dict(options)))
        for options in readers
        for interface in (SQL, REPLICATION)
    ]
    workload = Workload(db, chance, rollbacks=False)
    workload.run(10)
    db.run("BEGIN; INSERT INTO bystander VALUES (-1); PREPARE TRANSACTION 'across'")
    middle = flush_wal(db)
    workload.run(10)
    db.run("COMMIT PREPARED 'across'")
    wholes = [read(comparison.theirs, request).messages for request, comparison in pairs]
    for request, comparison in pairs:
        consume(comparison.ours, request, middle)
        consume(comparison.theirs, request, middle)

    cluster.install(library_file(OURS))  # each read has a new connection, which loads this file
    for (request, comparison), whole in zip(pairs, wholes, strict=True):
        rest = assert_as_released(comparison, request)
        assert 0 < len(rest) < len(whole)
        assert rest[-1].lsn == whole[-1].lsn
