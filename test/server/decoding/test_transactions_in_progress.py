"""stream-changes and two-phase: their records, their refusals, and aborts during decoding."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg2
import pytest

from reassemble import reassemble
from support.cluster import server_major
from support.stream import Stream, flush_wal, parse_lsn
from support.wait import wait_until

since_14 = pytest.mark.since(14)
with_and_without_batches = pytest.mark.parametrize("batch_size", ["off", "1MB"])

# Larger than logical_decoding_work_mem, so a block ends exactly here. Readers filter it out.
OVERFLOW = "SELECT pg_logical_emit_message(true, 'padding', repeat('x', 70000))"
PLAIN = {"format_version": 3, "filter_msg_prefixes": "padding"}
STREAMED = PLAIN | {"stream_changes": True}
TWO_PHASE = PLAIN | {"two_phase": True}
BOTH = STREAMED | TWO_PHASE


@pytest.fixture
def db(db):
    db.run(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.reconnect()
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    return db


def begin(db):
    """A session with an open transaction, and that transaction's id."""
    session = db.connect()
    return session, session.value("BEGIN; SELECT txid_current()")


def outline(records):
    """The actions, with the id of each inserted row: "B R I1 C"."""
    return " ".join(f"{each['action']}{each.get('new', {}).get('id', '')}" for each in records)


def only(action, records):
    return [record for record in records if record["action"] == action]


def column_names(records):
    return [[column["name"] for column in each["columns"]] for each in only("R", records)]


def refusal(slot, **options):
    """The error, which must be the same through SQL and the replication protocol."""
    with pytest.raises(psycopg2.Error) as through_sql:
        slot.get(**options)
    with pytest.raises(psycopg2.Error) as streaming, Stream(slot, **options) as stream:
        stream.messages()
    assert streaming.value.diag.message_primary == through_sql.value.diag.message_primary
    return through_sql.value.diag


def state_of(slot):
    """Without what the server itself may move whenever the slot is decoded."""
    query = """SELECT to_jsonb(s) - '{inactive_since,restart_lsn,catalog_xmin}'::text[]
        FROM pg_replication_slots s WHERE slot_name = %s"""
    return slot.database.value(query, slot.name)


@since_14
@with_and_without_batches
class TestStreaming:
    def test_blocks_come_before_the_commit_and_between_other_transactions(self, db, batch_size):
        options = STREAMED | {"batch_size": batch_size, "include_timestamp": True}
        with Stream(db.create_slot(), **options) as stream:
            large, xid = begin(db)
            large.run(f"INSERT INTO t VALUES (1); {OVERFLOW}")
            first = stream.records()
            assert outline(first) == "stream_start R I1 stream_stop"

            db.run("INSERT INTO t VALUES (2)")
            assert outline(stream.records()) == "B R I2 C"

            large.run("INSERT INTO t VALUES (3); TRUNCATE t")
            large.run("SELECT pg_logical_emit_message(true, 'app', 'hello'); COMMIT")
            *second, commit = stream.records()
            assert outline(second) == "stream_start R I3 T M stream_stop"

        assert (first[0]["first"], second[0]["first"]) == (True, False)
        for record in first + second:
            assert record["xid"] == xid
            assert not record.keys() & {"timestamp", "subxid"}
        assert (commit["action"], commit["xid"]) == ("stream_commit", xid)
        assert not commit["timestamp"].startswith("2000")  # the server's zero

    def test_an_abort_follows_only_what_was_sent(self, db, batch_size):
        with Stream(db.create_slot(), **STREAMED, batch_size=batch_size) as stream:
            (seen, xid), (unseen, _) = begin(db), begin(db)
            seen.run(f"INSERT INTO t VALUES (1); {OVERFLOW}")
            unseen.run(OVERFLOW)
            assert outline(stream.records()) == "stream_start R I1 stream_stop"
            unseen.run("ROLLBACK")
            seen.run("ROLLBACK")
            assert stream.records() == [{"action": "stream_abort", "xid": xid}]

    def test_a_subtransaction_takes_its_records_and_its_ddl_with_it(self, db, batch_size):
        with Stream(db.create_slot(), **STREAMED, batch_size=batch_size) as stream:
            session, xid = begin(db)
            session.run("INSERT INTO t VALUES (1); SAVEPOINT outer_one")
            session.run("ALTER TABLE t ADD extra int; INSERT INTO t VALUES (2, 0)")
            session.run("SAVEPOINT inner_one; SELECT pg_logical_emit_message(true, 'app', 'gone')")
            session.run(f"TRUNCATE t; {OVERFLOW}")
            block = stream.records()
            session.run("ROLLBACK TO outer_one")
            aborts = stream.records()
            session.run("INSERT INTO t VALUES (3); COMMIT")
            rest = stream.records()

        assert outline(block) == "stream_start R I1 R I2 M T stream_stop"
        outer, inner = block[4]["subxid"], block[5]["subxid"]
        assert xid < outer < inner
        assert [each.get("subxid") for each in block[1:-1]] == [None] * 2 + [outer] * 2 + [
            inner
        ] * 2
        assert aborts == [
            {"action": "stream_abort", "xid": xid, "subxid": subxid} for subxid in (inner, outer)
        ]
        assert column_names(block + rest) == [["id"], ["id", "extra"], ["id"]]
        (transaction,) = reassemble(block + aborts + rest, {})
        assert outline(transaction) == "B R I1 R I3 C"

    def test_uncommitted_ddl_does_not_reach_other_transactions(self, db, batch_size):
        db.run("CREATE TYPE mood AS ENUM ('calm'); ALTER TABLE t ADD m mood DEFAULT 'calm'")
        with Stream(db.create_slot(), **STREAMED, batch_size=batch_size) as stream:
            session, _ = begin(db)
            session.run("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'")
            session.run(f"INSERT INTO t VALUES (1); {OVERFLOW}")
            assert only("I", stream.records())[0]["new"] == {"id": 1, "m": "still"}
            db.run("INSERT INTO t VALUES (2)")
            _, relation, row, _ = stream.records()
        assert row["new"] == {"id": 2, "m": "calm"}
        assert relation["columns"][1]["default"] == "'calm'::public.mood"

    def test_a_transactions_own_ddl_holds_in_its_later_blocks(self, db, batch_size):
        db.run("CREATE TYPE mood AS ENUM ('calm'); ALTER TABLE t ADD m mood DEFAULT 'calm'")
        db.run("CREATE TABLE u (id int); CREATE PUBLICATION p FOR TABLE t")
        options = STREAMED | {"batch_size": batch_size, "publication_names": "p"}
        with Stream(db.create_slot(), **options) as stream:
            session, _ = begin(db)
            session.run("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'")
            session.run(f"ALTER PUBLICATION p ADD TABLE u; {OVERFLOW}")
            db.run("INSERT INTO t VALUES (1); INSERT INTO u VALUES (2)")
            records = stream.records()  # which leaves the older catalog in the caches
            session.run(f"INSERT INTO t VALUES (3); INSERT INTO u VALUES (4); {OVERFLOW}")
            rows = [row["new"] for row in only("I", records + stream.records())]
        assert rows == [{"id": 1, "m": "calm"}, {"id": 3, "m": "still"}, {"id": 4}]

    @pytest.mark.parametrize(
        ("include", "expected"), [(False, ""), (True, "stream_start stream_stop stream_commit")]
    )
    def test_an_empty_transaction_is_sent_on_request(self, db, batch_size, include, expected):
        slot = db.create_slot()
        db.run(OVERFLOW)
        records = slot.peek(**STREAMED, batch_size=batch_size, include_empty_transaction=include)
        assert outline(records) == expected

    @pytest.mark.parametrize("two_phase", [False, True])
    def test_origins_do_not_depend_on_what_starts_a_block(self, db, batch_size, two_phase):
        origin = db.value("SELECT pg_replication_origin_create(%s)::int", db.name)
        slot = db.create_slot(two_phase=two_phase)
        db.run("SELECT pg_replication_origin_session_setup(%s)", db.name)
        db.run(f"BEGIN; {OVERFLOW}; TRUNCATE t; {OVERFLOW}; ALTER TABLE t ADD extra int")
        db.run("INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
        db.run("COMMIT PREPARED 'g'")
        db.run("SELECT pg_replication_origin_session_reset()")
        db.run("SELECT pg_replication_origin_drop(%s)", db.name)
        options = STREAMED | {"batch_size": batch_size, "two_phase": two_phase}
        records = [each for each in slot.peek(**options, include_origin=True) if "origin" in each]
        end = "stream_prepare commit_prepared" if two_phase else "stream_commit"
        assert outline(records) == f"R T R I1 {end}"
        assert {record["origin"] for record in records} == {origin}

    @pytest.mark.parametrize("ddl", ["ALTER TABLE t ADD v int", "TRUNCATE t"])
    @pytest.mark.parametrize("tables", ["*.*", "public.t"])
    def test_an_aborted_subtransaction_hides_no_ddl_of_others(self, db, batch_size, ddl, tables):
        db.run("CREATE TABLE kept (n int); CREATE TABLE doomed (n int)")
        slot = db.create_slot()
        large, _ = begin(db)
        large.run("INSERT INTO kept VALUES (1); SAVEPOINT s; INSERT INTO doomed VALUES (1)")
        db.run(ddl)
        large.run(f"{OVERFLOW}; ROLLBACK TO s; INSERT INTO t VALUES (7); COMMIT")
        options = {"batch_size": batch_size, "add_tables": tables, "actions": "insert"}
        streamed = slot.peek(**STREAMED, **options)
        assert only("stream_commit", streamed)
        assert only("I", streamed)[-1]["new"] == only("I", slot.peek(**PLAIN, **options))[-1]["new"]

    def test_acknowledging_a_block_loses_nothing(self, db, batch_size):
        slot = db.create_slot()
        session, _ = begin(db)
        with Stream(slot, **STREAMED, batch_size=batch_size) as stream:
            session.run(f"INSERT INTO t VALUES (1); {OVERFLOW}")
            stream.acknowledge(stream.messages()[-1].lsn)
        session.run("INSERT INTO t VALUES (2); COMMIT")
        with Stream(slot, **STREAMED, batch_size=batch_size) as stream:
            (transaction,) = reassemble(stream.records(), {})
        assert [row["new"]["id"] for row in only("I", transaction)] == [1, 2]

    def test_a_subtransaction_that_was_spilled_is_aborted_too(self, db, batch_size):
        slot = db.create_slot()
        session, _ = begin(db)
        # The server spills what is behind a slot's position, and reads back 4096 changes at a time.
        session.run("INSERT INTO t VALUES (0); SAVEPOINT s")
        session.run("INSERT INTO t SELECT generate_series(1, 5000)")
        db.run("SELECT pg_replication_slot_advance(%s, %s)", slot.name, flush_wal(db))
        with Stream(slot, **STREAMED, batch_size=batch_size) as stream:
            session.run(OVERFLOW)
            records = stream.records()
            assert len(only("I", records)) == 5001
            session.run("ROLLBACK TO s; COMMIT")
            (transaction,) = reassemble(records + stream.records(), {})
        assert len(only("I", transaction)) == 1


@since_14
@with_and_without_batches
class TestTwoPhase:
    def test_rows_come_at_the_prepare_and_the_outcome_later(self, db, batch_size):
        gid = 'a "quoted"\n\\ gid'
        with Stream(db.create_slot(two_phase=True), **TWO_PHASE, batch_size=batch_size) as stream:
            session, xid = begin(db)
            session.run("INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2)")
            session.run("ROLLBACK TO s; SELECT pg_logical_emit_message(true, 'app', 'hello')")
            session.run("PREPARE TRANSACTION %s", gid)
            prepared = stream.records()
            assert outline(prepared) == "begin_prepare R I1 M prepare"

            db.run("INSERT INTO t VALUES (3)")
            assert outline(stream.records()) == "B R I3 C"

            db.run("COMMIT PREPARED %s", gid)
            (commit,) = stream.records()

        assert commit["action"] == "commit_prepared"
        for record in prepared[0], prepared[-1], commit:
            assert (record["xid"], record["gid"]) == (xid, gid)
        assert parse_lsn(prepared[-1]["nextlsn"]) < parse_lsn(commit["lsn"])

    @pytest.mark.since(15)
    def test_the_servers_look_ups_may_nest_catalog_scans(self, db, batch_size):
        long_body = f"SELECT length('{Random(1).randbytes(8000).hex()}')"
        db.run(f"CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $${long_body}$$")
        db.run("CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1'")
        db.run("ALTER TABLE t ADD tags text[], ADD n int DEFAULT f()")
        db.run("CREATE PUBLICATION p FOR TABLE t WHERE (tags @> '{x}') WITH (publish = insert)")
        slot = db.create_slot(two_phase=True)
        db.run("BEGIN; INSERT INTO t VALUES (1, '{x}'), (2, '{y}'); PREPARE TRANSACTION 'g'")
        db.reconnect()  # with nothing cached
        records = slot.peek(**TWO_PHASE, batch_size=batch_size, publication_names="p")
        assert outline(records) == "begin_prepare R I1 prepare"

    def test_a_rollback_names_its_prepare_and_undoes_its_ddl(self, db, batch_size):
        with Stream(db.create_slot(two_phase=True), **TWO_PHASE, batch_size=batch_size) as stream:
            db.run("BEGIN; ALTER TABLE t ADD extra int; TRUNCATE t; PREPARE TRANSACTION 'g'")
            prepared = stream.records()
            db.run("ROLLBACK PREPARED 'g'")
            db.run("INSERT INTO t VALUES (1)")
            rest = stream.records()
        assert outline(prepared + rest) == "begin_prepare R T prepare rollback_prepared B R I1 C"
        assert rest[0]["prepare_nextlsn"] == prepared[-1]["nextlsn"]
        assert column_names(prepared + rest) == [["id", "extra"], ["id"]]

    def test_a_prepare_is_sent_even_if_all_is_filtered_out(self, db, batch_size):
        slot = db.create_slot(two_phase=True)
        db.run("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
        db.run("COMMIT PREPARED 'g'")
        records = slot.peek(**TWO_PHASE, batch_size=batch_size, filter_tables="public.t")
        assert outline(records) == "begin_prepare prepare commit_prepared"

    def test_a_transaction_that_only_locks_has_no_prepare(self, db, batch_size):
        db.run("INSERT INTO t VALUES (1)")
        slot = db.create_slot(two_phase=True)
        db.run("BEGIN; SELECT FROM t FOR UPDATE; PREPARE TRANSACTION 'g'")
        db.run("COMMIT PREPARED 'g'")
        records = slot.peek(**TWO_PHASE, batch_size=batch_size)
        assert outline(records) in ("commit_prepared", "")  # it depends on the minor version
        assert all(outline(each) == "B C" for each in reassemble(records, {}))

    def test_an_origin_filter_can_leave_out_the_outcome_alone(self, db, batch_size):
        slot = db.create_slot(two_phase=True)
        db.run("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
        db.run("SELECT pg_replication_origin_create(%s)", db.name)
        db.run("SELECT pg_replication_origin_session_setup(%s)", db.name)
        db.run("COMMIT PREPARED 'g'")
        db.run("SELECT pg_replication_origin_session_reset()")
        db.run("SELECT pg_replication_origin_drop(%s)", db.name)
        records = slot.peek(**TWO_PHASE, batch_size=batch_size, only_local=True)
        assert outline(records) == "begin_prepare R I1 prepare"

    def test_a_prepare_is_repeated_until_it_is_acknowledged(self, db, batch_size):
        slot = db.create_slot(two_phase=True)
        db.run("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
        assert outline(slot.peek(**TWO_PHASE)) == "begin_prepare R I1 prepare"
        with Stream(slot, **TWO_PHASE, batch_size=batch_size) as stream:
            last = stream.messages()[-1]
            assert last.lsn == parse_lsn(json.loads(last.data.split("\n")[-1])["nextlsn"])
            stream.acknowledge(last.lsn)
        db.run("COMMIT PREPARED 'g'")
        assert outline(slot.peek(**TWO_PHASE)) == "commit_prepared"

    def test_blocks_of_an_acknowledged_prepare_are_not_applied_twice(self, db, batch_size):
        slot, prepared = db.create_slot(two_phase=True), {}
        padding = "SELECT pg_logical_emit_message(true, 'padding', repeat('x', %s))"
        db.run(f"BEGIN; INSERT INTO t VALUES (1); {padding}; PREPARE TRANSACTION 'g'", 50_000)
        assert list(reassemble(slot.get(**BOTH), prepared)) == []
        db.run(padding, 30_000)  # the server makes room by streaming its largest transaction
        db.run("COMMIT PREPARED 'g'")
        records = slot.get(**BOTH, batch_size=batch_size)
        assert outline(records) == "stream_start R I1 stream_stop commit_prepared"
        assert list(map(outline, reassemble(records, prepared))) == ["B R I1 C"]

    def test_a_streamed_transaction_can_be_prepared(self, db, batch_size):
        with Stream(db.create_slot(two_phase=True), **BOTH, batch_size=batch_size) as stream:
            db.run(f"BEGIN; INSERT INTO t VALUES (1); {OVERFLOW}; PREPARE TRANSACTION 'g'")
            assert outline(stream.records()) == "stream_start R I1 stream_stop stream_prepare"
            db.run("COMMIT PREPARED 'g'")
            assert outline(stream.records()) == "commit_prepared"

    def test_an_empty_block_introduces_a_stream_prepare(self, db, batch_size):
        with Stream(db.create_slot(two_phase=True), **BOTH, batch_size=batch_size) as stream:
            db.run(f"BEGIN; {OVERFLOW}; PREPARE TRANSACTION 'g'")
            *block, last = stream.messages()
        records = [json.loads(line) for each in block for line in each.data.split("\n")]
        assert outline(records) == "stream_start stream_stop"
        assert records[0]["first"]
        prepare = json.loads(last.data)
        assert (prepare["action"], parse_lsn(prepare["nextlsn"])) == ("stream_prepare", last.lsn)
        assert max(message.lsn for message in block) < parse_lsn(prepare["lsn"])


class TestRefusals:
    @pytest.mark.parametrize("option", ["stream-changes", "two-phase"])
    def test_only_format_3_on_postgresql_14_has_them(self, db, option):
        slot = db.create_slot()
        db.run("INSERT INTO t VALUES (1)")
        for format_version in 1, 2:
            error = refusal(slot, format_version=format_version, **{option: True})
            assert option in error.message_primary
            assert "format-version" in error.message_hint
        if server_major() < 14:
            error = refusal(slot, format_version=3, **{option: True})
            assert error.message_primary == f'option "{option}" needs PostgreSQL 14 or later'
        assert outline(slot.get(format_version=3, **{option: False})) == "B R I1 C"

    @since_14
    @pytest.mark.parametrize("slot_has_it", [False, True])
    def test_the_option_and_the_slot_must_agree(self, db, slot_has_it):
        slot = db.create_slot(two_phase=slot_has_it)
        db.run("INSERT INTO t VALUES (1)")
        before = state_of(slot)
        error = refusal(slot, **PLAIN, two_phase=not slot_has_it)
        assert error.sqlstate == "55000"
        assert slot.name in error.message_primary
        assert ("Turn the option on" if slot_has_it else "Leave the option") in error.message_hint
        assert state_of(slot) == before


@since_14
class TestUnasked:
    @pytest.mark.parametrize("two_phase", [False, True])
    def test_a_peek_never_alters_a_slot(self, db, two_phase):
        slot = db.create_slot(two_phase=two_phase)
        db.run(f"BEGIN; INSERT INTO t VALUES (1); {OVERFLOW}; PREPARE TRANSACTION 'g'")
        before = state_of(slot)
        for format_version in 1, 2:
            assert slot.peek(format_version=format_version) == []
        assert only("I", slot.peek(**STREAMED, two_phase=two_phase))
        with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState):
            slot.peek(**STREAMED, two_phase=not two_phase)
        assert state_of(slot) == before

    @pytest.mark.parametrize("format_version", [1, 2])
    def test_formats_1_and_2_are_the_same_on_a_two_phase_slot(self, db, format_version):
        slots = db.create_slot(), db.create_slot(two_phase=True)
        options = {"format_version": format_version, "include_lsn": True, "include_xids": True}
        with Stream(slots[0], **options) as usual, Stream(slots[1], **options) as two_phase:
            db.run(f"BEGIN; INSERT INTO t VALUES (1); {OVERFLOW}; PREPARE TRANSACTION 'kept'")
            db.run("BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'lost'")
            assert two_phase.messages() == usual.messages() == []
            db.run("COMMIT PREPARED 'kept'")
            db.run("ROLLBACK PREPARED 'lost'")
            assert two_phase.messages() == usual.messages() != []

    def test_changing_format_before_commit_prepared_is_as_unsafe_as_documented(self, db):
        loses, repeats = db.create_slot(two_phase=True), db.create_slot(two_phase=True)
        db.run("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
        assert loses.get(format_version=2) == []
        assert outline(repeats.get(**TWO_PHASE)) == "begin_prepare R I1 prepare"
        db.run("COMMIT PREPARED 'g'")
        assert outline(loses.get(**TWO_PHASE)) == "commit_prepared"
        assert outline(repeats.get(format_version=2)) == "B I C"


@since_14
@with_and_without_batches
@pytest.mark.parametrize("streamed", [False, True], ids=["prepared", "streamed"])
class TestAbortWhileDecoding:
    """The first catalog scan for a transaction that has aborted throws, and the server goes on.

    Row 1 warms the server's caches, so that the first scan is the plugin's.
    """

    @pytest.fixture
    def slot(self, db, streamed):
        db.run("SET discard_caches.per_run = 0")  # Under --assertions, they would not stay warm.
        db.run("CREATE TYPE mood AS ENUM ('calm', 'unseen')")
        db.run("ALTER TABLE t ADD span interval DEFAULT '1 day', ADD m mood DEFAULT 'calm'")
        if streamed and server_major() >= 18:  # or it would notice the abort, and stream nothing
            db.run("SET debug_logical_replication_streaming = immediate")
        slot = db.create_slot(two_phase=not streamed)
        db.run("INSERT INTO t VALUES (1)")
        return slot

    @staticmethod
    def abort_and_read(slot, statement, streamed, batch_size):
        """Aborts `statement`, commits row 9, and gives the records with the ids of their rows."""
        db = slot.database
        db.run(f"BEGIN; {statement}; SELECT pg_logical_emit_message(true, 'app', 'end')")
        db.run(f"{OVERFLOW}; ROLLBACK" if streamed else "PREPARE TRANSACTION 'g'")
        if not streamed:
            db.run("ROLLBACK PREPARED 'g'")
        db.run("INSERT INTO t VALUES (9)")

        options = (STREAMED if streamed else TWO_PHASE) | {"batch_size": batch_size}
        assert only("M", slot.peek(**options, add_tables="")), "the server itself gave up"
        records = slot.peek(**options)
        assert not only("M", records), "the plugin was not interrupted"
        committed = [row["new"] for each in reassemble(records, {}) for row in only("I", each)]
        assert committed == [{"id": number, "span": "P1D", "m": "calm"} for number in (1, 9)]
        return records

    def test_in_the_middle_of_a_record(self, db, slot, streamed, batch_size):
        db.run("SET IntervalStyle = sql_standard")
        rows = "INSERT INTO t (id, m) VALUES (2, 'calm'), (3, 'unseen')"
        records = self.abort_and_read(slot, rows, streamed, batch_size)
        assert outline(only("I", records)) == "I1 I2 I9"
        ends = ("stream_start", "stream_stop") if streamed else ("begin_prepare", "prepare")
        assert len(only(ends[0], records)) == len(only(ends[1], records))

    def test_in_the_middle_of_a_plan(self, db, slot, streamed, batch_size):
        db.run("ALTER TYPE mood RENAME TO feeling")  # outdates the plan, and not the server's entry
        records = self.abort_and_read(slot, "INSERT INTO t VALUES (2)", streamed, batch_size)
        assert outline(only("I", records)) == "I1 I9"
        assert only("R", records)[-1]["columns"][2]["type"] == "public.feeling"

    def test_the_readers_settings_come_back(self, db, slot, streamed, batch_size):
        self.abort_and_read(
            slot, "INSERT INTO t (id, m) VALUES (2, 'unseen')", streamed, batch_size
        )
        settings = "SELECT name, setting FROM pg_settings"
        db.run("BEGIN; SET LOCAL TimeZone = 'Asia/Tokyo'; SET LOCAL DateStyle = 'ISO, DMY'")
        before = db.run(settings)
        options = (STREAMED if streamed else TWO_PHASE) | {"batch_size": batch_size}
        assert slot.peek(**options)
        assert db.run(settings) == before


@since_14
@pytest.mark.parametrize("outcome", ["ROLLBACK", "COMMIT"])
def test_a_prepared_transaction_may_end_while_a_slot_is_created(db, outcome):
    def creation_waits_for(xid):
        waiting = "SELECT FROM pg_locks WHERE NOT granted AND transactionid::text = %s"
        wait_until("the creation to wait", lambda: db.run(waiting, str(xid)))

    first, first_xid = begin(db)
    create = "SELECT pg_create_logical_replication_slot(%s, 'wal2json', false, true)"
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(db.connect().run, create, db.name)
        creation_waits_for(first_xid)
        second, second_xid = begin(db)
        first.run("COMMIT")
        creation_waits_for(second_xid)
        db.run(f"BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION '{db.name}'")
        db.run(f"{outcome} PREPARED '{db.name}'")
        second.run("COMMIT")
        creation.result()
    assert db.run("SELECT FROM pg_replication_slots WHERE slot_name = %s", db.name)


@since_14
@pytest.mark.parametrize("ending", ["commit", "prepare"])
def test_blocks_are_withdrawn_if_an_origin_filter_drops_their_transaction(db, ending):
    db.run("SELECT pg_replication_origin_create(%s)", db.name)
    slot = db.create_slot(two_phase=True)
    writer, xid = begin(db)
    writer.run(f"INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2); {OVERFLOW}")
    writer.run("SELECT pg_replication_origin_session_setup(%s)", db.name)
    if ending == "commit":
        writer.run("COMMIT")
    else:
        writer.run(f"PREPARE TRANSACTION '{db.name}'")
        writer.run(f"COMMIT PREPARED '{db.name}'")

    records = slot.peek(**BOTH, only_local=True)
    assert outline(records).startswith("stream_start R I1 I2 stream_stop stream_abort")
    assert records[-1] == {"action": "stream_abort", "xid": xid}
    assert records.count(records[-1]) == 1
