"""Today's plugin sends what the released commit sends, and carries on from where that stopped.

scripts/lib/release.sh builds that commit. Only two things may differ: the fields that format 3 has
gained, and the corrections listed here.
"""

import json
import re
from collections import Counter

import pytest

from reassemble import reassemble
from soak.schema_changes import SETTINGS, History
from support.chance import EFFORT
from support.cluster import ROOT, server_major
from support.command import wal2json
from support.comparison import REPLICATION, SQL, Comparison, Request, assert_same, read
from support.database import Database, Slot, format_of, option_pairs
from support.format3_schema import parse_records
from support.hash_key import set_hash_key
from support.libraries import OURS, RELEASE, library_file
from support.migrations import Migrations
from support.pins import options_in_hint
from support.release import released_file, without_added_fields
from support.snapshots import take_snapshot, with_extension, words
from support.stream import Stream, flush_wal, parse_lsn
from support.workload.options import any_released_request
from support.workload.publications import PublicationWorkload
from support.workload.transactions import Workload

pytestmark = pytest.mark.usefixtures("release")

# The corrections. Each is a wrong result of the release, and says no more than it must.
#
# These workloads meet none of the following, whose own tests have the right results:
# - Money in a currency that does not have two decimals (test_money.py).
# - Text that has no form in UTF-8, for a reader that wants UTF-8 (test_utf8_only.py).
# - A `stale` for a composite that gains a field, or for the copies of partitions on either side of
#   a default partition's split (test_schema_changes.py).


def against_computed_columns(options):
    concealing = "filter-columns", "hash-columns"
    is_concealing = any(name in concealing and value for name, value in options)
    return [("filter-columns", "*.*.twice*")] if is_concealing else []


def read_with_nothing_freed(comparison, request):
    """The release sends what is computed from a withheld column, and what a rename frees. So both
    get entries for the workloads' generated columns, and those that today's plugin asks for."""
    more = against_computed_columns(request.options)
    if format_of(request.options) == "3" and "include-schema-changes" not in dict(request.options):
        more.append(("include-schema-changes", "off"))  # which was the release's default
    while True:
        today, released = comparison.read(request._replace(options=[*request.options, *more]))
        wanted = options_in_hint(today.error) if today.error else []
        if not wanted:
            return today, released
        assert not set(wanted) & set(more), "the hint did not get past the rename"
        more += wanted


@pytest.fixture
def db(db):
    set_hash_key(db)
    return db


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


def warning_codes(reading):
    """A warning about a table's columns comes with each new plan, and how often a plan is made is
    no promise. So only the first of each counts. The release also warned when an entry of
    add-columns came to cover a table, which is that entry's purpose."""
    seen, warnings = set(), []
    for warning in reading.warnings:
        text = warning.message_primary
        is_repeated = text.startswith("publications give different columns") and text in seen
        if not is_repeated and not text.endswith("is no longer withheld"):
            warnings.append(warning)
        seen.add(text)
    return codes(warnings)


def assert_as_released(comparison, request, is_exact=True):
    """Returns today's messages."""
    today, released = read_with_nothing_freed(comparison, request)
    assert codes([today.error]) == codes([released.error]), (request, today.error, released.error)
    if format_of(request.options) == "3":
        parse_records(message.data for message in today.messages)
    if is_exact:
        assert_same_messages(today, released, request)
        assert_same(warning_codes(today), warning_codes(released), request)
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
            assert_as_released(
                comparison, any_released_request(chance, workload.vocabulary(), version)
            )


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
        requests += [any_released_request(chance, workload.vocabulary(), 3) for _ in range(4)]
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
        assert_as_released(two_phase, any_released_request(chance, workload.vocabulary(), version))


@pytest.mark.parametrize("setting", SETTINGS)
def test_schema_changes(db, chance, setting):
    history = History(db, chance, SETTINGS[setting])
    history.migrations.kinds.pop(Migrations.add_field, None)
    comparison = Comparison(db, RELEASE)
    for _ in range(4 * EFFORT):
        history.round(crashes=False)
    options = option_pairs(format_version=3, include_schema_changes=True, **history.options)
    for interface in (SQL, REPLICATION):
        assert assert_as_released(comparison, Request(options, interface))


def test_every_released_option_is_taken_where_it_was(db):
    comparison = Comparison(db, RELEASE)
    db.run("CREATE TABLE t AS SELECT 1 AS id")
    names = re.findall(r"^\| `([a-z-]+)` \|", released_file("docs/options.md").read_text(), re.M)
    assert {"format-version", "after-snapshot"} < set(names)
    for name in names:
        for version in "123":
            request = Request([("format-version", version), (name, "1")])
            today, released = comparison.read(request)
            if not released.error:
                assert today.error is None, request
                assert_same_messages(today, released, request)


class Upgrade:
    """A server of its own, which has the release's library and extension until finish()."""

    def __init__(self, cluster):
        self.cluster = cluster
        cluster.install(library_file(RELEASE))
        cluster.install_extension(released_file())
        self.db = with_extension(Database(cluster))
        set_hash_key(self.db)
        self.db.reconnect()  # so that the key outlasts RESET ALL

    def finish(self):
        """As a package does it. Each later connection loads today's library."""
        self.cluster.install(library_file(OURS))
        self.cluster.install_extension(ROOT)
        self.db.reconnect()


@pytest.fixture
def upgrade(new_cluster):
    return Upgrade(new_cluster())


def consume(slot, request, end):
    if request.interface == SQL:
        get = "SELECT FROM pg_logical_slot_get_changes(%s, %s, NULL, VARIADIC %s)"
        with slot.database.cluster.connect(slot.database.name) as session:
            session.run(get, slot.name, end, [word for pair in request.options for word in pair])
    else:
        with Stream(slot, request.options) as stream:
            list(stream.until(parse_lsn(end)))
            stream.acknowledge(parse_lsn(end))


def test_a_half_read_slot_carries_on_after_an_upgrade(upgrade, chance):
    """Of each pair of slots, one has the library replaced under it and one keeps the release."""
    db = upgrade.db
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

    upgrade.finish()
    for (request, comparison), whole in zip(pairs, wholes, strict=True):
        rest = assert_as_released(comparison, request)
        assert 0 < len(rest) < len(whole)
        assert rest[-1].lsn == whole[-1].lsn


def test_the_releases_tokens_leave_out_the_same_changes(upgrade, chance):
    db = upgrade.db
    comparison, workload = Comparison(db, RELEASE), Workload(db, chance)
    workload.run(15)
    # A token also lists the transactions that were open, whose changes are still to be sent.
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO bystander VALUES (-1)")
    db.run("CREATE TABLE copied AS SELECT 1 AS id")
    roots = db.column("""SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384
        AND relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition""")
    tokens = [take_snapshot(db, table).token for table in roots if table != "bystander"]
    writer.run("COMMIT")
    db.run("INSERT INTO copied VALUES (2)")
    workload.run(15)

    upgrade.finish()
    for version in "123":
        request = Request([("format-version", version), ("after-snapshot", ",".join(tokens))])
        sent = "".join(lines_of(assert_as_released(comparison, request)))
        assert len(re.findall(r'("insert"|"I"),"schema":"public","table":"copied"', sent)) == 1


# What differs between any two snapshots of the same rows.
MOMENTS = re.compile(r'"(token|content|lsn|nextlsn|until)": ?"[\w/]+"|"(id)":"[0-9a-f]{40}"')


def answers_of_functions(db, request):
    """The selected tables, and then the messages of a snapshot of each."""
    pairs = [(name, "on" if value is None else value) for name, value in request.options]
    pairs += against_computed_columns(request.options)
    is_format_3 = format_of(pairs) == "3"
    if is_format_3:
        pairs.append(("batch-size", "off"))  # longer records would fill a batch sooner
    db.run(request.settings)
    tables = db.run(
        """SELECT relation::text, schema, name, identity, key, columns, row_filter, estimated_rows
        FROM public.wal2json_tables(VARIADIC %s::text[]) ORDER BY 1""",
        words(pairs),
    )
    copy = "SELECT public.wal2json_snapshot(%s, VARIADIC %s::text[])"
    messages = [text for table in tables for text in db.column(copy, table[0], words(pairs))]
    if is_format_3:
        messages = map(without_added_fields, messages)
    return [*tables, *(MOMENTS.sub(r"\1", text) for text in messages)]


@pytest.mark.parametrize("kind", WORKLOADS)
def test_the_releases_extension_works_with_todays_library(upgrade, chance, kind):
    db = upgrade.db
    make_workload, transactions = WORKLOADS[kind]
    workload = make_workload(db, chance)
    workload.run(transactions)
    requests = [Request([("format-version", version)]) for version in "123"]
    for version in (1, 2, 3) * 2 * EFFORT:
        requests.append(any_released_request(chance, workload.vocabulary(), version))
    check = "SELECT severity, subject FROM public.wal2json_check('add-tables', 'public.absent')"
    findings = db.run(check)
    released = [answers_of_functions(db, request) for request in requests]
    assert findings
    assert all(released[:3])

    upgrade.finish()
    assert db.run(check) == findings
    for request, answers in zip(requests, released, strict=True):
        assert_same(answers_of_functions(db, request), answers, request)


def test_an_updated_extension_equals_a_new_one(upgrade):
    """A change to the extension's SQL needs a new version, and a script that leads to it."""
    upgrade.finish()
    upgrade.db.run("ALTER EXTENSION wal2json UPDATE")
    functions = """SELECT pg_get_functiondef(oid), proacl, obj_description(oid, 'pg_proc')
        FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1"""
    new = with_extension(Database(upgrade.cluster))
    assert upgrade.db.run(functions) == new.run(functions) != []


# Debezium's events have the command's version and its clock. The source of a read, or of the
# truncate before it, has the clock too, and the position of its snapshot.
VERSION_AND_CLOCK = re.compile(
    r'"version":"[^"]*"(?=,"connector")|(?<="op":".",)"ts_ms":\d+(,"ts_us":\d+,"ts_ns":\d+)?'
)
SOURCE_OF_COPY = re.compile(r'"ts_[mun]s":\d+|"sequence":"\[[^]]*\]"|(?<="txId":null,)"lsn":\d+')


def debezium_lines(slot, format_, program=None):
    """What is in the slot, which stays where it is, and then a copy of each table."""
    db = slot.database
    stream = "stream", "-d", db.dsn, "-S", "s", "--until=now", "--truncates", f"--format={format_}"
    db.run("SELECT pg_copy_logical_replication_slot(%s, 's')", slot.name)
    output = "".join(
        wal2json(*stream, *flags, program=program).stdout for flags in ([], ["--snapshot"])
    )
    Slot(db, "s").wait_until("NOT active")
    db.run("SELECT pg_drop_replication_slot('s')")
    lines = (VERSION_AND_CLOCK.sub("", line) for line in output.split("\n"))
    return [SOURCE_OF_COPY.sub("", line) if '"txId":null' in line else line for line in lines]


def with_types_of(released, line):
    """The release gave a field another type for a value that did not fit. Puts those back."""
    if line == released or not line.startswith('{"schema"'):
        return line
    old, new = (json.loads(re.sub(r"(?<=[{,]),|,(?=})", "", text)) for text in (released, line))
    for place, row in enumerate(["before", "after"]):
        fields = [event["schema"]["fields"][place].get("fields", []) for event in (old, new)]
        for theirs, ours in zip(*fields, strict=True):
            if theirs != ours and re.search("string|items.*items", json.dumps(theirs)):
                ours.clear()
                ours.update(theirs)
                new["payload"][row][ours["field"]] = old["payload"][row][ours["field"]]
    return released if old == new else line


def with_corrections_undone(released, lines):
    """A renamed table now gets a truncate under its old name, which has no place in the WAL. And
    the last commit, with which `sequence` starts, may now be one that only changed a schema. A
    value that has lost its exception in the schema is repeated at the end."""
    released, lines = (
        [
            re.sub(r'("sequence":"\[)[^,]*|,"wal2json.exact_values":.*(?=}}$)', r"\1", line)
            for line in each
            if not re.search(r'"txId":\d+,"lsn":null.*"op":"t"', line)
        ]
        for each in (released, lines)
    )
    return [*map(with_types_of, released, lines), *lines[len(released) :]], released


@pytest.mark.parametrize("format_", ["debezium", "debezium-plain"])
def test_debeziums_events(upgrade, command, released_command, chance, format_):
    """The command may be upgraded after the plugin."""
    slot = upgrade.db.create_slot()
    Workload(upgrade.db, chance).run(30 * EFFORT)
    released = debezium_lines(slot, format_, released_command)
    assert set(re.findall(r'"op":"(.)"', "".join(released))) >= set("rcud")

    upgrade.finish()
    assert_same(debezium_lines(slot, format_, released_command), released, "the released command")
    assert_same(
        *with_corrections_undone(released, debezium_lines(slot, format_)), "today's command"
    )
