"""The option schema-messages of formats 1 and 2."""

import json

import pytest

from support.lsn import parse_lsn
from support.schema_records import PREFIX, TABLE, TREE, changes_in, notice_in, summary
from support.session import error_of
from support.snapshots import snapshot_messages
from support.stream import Stream


@pytest.fixture(params=[1, 2], ids="format {}".format)
def version(request):
    return request.param


@pytest.fixture
def follow(db, version):
    """Gives a function that runs a transaction and sums up what was sent. Each call is a run."""

    def start(setup, **options):
        db.run(f"CREATE EXTENSION wal2json; {setup}")
        slot = db.create_slot()
        options = {"format_version": version} | options

        def sent(sql=None, **more):
            if sql:
                db.run(sql)
            without = changes_in(slot.peek(**options, **more))
            changes = changes_in(slot.get(**options, **more, schema_messages=True))
            assert [each for each in changes if not notice_in(each)] == without
            sent.records = [notice_in(each) or each for each in changes]
            return summary(sent.records)

        return sent

    return start


def test_the_bytes(db):
    db.run('CREATE TABLE "a""\\" (id int)')
    oid = db.value("""SELECT '"a""\\"'::regclass::oid""")
    slot = db.create_slot()
    db.run('ALTER TABLE "a""\\" RENAME TO t')
    db.run('ALTER TABLE t RENAME TO "a""\\"')
    content = json.dumps(rf'{{"action":"R","schema":"public","table":"a\"\\","oid":{oid}}}')
    fields = f'"transactional":true,"prefix":"wal2json.schema","content":{content}'
    assert (
        slot.messages(schema_messages=True)[-1] == f'{{"change":[{{"kind":"message",{fields}}}]}}'
    )
    assert slot.messages(format_version=2, schema_messages=True)[-3:] == [
        '{"action":"B"}',
        f'{{"action":"M",{fields}}}',
        '{"action":"C"}',
    ]


def test_tables_come_and_go(db, follow):
    sent = follow("CREATE SCHEMA s; CREATE SCHEMA out", filter_tables="out.*,*.out")
    assert sent(TABLE) == "R t, I t, I t"
    assert sent(
        "INSERT INTO t VALUES (3); ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 3"
    ) == ("I t, R u, D u")
    assert sent("ALTER TABLE u RENAME TO out") == "gone unselected u"
    assert sent("ALTER TABLE out RENAME TO t") == "R t, stale selected t"
    assert sent("ALTER TABLE t SET SCHEMA out") == "gone unselected t"
    assert sent("ALTER TABLE out.t SET SCHEMA s") == "R t, stale selected t"
    assert sent("ALTER SCHEMA s RENAME TO z") == "R t"
    assert sent("ALTER TABLE z.t SET UNLOGGED") == "gone unlogged t"
    assert sent("ALTER TABLE z.t SET LOGGED") == "R t, stale rewrite t"
    name = {"schema": "z", "table": "t", "oid": db.value("SELECT 'z.t'::regclass::oid")}
    assert sent.records == [
        {"action": "R", **name},
        {"action": "stale", **name, "reason": "rewrite"},
    ]
    sent("DROP TABLE z.t")
    assert sent.records == [{"action": "gone", **name, "reason": "dropped"}]


def test_a_change_of_columns_is_stale_if_older_rows_differ(follow):
    sent = follow(f"{TABLE}; CREATE DOMAIN number AS int", filter_columns="*.t.secret*")
    for change, expected in [
        ("ADD a int", ""),
        ("ALTER a SET DEFAULT 1, ALTER v TYPE text, REPLICA IDENTITY FULL", ""),
        ("ADD secret int DEFAULT 7", ""),
        ("RENAME secret TO secret_too", ""),
        ("DROP secret_too", ""),
        ("ADD b int DEFAULT 7", "stale values t"),
        ("RENAME b TO c", "stale values t"),
        ("RENAME c TO secret", "stale values t"),
        ("DROP a, ADD a int", "stale values t"),
        ("ALTER a TYPE number", "stale values t"),
        ("DROP a", "stale values t"),
        ("ADD d int DEFAULT 7; CLUSTER t USING t_pkey", "stale unknown t"),
        ("ALTER id TYPE bigint", "stale rewrite t"),
        ("ADD r float8 DEFAULT random()", "stale rewrite t"),
    ]:
        assert sent(f"ALTER TABLE t {change}") == expected, change
    assert sent("CREATE TABLE n (a int); ALTER TABLE n ADD b int DEFAULT 7, DROP a") == "R n"


@pytest.mark.parametrize("of_type", ["pair", "pair[]", "pairs", "pair_range", "whole"])
def test_a_change_of_a_type_is_stale_if_the_text_of_values_differs(follow, of_type):
    sent = follow(
        f"""CREATE TYPE mood AS ENUM ('good'); CREATE TYPE pair AS (a int, m mood);
            CREATE DOMAIN pairs AS pair[]; CREATE TYPE pair_range AS RANGE (subtype = pair);
            CREATE TYPE whole AS (p pairs); CREATE TABLE t (v {of_type})"""
    )
    for change, expected in [
        ("pair ADD ATTRIBUTE b int", "stale values t"),
        ("pair DROP ATTRIBUTE a", "stale values t"),
        ("mood RENAME VALUE 'good' TO 'fine'", "stale values t"),
        ("mood ADD VALUE 'bad'", ""),
        ("mood RENAME TO temper", ""),
    ]:
        assert sent(f"ALTER TYPE {change}") == expected, change


def test_partitions_under_a_roots_name(follow):
    sent = follow(TREE, partition_root=True)
    assert sent("CREATE TABLE p4 PARTITION OF p FOR VALUES IN (4)") == ""
    assert sent("ALTER TABLE p ALTER v TYPE bigint") == "stale rewrite p"
    assert sent("ALTER TABLE p ADD a int DEFAULT 7") == "stale values p"
    assert (
        sent("ALTER TABLE p DETACH PARTITION p1") == "R p1, stale detached p/p1, stale selected p1"
    )
    assert sent("ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1, 9)") == (
        "gone unselected p1, stale attached p/p1"
    )
    assert sent.records[-1]["bound"] == "FOR VALUES IN (1, 9)"
    assert sent("ALTER TABLE p2 SET UNLOGGED") == "stale detached p/p2"
    assert sent("ALTER TABLE p2 SET LOGGED") == "stale unknown p/p2"


def test_a_change_that_is_left_out_for_want_of_an_identity(follow):
    sent = follow("CREATE TABLE t AS SELECT generate_series(1, 2) AS id")
    assert sent("UPDATE t SET id = -id") == "stale unknown t"


def test_rows_under_a_name_that_the_reader_is_past(db, follow):
    sent = follow("CREATE SCHEMA s; CREATE TABLE s.t (id int); CREATE TABLE u (id int)")
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO s.t VALUES (1); INSERT INTO u VALUES (1)")
    assert sent("ALTER SCHEMA s RENAME TO z") == "R t"
    writer.run("COMMIT")
    assert sent() == "R t, I t, I u, R t"
    assert [record["schema"] for record in sent.records] == ["s", "s", "public", "z"]


@pytest.mark.parametrize("root", [False, True], ids=["table", "root"])
def test_rows_of_a_table_that_has_left_a_publication(db, follow, root):
    tree = """CREATE TABLE t (id int) PARTITION BY LIST (id);
              CREATE TABLE leaf PARTITION OF t DEFAULT"""
    setup = f"{tree if root else 'CREATE TABLE t (id int)'}; CREATE PUBLICATION p FOR TABLE t"
    sent = follow(setup, publication_names="p", partition_root=root)
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO t VALUES (1)")
    assert sent("ALTER PUBLICATION p DROP TABLE t") == "gone unselected t"
    writer.run("COMMIT")
    assert sent() == "R t, I t, gone unselected t"


@pytest.mark.since(15)
def test_rows_of_a_partition_whose_parent_has_left_a_published_schema(db, follow):
    setup = """CREATE SCHEMA s; CREATE TABLE s.p (id int) PARTITION BY LIST (id);
               CREATE TABLE t PARTITION OF s.p DEFAULT;
               CREATE PUBLICATION p FOR TABLES IN SCHEMA s"""
    sent = follow(setup, publication_names="p")
    writer = db.connect()
    writer.run("INSERT INTO t VALUES (0)")  # so that its next insert does not lock the parent
    sent()
    writer.run("BEGIN; INSERT INTO t VALUES (1)")
    assert sent("ALTER TABLE s.p SET SCHEMA public") == "gone unselected t"
    writer.run("COMMIT")
    assert sent() == "R t, I t, gone unselected t"


def test_the_filters_of_prefixes_do_not_apply(follow):
    sent = follow("SELECT")
    assert sent("CREATE TABLE a ()", filter_msg_prefixes=PREFIX) == "R a"
    assert sent("CREATE TABLE b ()", add_msg_prefixes="other") == "R b"


@pytest.mark.parametrize("transactional", [True, False])
def test_an_application_cannot_send_one(db, version, transactional):
    slot = db.create_slot()
    db.run("SELECT pg_logical_emit_message(%s, %s, '{}')", transactional, PREFIX)
    db.run("CREATE TEMPORARY TABLE flushes_the_wal ()")
    for options in {"format_version": version}, {"format_version": 3, "include_schema_changes": 1}:
        assert [each["content"] for each in changes_in(slot.peek(**options))] == ["{}"]
    assert not db.session.connection.notices
    assert changes_in(slot.peek(format_version=version, schema_messages=True)) == []
    (warning,) = db.session.connection.notices
    assert f'leaving out a logical message with the prefix "{PREFIX}"' in warning


def test_after_snapshot_leaves_out_what_the_snapshot_shows(db, follow, version):
    options = {"format_version": version, "schema_messages": True, "partition_root": True}

    def token_of(table):
        messages = snapshot_messages(db, table, **options)
        assert not any(PREFIX in message for message in messages)
        return changes_in([json.loads(messages[0])])[0]["content"]

    sent = follow(f"{TABLE}; {TREE}", partition_root=True)
    db.run("ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE t RENAME TO u; CREATE TABLE n ()")
    token = token_of("u")
    assert sent("ALTER TABLE u DROP v", after_snapshot=token) == "R u, R n, stale values u"

    db.run("ALTER TABLE p ADD a int DEFAULT 7")
    assert sent(after_snapshot=",".join(token_of(f"p{n}") for n in (1, 2, 3))) == ""
    db.run("ALTER TABLE p RENAME TO q")
    assert sent(after_snapshot=token_of("p1")) == "R q, stale unknown q"

    sent("CREATE TABLE rest PARTITION OF q DEFAULT; INSERT INTO q VALUES (25)")
    tokens = [token_of("rest")]
    db.run(
        """DELETE FROM rest; CREATE TABLE new PARTITION OF q FOR VALUES IN (25);
           INSERT INTO q VALUES (25)"""
    )
    assert sent(after_snapshot=",".join([*tokens, token_of("new")])) == "D q, stale unknown q"


def test_a_name_that_a_copied_table_has_taken_over_is_told(db, follow, version):
    sent = follow("CREATE TABLE t (id int); CREATE TABLE next (id int)")
    db.run("INSERT INTO t VALUES (1); ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t")
    (start,) = snapshot_messages(db, "t", format_version=version)
    token = changes_in([json.loads(start)])[0]["content"]
    assert sent("INSERT INTO t VALUES (2)", after_snapshot=token) == "I t, R old, R t, I t"


def test_format_3_refuses_it(db):
    error = error_of(db.create_slot().peek, format_version=3, schema_messages=True)
    assert error.message_hint == 'Use "include-schema-changes".'


@pytest.mark.parametrize(
    "framing",
    [
        {"split_size": "1kB"},
        {"write_in_chunks": True},
        {"format_version": 2},
        {"format_version": 2, "batch_size": "1kB"},
    ],
    ids=str,
)
def test_no_message_before_the_last_has_the_end_position(db, framing):
    """A client that acknowledges an earlier message must get the transaction again."""
    slot = db.create_slot()
    db.run("; ".join(f"CREATE TABLE t{n} ()" for n in range(30)))
    with Stream(slot, schema_messages=True, **framing) as stream:
        *earlier, last = stream.messages()
    (document,) = slot.peek(include_lsn=True)
    assert earlier
    assert all(message.lsn < parse_lsn(document["nextlsn"]) for message in earlier)
    assert sum(message.data.count(PREFIX) for message in [*earlier, last]) == 30
