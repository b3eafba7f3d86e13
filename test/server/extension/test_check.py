"""wal2json_check and wal2json_tables, which say beforehand what some options would do."""

import pytest

from support.database import Database
from support.snapshots import with_extension, words

TABLES = """
CREATE SCHEMA shop;
CREATE TABLE shop."Orders" (id int PRIMARY KEY, total int, secret text);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE leaf PARTITION OF root DEFAULT;
CREATE VIEW seen AS SELECT 1;
CREATE UNLOGGED TABLE fleeting ();
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE far () SERVER nowhere;
CREATE PUBLICATION orders FOR TABLE shop."Orders";
CREATE PUBLICATION empty;
"""
NEAREST = 'The nearest name is shop."Orders".'

# An option and its value, and the severity, a part of the message and a part of the hint.
MISTAKES = [
    ("add-tables", "shop.Ordres", "error", "matches no table", NEAREST),
    ("add-tables", "shop.orders", "error", "matches no table", NEAREST),
    ("add-tables", "public.Orders", "error", "matches no table", NEAREST),
    ("add-tables", "Orders", "error", "has no schema", NEAREST),
    ("add-tables", "shop.Ordrs*", "warning", "matches no table", NEAREST),
    ("filter-tables", "shop.Order", "warning", "matches no table", NEAREST),
    ("filter-tables", "shop.orders", "error", "matches no table", NEAREST),
    ("filter-tables", "*.ORDERS", "error", "matches no table", NEAREST),
    ("filter-columns", "*.*.Secret", "error", "matches no column", '"Orders".secret.'),
    ("filter-columns", "*.*.secrets", "warning", "matches no column", '"Orders".secret.'),
    ("filter-columns", "shop.Orders.Secret", "error", "matches no column", '"Orders".secret.'),
    ("filter-columns", "Orders.secret", "error", "is not of the form", '"Orders".secret.'),
    ("filter-columns", "shop.Orders.id", "warning", "withholds id of its key", "Let id through"),
    ("filter-origins", "999", "warning", "matches no origin", "pg_replication_origin"),
    ("add-tables", "public.seen", "error", "It is a view", "Name the tables"),
    ("add-tables", "public.far", "error", "It is a foreign table", "the server that holds"),
    ("add-tables", "public.fleeting", "error", "unlogged", "TABLE public.fleeting SET LOGGED;"),
    ("add-tables", "public.root", "error", "its partitions' names", '"partition-root" on'),
    ("publication-names", "order", "error", "does not exist", "The nearest name is orders."),
    ("publication-names", "empty", "warning", "has no tables", "ALTER PUBLICATION empty ADD"),
]


@pytest.fixture
def db(db):
    db.run(TABLES)
    return with_extension(db)


def check(session, **options):
    return session.run("SELECT * FROM wal2json_check(VARIADIC %s::text[])", words(**options))


def tables(db, fields="*", **options):
    query = f"SELECT {fields} FROM wal2json_tables(VARIADIC %s::text[]) ORDER BY name"
    return db.run(query, words(**options))


def test_there_are_no_rows_when_all_is_well(db, version):
    assert check(db, format_version=version) == []
    assert check(db, add_tables=' shop."Orders" , *.root', partition_root=True) == []
    assert check(db, filter_columns="*.*.secret", publication_names="Orders") == []


def test_each_mistake_is_found_with_its_remedy(db):
    for option, value, severity, message, hint in MISTAKES:
        (found,) = check(db, **{option: value})
        assert found[0] == severity and message in found[2] and hint in found[3], found


def test_every_mistake_is_listed_those_of_the_setting_too(db):
    db.run("SET wal2json.options = 'filter-tables=shop.nothing'")
    found = check(db, add_tables="Orders, public.leaf", partition_root=True)
    assert [row[1] for row in found] == ["Orders", "public.leaf", "shop.nothing"]
    assert found[1][3] == "Write public.root in its place."


def test_the_hint_for_a_missing_identity_mends_it(db):
    db.run('CREATE TABLE "No key" (id int); ALTER TABLE root REPLICA IDENTITY FULL')
    assert check(db, actions="insert") == check(db, add_tables="shop.*") == []
    found = {subject: (message, hint) for _, subject, message, hint in check(db)}
    assert "it has no replica identity" in found['public."No key"'][0]
    assert "public.root has REPLICA IDENTITY FULL, but" in found["public.leaf"][0]
    for _, hint in found.values():
        db.run(hint[hint.index("ALTER") :])
    assert check(db) == []


def test_the_servers_settings_are_checked(new_cluster):
    settings = ["wal_level = replica", "max_replication_slots = 1", "max_wal_senders = 0"]
    db = with_extension(Database(new_cluster(*settings)))
    db.run("SELECT pg_create_physical_replication_slot('taken')")
    expected = {"wal_level", "max_replication_slots", "max_wal_senders"}
    if db.value("SELECT current_setting('output_plugin_libraries', true)"):
        db.run("ALTER SYSTEM SET output_plugin_libraries = pgoutput")
        db.cluster.restart()
        db.reconnect()
        expected.add("output_plugin_libraries")
    found = check(db)
    assert {row[1] for row in found} == expected
    for *_, hint in found:
        db.run(hint.partition(";")[0])
    db.cluster.restart()
    db.reconnect()
    assert check(db) == []


def test_neither_needs_a_privilege_or_waits_for_a_lock(db):
    db.connect().run('BEGIN; LOCK shop."Orders", root')
    db.run("SET ROLE pg_signal_backend; SET lock_timeout = '10s'")
    assert check(db, filter_columns="*.*.secret") == []
    assert tables(db, "name") == [("Orders",), ("leaf",)]


def test_tables_lists_leaves_as_they_would_be_sent(db):
    db.run("CREATE TABLE bare (a int); INSERT INTO bare VALUES (1), (2); ANALYZE bare")
    fields = "relation, schema, name, identity, key, columns, row_filter"
    assert tables(db, fields, partition_root=True, filter_columns="*.*.secret") == [
        ('shop."Orders"', "shop", "Orders", "default", ["id"], ["id", "total"], None),
        ("bare", "public", "bare", "nothing", [], ["a"], None),
        ("leaf", "public", "root", "default", ["id"], ["id"], None),
    ]
    assert tables(db, "estimated_rows", add_tables="*.bare") == [(2,)]
    assert tables(db, "name", publication_names="orders") == [("Orders",)]


@pytest.mark.since(15)
def test_tables_shows_a_row_filter_even_of_a_locked_table(db):
    db.run('ALTER PUBLICATION orders SET TABLE shop."Orders" (id, total) WHERE (id > 5)')
    db.connect().run('BEGIN; LOCK shop."Orders"')
    db.run("SET lock_timeout = '10s'")
    shown = tables(db, "columns, row_filter", publication_names="orders")
    assert shown == [(["id", "total"], "(id > 5)")]
