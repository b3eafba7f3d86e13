"""Programs written for Debezium's events, unmodified, behind a real broker."""

import collections
import contextlib

import psycopg2.errors

from programs import java
from support.chance import EFFORT, Chance
from support.cluster import free_port
from support.command import wal2json
from support.database import Database

ORDERS = """
CREATE TABLE orders (
  id bigint PRIMARY KEY, region text NOT NULL, amount numeric(12, 2), ratio float8, paid boolean,
  due date, opens time(0), placed timestamp, seen timestamptz, token bytea, uuid uuid, doc jsonb,
  tags text[]);
"""
COLUMNS = "region, amount, ratio, paid, due, opens, placed, seen, token, uuid, doc, tags"
ROW = """
  'r"é' || n %% 5, nullif(n %% 100000 - 50000, 7) / 100.0, n / 7.0, n %% 2 = 0,
  date '2026-01-01' + n %% 999, time '00:00' + n * interval '1 s',
  timestamp '2026-01-01' + n * interval '1.000001 s',
  timestamptz '2026-01-01 00:00+02' + n * interval '1.000001 s', int4send(n), md5(n::text)::uuid,
  CASE WHEN n %% 3 > 0 THEN jsonb_build_object('n', n) END, ARRAY['a b', n::text]
FROM (VALUES (%s)) number (n)"""

MIGRATIONS = [
    "ALTER TABLE orders ADD note text; UPDATE orders SET note = 'new' WHERE id < 20",
    "TRUNCATE orders",
    "ALTER TABLE orders ALTER id TYPE bigint USING id + 10000000",
    "ALTER TABLE orders ALTER amount TYPE numeric(14, 4) USING round(amount)",
    "ALTER TABLE orders ADD n int DEFAULT 7",  # which takes a second copy
    "ALTER TABLE orders ALTER id SET DEFAULT 1",  # and so does this, with other bytes for each key
]


def change_orders(db, chance):
    for _ in range(150 * EFFORT):
        row, number = chance.randrange(40), chance.randrange(10**6)
        match chance.randrange(5):
            case 0:
                db.run("DELETE FROM orders WHERE id = %s", row)
            case 1:
                db.run("UPDATE orders SET id = %s WHERE id = %s", 100 + number, row)
            case 2:
                update = f"UPDATE orders SET ({COLUMNS}) = (SELECT {ROW}) WHERE id = %s"
                db.run(update, number, row)
            case _:
                insert = f"INSERT INTO orders (id, {COLUMNS}) SELECT %s, {ROW}"
                db.run(insert + " ON CONFLICT DO NOTHING", row, number)


def stream(db, broker, prefix, *flags):
    to = f"--to=kafka://{broker.address}/{prefix}"
    wal2json("stream", "-d", db.dsn, "-Ss", "--create", "--snapshot", "--until=now", to, *flags)


def start_sink(start, folder, broker, target):
    worker = {
        "bootstrap.servers": broker.address,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.replace.null.with.default": "false",
        "consumer.isolation.level": "read_committed",
    }
    sink = {
        "name": "sink",
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "topics": "sink.public.orders",
        "connection.url": f"jdbc:postgresql://127.0.0.1:{target.cluster.port}/{target.name}",
        "connection.username": "postgres",
        "connection.password": "unused",
        "collection.name.format": "${source.table}",
        "insert.mode": "upsert",
        "primary.key.mode": "record_key",
        "delete.enabled": "true",
        "schema.evolution": "basic",
    }
    files = {folder / "worker.properties": worker, folder / "sink.properties": sink}
    for file, settings in files.items():
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return start(*java("jdbc_sink", "org.apache.kafka.connect.cli.ConnectStandalone", 384), *files)


def orders_in(db):
    try:
        return db.column("SELECT to_jsonb(orders) FROM orders ORDER BY id")
    except psycopg2.errors.UndefinedTable:
        return None


def test_jdbc_sink_makes_a_table_and_keeps_it_equal(db, start, broker, tmp_path):
    chance, target = Chance("sink"), Database(db.cluster)
    db.run("CREATE EXTENSION wal2json;" + ORDERS)
    change_orders(db, chance)
    stream(db, broker, "sink", "--format=debezium")
    sink = start_sink(start, tmp_path, broker, target)

    def catch_up():
        stream(db, broker, "sink", "--format=debezium")
        assert orders_in(db)
        sink.wait_until("the copy to be equal", lambda: orders_in(target) == orders_in(db))

    catch_up()
    for statement in MIGRATIONS:
        db.run(statement)
        change_orders(db, chance)
        catch_up()


FLINK_TABLE = """
CREATE TABLE orders (
  id BIGINT, region STRING, amount DECIMAL(12, 2), ratio DOUBLE, paid BOOLEAN, due DATE,
  opens TIME(0), placed TIMESTAMP(6), seen TIMESTAMP_LTZ(6), token BYTES, tags ARRAY<STRING>,
  n INT)
WITH (
  'connector' = 'kafka', 'topic' = 'flink.public.orders', 'scan.startup.mode' = 'earliest-offset',
  'properties.bootstrap.servers' = '{}', 'properties.isolation.level' = 'read_committed',
  'format' = 'debezium-json', 'debezium-json.timestamp-format.standard' = 'ISO-8601')
"""
FLINK_TOTALS = """
SELECT JSON_ARRAY(region, total, added, cents, paid, due, opens, placed, seen, tag) FROM (
  SELECT region, COUNT(*) total, COUNT(n) added,
    CAST(SUM(amount) * 100 AS BIGINT) cents,
    COUNT(*) FILTER (WHERE paid) paid, CAST(MAX(due) AS STRING) due,
    CAST(MAX(opens) AS STRING) opens, CAST(MIN(placed) AS STRING) placed,
    CAST(MAX(seen) AS STRING) seen, MAX(tags[2]) tag
  FROM orders GROUP BY region)
"""
TOTALS = """
SELECT region, count(*), count(to_jsonb(orders)->>'n'),
  (sum(amount) * 100)::bigint, count(*) FILTER (WHERE paid), max(due)::text,
  max(opens)::text, to_char(min(placed), 'YYYY-MM-DD HH24:MI:SS.US'),
  to_char(max(seen) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), max(tags[2] COLLATE "C")
FROM orders GROUP BY region
"""


def result_of(flink):
    rows = collections.Counter()
    for kind, row in flink.documents():
        rows[tuple(row)] += 1 if kind.startswith("+") else -1
    return {row: count for row, count in rows.items() if count}


def test_flink_keeps_an_aggregate_right(db, start, broker):
    chance = Chance("flink")
    db.run(f"CREATE EXTENSION wal2json; {ORDERS} ALTER TABLE orders REPLICA IDENTITY FULL")
    change_orders(db, chance)
    stream(db, broker, "flink", "--format=debezium-plain")
    flink = start(*java("flink", "RunSql", 512), FLINK_TABLE.format(broker.address), FLINK_TOTALS)

    def wait_for_totals():
        totals = dict.fromkeys(db.run(TOTALS), 1)
        assert totals
        with contextlib.suppress(TimeoutError):
            flink.wait_until("the totals to be right", lambda: result_of(flink) == totals)
        assert result_of(flink) == totals

    wait_for_totals()
    change_orders(db, chance)
    db.run("DELETE FROM orders WHERE region LIKE %s", "%0")
    stream(db, broker, "flink", "--format=debezium-plain")
    wait_for_totals()
    for statement in MIGRATIONS:
        print(statement)  # for the report of a failure
        db.run(statement)
        change_orders(db, chance)
        stream(db, broker, "flink", "--format=debezium-plain")
        wait_for_totals()
