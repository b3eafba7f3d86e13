"""Consumers of Debezium's events have the source's rows, on three partitions and with no flag."""

import json

import pytest
from confluent_kafka import OFFSET_END, Producer, TopicPartition

from pipe import COMPACTED, PERMANENT, SLOWLY, event_in, results
from support.chance import EFFORT, Chance
from support.command import wal2json
from support.database import Slot
from support.event_consumers import rows_by_count, rows_by_key, source_rows
from support.wait import wait_until

TABLES = """CREATE TYPE mood AS ENUM ('good', 'bad');
    ALTER TABLE t ADD amount numeric(10, 2) DEFAULT 1.5, ADD mood mood DEFAULT 'good',
        REPLICA IDENTITY FULL"""


@pytest.fixture(params=["debezium", "debezium-plain"])
def format(request, pipe):
    pipe.always.append(f"--format={request.param}")
    return request.param


@pytest.fixture
def filled(db, pipe, format):
    db.run(TABLES)
    pipe.insert(1, 20)
    pipe.run()
    db.run("UPDATE t SET body = 'new' WHERE id < 5; DELETE FROM t WHERE id = 20")


def recopy(pipe):
    wal2json("recopy", "-d", pipe.db.dsn, *pipe.flags(), "t")


def state_of(pipe, table):
    status = wal2json("status", "-d", pipe.db.dsn, *pipe.flags(), "--json").stdout
    return next(each["state"] for each in json.loads(status)[0]["tables"] if each["table"] == table)


@pytest.mark.usefixtures("filled")
@pytest.mark.parametrize(
    ("history", "deletes"),
    [
        ("TRUNCATE t", 20),
        ("DROP TABLE t", 20),
        ("INSERT INTO t VALUES (30); TRUNCATE t; INSERT INTO t VALUES (1), (30), (31)", 19),
        ("ALTER TABLE t ALTER amount TYPE numeric(12, 4)", 1),
        ("ALTER TABLE t ADD n int DEFAULT 7; UPDATE t SET body = 'later' WHERE id = 9", 1),
        ("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'; DELETE FROM t WHERE id = 9", None),
        ("ALTER TABLE t RENAME body TO text; ALTER TABLE t DROP mood", 1),
        (
            "ALTER TABLE t RENAME TO u; CREATE TABLE t (id int8 PRIMARY KEY);"
            "INSERT INTO t VALUES (1)",
            None,
        ),
        ("ALTER TABLE t ALTER id TYPE bigint", None),
        ("ALTER TABLE t ALTER id TYPE numeric(12, 4); DELETE FROM t WHERE id = 9", None),
        ("ALTER TABLE t ALTER id SET DEFAULT 5; DELETE FROM t WHERE id = 9", None),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, body)", 20),
        (
            "ALTER TABLE t RENAME TO u; UPDATE u SET body = 'z' WHERE id < 3;"
            "UPDATE u SET body = 'y' WHERE id = 1; DELETE FROM u WHERE id = 9",
            20,
        ),
    ],
)
def test_a_history(db, pipe, format, history, deletes):
    db.run(history)
    assert "warning" not in pipe.run()
    pipe.assert_consumers_equal(format, counts=True)
    assert deletes in (None, pipe.operations()["d"])
    assert "t" not in pipe.operations()


@pytest.mark.parametrize(
    "steps",
    [
        [
            "ALTER TABLE t ADD wide bigint; UPDATE t SET wide = id",
            "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (wide); UPDATE t SET body = 'x';"
            "ALTER TABLE t DROP id; ALTER TABLE t RENAME wide TO id",
            "DELETE FROM t WHERE id < 12",
        ],
        [
            "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, body)",
            "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (body, id)",
            "DELETE FROM t WHERE id < 5",
        ],
        [
            "CREATE TABLE u (id numeric PRIMARY KEY); INSERT INTO u SELECT generate_series(1, 9)",
            "UPDATE u SET id = id * 1.0",
        ],
    ],
    ids=["by another column", "in another order", "with another scale"],
)
def test_a_key_that_comes_back_is_in_its_partition(db, pipe, format, steps):
    pipe.insert(1, 12)
    pipe.run()
    for step in steps:
        db.run(step)
        pipe.run()
        pipe.assert_consumers_equal(format)


def test_a_deleted_row_has_its_last_values(db, pipe, format):
    db.run("ALTER TABLE t ADD n int, ALTER body SET STORAGE EXTERNAL")
    pipe.run()
    pipe.insert(1, 1, width=5000)
    db.run("UPDATE t SET n = 7; TRUNCATE t")
    pipe.run()
    *_, delete, tombstone = pipe.read()
    assert event_in(delete)["before"] == {"id": 1, "body": "x" * 5000, "n": 7}
    assert (tombstone.key, tombstone.record) == (delete.key, None)


def test_a_row_that_fits_an_event_only_alone_is_replaced(db, pipe, format):
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    pipe.insert(1, 1, width=600_000)
    pipe.run()
    db.run("ALTER TABLE t ADD n int DEFAULT 7")
    pipe.run()
    assert pipe.operations() == {"r": 2, "d": 1}
    pipe.assert_consumers_equal(format, counts=True)


def test_a_row_that_fits_no_event_is_deleted(db, pipe, format):
    db.run("ALTER TABLE t ADD more text, ALTER body SET STORAGE EXTERNAL")
    pipe.insert(1, 1, width=600_000)
    pipe.run()
    db.run("UPDATE t SET more = repeat('y', 600000); TRUNCATE t")
    pipe.run()
    assert pipe.operations() == {"r": 1, "u": 1, "d": 1}
    pipe.assert_consumers_equal(format)


def test_a_value_whose_type_has_changed_since_its_update_is_copied_again(db, pipe, format):
    db.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    pipe.insert(1, 1, width=5000)
    pipe.run()
    db.run("UPDATE t SET id = 2; ALTER TABLE t ALTER body TYPE varchar")
    pipe.run()
    pipe.assert_consumers_equal(format)


def test_a_materialized_view_is_refreshed(db, pipe, format):
    pipe.insert(1, 9)
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    db.run("CREATE MATERIALIZED VIEW v AS TABLE t; CREATE UNIQUE INDEX ON v (id)")
    pipe.run()
    db.run("DELETE FROM t WHERE id < 4; REFRESH MATERIALIZED VIEW v")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


def test_rows_of_a_materialized_view_with_null_in_their_key_have_none(db, pipe, format):
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    db.run("INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, NULL)")
    db.run("CREATE MATERIALIZED VIEW v AS SELECT body FROM t; CREATE UNIQUE INDEX ON v (body)")
    assert "rows with NULL in its unique index" in pipe.run()
    db.run("DELETE FROM t WHERE id = 2; REFRESH MATERIALIZED VIEW v")
    pipe.run()
    assert rows_by_count(each.record for each in pipe.read()) == source_rows(db, format)


@pytest.mark.usefixtures("filled")
def test_a_row_that_is_copied_again_is_an_update(pipe, format):
    pipe.run()
    recopy(pipe)
    pipe.run()
    assert pipe.operations() == {"r": 20, "u": 4 + 19, "d": 1}
    pipe.assert_consumers_equal(format, counts=True)


def test_a_table_gets_its_key_after_its_rows(db, pipe, format):
    pipe.run()
    db.run("CREATE TABLE u AS SELECT n % 2 AS id FROM generate_series(1, 5) n")
    db.run("ALTER TABLE u ADD serial serial PRIMARY KEY")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


def test_a_stop_in_the_first_copy(db, pipe, proxy, format):
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE")  # one piece
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    pipe.insert(1, 1500, width=2000)
    with proxy.slowed(), pipe.start(*SLOWLY, "--piece-size=50kB") as run:
        run.wait_until("a part of the copy", pipe.committed_rows)
        assert run.stop() == 0
    assert pipe.committed_rows() < 1500
    db.run("DELETE FROM t WHERE id = 1")
    pipe.run()
    assert pipe.operations()["d"] == 1
    pipe.assert_consumers_equal(format)


def test_the_stream_goes_on_and_a_kill_loses_nothing_while_a_topic_is_read(db, pipe, proxy):
    pipe.always.append("--format=debezium-plain")
    db.run("CREATE TABLE other (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL")
    pipe.insert(1, 2000, width=500)
    pipe.run()
    db.run("TRUNCATE t; INSERT INTO t VALUES (1), (2), (3); DELETE FROM t WHERE id = 3")
    db.run("INSERT INTO other VALUES (1)")
    with proxy.without_fetches_of(pipe.topic), pipe.start() as run:
        run.wait_until("the other table's row", lambda: pipe.ids("public.other"))
        assert pipe.operations() == {"r": 2000, "c": 3, "d": 1}
    pipe.run()
    pipe.assert_consumers_equal("debezium-plain", counts=True)


@pytest.mark.usefixtures("filled")
def test_a_compacted_topic(db, pipe, format):
    settings = COMPACTED | {"segment.ms": 100, "min.cleanable.dirty.ratio": 0.01}
    for name, value in (settings | {"delete.retention.ms": 0}).items():
        pipe.set(pipe.topic, name, value)

    def is_compacted():
        db.run("UPDATE t SET amount = amount + 1")
        pipe.run()
        return "r" not in pipe.operations()

    wait_until("the cleaner", is_compacted)
    db.run("TRUNCATE t; INSERT INTO t VALUES (1)")
    pipe.run()
    pipe.assert_consumers_equal(format)


def compacted(messages):
    return list({(each.topic, each.key): each for each in messages}.values())


@pytest.mark.parametrize("is_compacted_later", [False, True])
def test_compaction_removes_no_unchanged_value(db, pipe, format, is_compacted_later):
    pipe.create_topic(pipe.topic, settings={} if is_compacted_later else COMPACTED)
    db.run("ALTER TABLE t ADD n int, ALTER body SET STORAGE EXTERNAL")
    pipe.insert(1, 1, width=5000)
    pipe.run()
    db.run("UPDATE t SET n = 1")
    pipe.run()
    if is_compacted_later:
        pipe.set(pipe.topic, "cleanup.policy", "compact")
        pipe.run()
    assert rows_by_key(compacted(pipe.read()), str) == source_rows(db, format)


def test_a_compacted_topic_gets_the_rows_that_had_no_key_for_a_moment(db, pipe, format):
    pipe.create_topic(pipe.topic, settings=COMPACTED)
    pipe.insert(1, 9)
    pipe.run()
    db.run("""ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (50);
        ALTER TABLE t ADD PRIMARY KEY (id)""")
    pipe.run()
    pipe.assert_consumers_equal(format)


@pytest.mark.parametrize("is_copied", [False, True])
@pytest.mark.parametrize("remedy", ["key", "policy"])
def test_a_table_with_no_key_and_a_compacted_topic_is_set_aside(db, pipe, is_copied, remedy):
    pipe.always.append("--format=debezium-plain")
    pipe.create_topic(f"{pipe.prefix}.public.u", settings=COMPACTED)
    if not is_copied:
        pipe.run()
    db.run("CREATE TABLE u AS SELECT 1 id; INSERT INTO t VALUES (1)")
    for _ in range(2):
        assert "which a compacted topic refuses" in pipe.run(status=PERMANENT)
    assert (state_of(pipe, "u"), pipe.ids()) == ("set_aside", [1])
    if remedy == "key":
        db.run("ALTER TABLE u ADD PRIMARY KEY (id)")
    else:
        pipe.set(f"{pipe.prefix}.public.u", "cleanup.policy", "delete")
    pipe.run()
    assert pipe.ids("public.u") == [1]


def drop_start_of_topic(pipe):
    places = pipe.broker.partitions_of([pipe.topic])
    results(pipe.broker.admin().delete_records([TopicPartition(*at, OFFSET_END) for at in places]))


@pytest.mark.usefixtures("filled")
def test_a_table_whose_topic_has_lost_its_start_is_set_aside(db, pipe, format):
    drop_start_of_topic(pipe)
    db.run("TRUNCATE t; INSERT INTO t VALUES (1); CREATE TABLE u AS SELECT 1 id")
    for _ in range(2):
        assert "retention has dropped the start of its topic" in pipe.run(status=PERMANENT)
    assert (state_of(pipe, "t"), pipe.ids("public.u")) == ("set_aside", [1])
    db.run("DROP TABLE u")
    pipe.delete_topics(pipe.topic)
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


@pytest.mark.usefixtures("filled")
def test_retention_may_drop_all_that_is_before_the_last_truncate(db, pipe, format):
    db.run("TRUNCATE t")
    pipe.run()
    drop_start_of_topic(pipe)
    db.run("INSERT INTO t VALUES (1), (2); TRUNCATE t; INSERT INTO t VALUES (2)")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


@pytest.mark.parametrize("history", ["TRUNCATE u", "UPDATE u SET id = 3 WHERE id = 2"])
def test_a_table_with_no_key_is_set_aside_until_it_has_one(db, pipe, format, history):
    db.run("CREATE TABLE u AS SELECT generate_series(1, 2) id")
    pipe.run()
    db.run(f"{history}; INSERT INTO u VALUES (7); INSERT INTO t VALUES (1)")
    assert "it has no key. Give it a primary key" in pipe.run(status=PERMANENT)
    assert (state_of(pipe, "u"), pipe.ids(), pipe.ids("public.u")[-1]) == ("set_aside", [1], 7)
    db.run("ALTER TABLE u ADD PRIMARY KEY (id)")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


def test_rows_that_an_earlier_writer_sent_are_deleted_too(db, pipe, format):
    pipe.insert(1, 9)
    pipe.run()
    pipe.delete_topics(pipe.state_topic)
    db.run("DELETE FROM t WHERE id = 1")
    pipe.run(slot="other")
    pipe.assert_consumers_equal(format, counts=True)


def test_a_topic_with_events_of_another_format_sets_its_table_aside(pipe, format):
    pipe.create_topic(pipe.topic)
    producer = Producer({"bootstrap.servers": pipe.address})
    producer.produce(pipe.topic, key=b"\0\0avro", value=b"\0\0avro")
    producer.flush()
    assert "has events in another format" in pipe.run(status=PERMANENT)


def test_truncates_get_one_partition_and_refuse_more(db, pipe, format):
    pipe.insert(1, 9)
    pipe.run("--truncates")
    assert len(pipe.broker.partitions_of([pipe.topic])) == 1
    db.run("TRUNCATE t; INSERT INTO t VALUES (1)")
    pipe.run("--truncates")
    pipe.create_topic(f"{pipe.prefix}.public.u")
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1); TRUNCATE t")
    assert "has 3 partitions" in pipe.run("--truncates", status=PERMANENT)
    pipe.run()
    assert pipe.operations() == {"r": 9, "t": 1, "c": 1, "d": 1}
    pipe.assert_consumers_equal(format, counts=True)


@pytest.mark.parametrize("identity", ["FULL", "DEFAULT"])
def test_keys_that_are_shifted_under_a_deferrable_key(db, pipe, format, identity):
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE")
    db.run(f"ALTER TABLE t REPLICA IDENTITY {identity}; INSERT INTO t VALUES (1), (2), (3)")
    pipe.run()
    db.run("UPDATE t SET id = id + 1")
    messages = pipe.run()
    assert "Give it a primary key" not in messages
    assert all(message.key for message in pipe.read())
    pipe.assert_consumers_equal(format, counts=identity == "FULL")


def test_a_type_is_renamed_while_two_rows_share_a_deferrable_key(db, pipe, format):
    db.run(TABLES)
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) INITIALLY DEFERRED")
    db.run("INSERT INTO t VALUES (1, 'old')")
    pipe.run()
    db.run("""INSERT INTO t VALUES (1, 'new'); ALTER TYPE mood RENAME TO temper;
        DELETE FROM t WHERE body = 'old'""")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


def test_a_shift_of_deferrable_keys_that_is_stored_in_part(db, pipe, proxy):
    pipe.always.append("--format=debezium-plain")
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE")
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    pipe.insert(1, 700, width=5000)
    pipe.run()
    db.run("UPDATE t SET id = id + 1")
    with proxy.slowed(from_id=400), pipe.start(*SLOWLY) as run:
        run.wait_until("a part", lambda: pipe.committed_rows() > 700)
    assert pipe.operations()["c"] < 700
    pipe.run()
    pipe.assert_consumers_equal("debezium-plain", counts=True)


def test_a_unique_index_is_the_key(db, pipe, format):
    db.run("CREATE TABLE u (n int, code text NOT NULL UNIQUE); ALTER TABLE u REPLICA IDENTITY FULL")
    db.run("INSERT INTO u VALUES (1, 'a'), (2, 'b')")
    pipe.run()
    db.run("UPDATE u SET code = 'c' WHERE n = 1; UPDATE u SET n = 3")
    pipe.run()
    keys = {json.dumps((key := json.loads(each.key)).get("payload", key)) for each in pipe.read()}
    assert keys == {f'{{"code": "{code}"}}' for code in "abc"}
    pipe.assert_consumers_equal(format, counts=True)


def random_statement(chance):
    one, other = chance.randrange(30), chance.randrange(30)
    return chance.pick(
        *[f"INSERT INTO t (id) SELECT generate_series({one}, {one + 5}) ON CONFLICT DO NOTHING"]
        * 5,
        *[f"UPDATE t SET body = '{other}' WHERE id % 5 = {one % 5}"] * 3,
        f"UPDATE t SET id = {other} WHERE id = {one} AND {other} NOT IN (SELECT id FROM t)",
        f"DELETE FROM t WHERE id % 7 = {one % 7}",
        "TRUNCATE t",
        f"ALTER TABLE t RENAME TO u; UPDATE u SET body = '{one}'; ALTER TABLE u RENAME TO t",
        f"ALTER TABLE t ALTER amount TYPE numeric(12, {one % 4 + 1})",
        f"ALTER TABLE t ALTER id TYPE {chance.pick('int', 'bigint', 'numeric(9, 2)')}",
        f"ALTER TABLE t DROP IF EXISTS n, ADD n int DEFAULT {one}",
    )


def test_random_histories_while_topics_can_seldom_be_read(db, pipe, proxy, format):
    chance = Chance(format)
    db.run(TABLES)
    pipe.run()
    for _ in range(3 * EFFORT):
        for _ in range(25):
            db.run("; ".join(random_statement(chance) for _ in range(chance.randint(1, 3))))
        with proxy.without_fetches_of(pipe.topic), pipe.start() as run:
            position = db.value("SELECT pg_current_wal_flush_lsn()")
            run.wait_until_streaming()
            Slot(db, "s").wait_until(f"confirmed_flush_lsn >= '{position}'")
        pipe.run()
        pipe.assert_consumers_equal(format, counts=True)
