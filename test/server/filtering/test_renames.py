"""No rename lets out what is withheld or hashed: a pin keeps it so, or else decoding stops."""

import re

import pytest

from support.hash_key import hashed, set_hash_key
from support.lsn import parse_lsn
from support.pins import as_option, options_in_hint, pins_of_stream, take_pins
from support.session import error_of
from support.snapshots import snapshot_messages, take_snapshot, words
from support.stream import Stream, error_in_stream, flush_wal

SECRET = "hush"
USERS = """
    CREATE EXTENSION wal2json; CREATE SCHEMA app; CREATE SCHEMA other;
    CREATE TABLE app.users (id int PRIMARY KEY, email text);
    INSERT INTO app.users VALUES (0, 'hush')"""

# Each with the table's name after it.
RENAMES = {
    "column": ("ALTER TABLE app.users RENAME email TO mail", "app.users"),
    "table": ('ALTER TABLE app.users RENAME TO "The People"', 'app."The People"'),
    "schema": ("ALTER SCHEMA app RENAME TO shop", "shop.users"),
    "move": ("ALTER TABLE app.users SET SCHEMA other", "other.users"),
}
COLUMN_LISTS = {
    "filtered": {"filter_columns": "app.users.email"},
    "hashed": {"hash_columns": "app.users.email"},
    "allowed": {"add_columns": "app.users.id"},
}
LISTS = COLUMN_LISTS | {"table": {"filter_tables": "app.users"}}

each_rename = pytest.mark.parametrize(("rename", "table"), RENAMES.values(), ids=RENAMES)
each_list = pytest.mark.parametrize("lists", LISTS.values(), ids=LISTS)
each_column_list = pytest.mark.parametrize("lists", COLUMN_LISTS.values(), ids=COLUMN_LISTS)
FILTERED = COLUMN_LISTS["filtered"]


@pytest.fixture
def slot(db):
    db.run(USERS)
    set_hash_key(db)
    return db.create_slot()


def output(slot, **options):
    return "".join(slot.messages(**options))


def listed_tables(db, **options):
    query = "SELECT tbl::text, columns FROM wal2json_tables(VARIADIC %s) AS t(tbl)"
    return dict(db.run(query, words(**options)))


def todays_pins(db, **options):
    listed_tables(db, **{"withheld_names": "", **options})
    return take_pins(db.session)


def without_positions(pins):
    return [{name: value for name, value in pin.items() if name != "from"} for pin in pins]


def entries_in(pins):
    return {pin["entry"] for pin in pins}


def oid_of(db, table):
    return db.value("SELECT %s::regclass::oid", table)


def with_hint_followed(error, lists):
    assert error.sqlstate == "55000"
    followed = dict(lists)
    for option, entries in options_in_hint(error):
        name = option.replace("-", "_")
        followed[name] = ",".join(filter(None, [lists.get(name), entries]))
    return followed


@each_list
@each_rename
def test_pins_from_the_list_of_tables_hold_in_a_later_stream_and_snapshot(
    db, slot, lists, rename, table
):
    pins = as_option(todays_pins(db, **lists))
    db.run(rename)
    slot.advance(flush_wal(db))
    db.run(f"INSERT INTO {table} VALUES (1, 'hush')")
    for version in (1, 2, 3):
        options = {"format_version": version, "withheld_names": pins}
        assert SECRET not in output(slot, **options, **lists)
        assert SECRET in output(slot, **options), "a pin alone withholds nothing"
    take_pins(db.session)
    assert entries_in(todays_pins(db, **lists, withheld_names=pins)) >= set(pins.split(","))
    assert todays_pins(db, withheld_names=pins) == []
    assert db.run("SELECT * FROM wal2json_check(VARIADIC %s)", words(**lists, **options)) == []
    assert not db.session.connection.notices

    if "filter_tables" in lists:
        error = error_of(take_snapshot, db, table, withheld_names=pins, **lists)
        assert '"filter-tables"' in error.message_detail
    else:
        row, _ = take_snapshot(db, table, withheld_names=pins, **lists).rows
        assert list(row.values()) == ([0, hashed(SECRET)] if "hash_columns" in lists else [0])
    assert entries_in(take_pins(db.session)) >= set(pins.split(","))


@each_list
@each_rename
def test_the_stream_pins_at_a_rename_by_itself(db, slot, lists, rename, table):
    expected = todays_pins(db, **lists)
    db.run(rename)
    with Stream(slot, withheld_names="", actions="", **lists) as stream:
        stream.messages()
        assert without_positions(pins_of_stream(stream)) == expected
    db.run(f"INSERT INTO {table} VALUES (1, 'hush')")
    for options in ({}, {"format_version": 3, "include_schema_changes": True}):
        assert SECRET not in output(slot, withheld_names="", **lists, **options)


def test_a_pin_counts_from_just_after_the_start_of_its_commit(db, slot):
    db.run("INSERT INTO app.users VALUES (1)")
    db.run("ALTER TABLE app.users RENAME TO hidden")
    options = {"format_version": 3, "include_lsn": True, "include_schema_changes": True}
    *_, gone, _ = slot.peek(withheld_names="", filter_tables="app.hidden", **options)
    (pin,) = take_pins(db.session)
    assert gone["action"] == "gone"
    assert parse_lsn(pin["from"]) == parse_lsn(gone["lsn"]) + 1


def test_a_pin_is_reported_once_and_whatever_the_client_asks_to_hear(db, slot):
    table = oid_of(db, "app.users")
    lists = {"hash_columns": "*.*.email", "filter_columns": "app.*.id", "filter_tables": "app.*"}
    expected = [
        {"entry": f"{table}:app.users", "table": table},
        {"entry": f"{table}.1:app.users.id", "table": table},
        {"entry": f"{table}.2:app.users.email", "table": table, "hash_key": hashed("\0")[:16]},
    ]
    db.run("SET client_min_messages = error")
    assert todays_pins(db, **lists) == expected
    for number in (1, 2):
        db.run(f"ALTER TABLE app.users ADD c{number} int; INSERT INTO app.users VALUES ({number})")
    for given in ("", as_option(expected)):
        slot.messages(withheld_names=given, **lists)
        assert without_positions(take_pins(db.session)) == expected
    slot.messages(**lists)
    listed_tables(db, **lists)
    assert not db.session.connection.notices


def test_only_a_role_that_may_hash_learns_the_keys_fingerprint(db, slot):
    db.run("SET ROLE pg_monitor")
    assert listed_tables(db, hash_columns="*.*.email")
    assert error_of(todays_pins, db, hash_columns="*.*.email").sqlstate == "42501"


def test_tables_without_rows_of_their_own_are_pinned_too(db, slot):
    db.run("""CREATE TABLE root (id int, pw text) PARTITION BY LIST (id);
              CREATE UNLOGGED TABLE scratch (id int, pw text)""")
    lists = {"filter_columns": "public.root.pw, public.scratch.pw"}
    pins = as_option(todays_pins(db, **lists))
    db.run("ALTER TABLE root RENAME TO tree; ALTER TABLE scratch RENAME TO kept")
    slot.advance(flush_wal(db))
    db.run("CREATE TABLE leaf PARTITION OF tree DEFAULT; ALTER TABLE kept SET LOGGED")
    db.run("INSERT INTO tree VALUES (1, 'hush'); INSERT INTO kept VALUES (1, 'hush')")
    assert output(slot, withheld_names="", **lists).count(SECRET) == 2
    assert SECRET not in output(slot, withheld_names=pins, **lists)


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1", "SQL_ASCII"])
def test_any_name_comes_back_unharmed(new_db, encoding):
    db = new_db(f"ENCODING {encoding} LC_COLLATE 'C' LC_CTYPE 'C'")
    name = r"""E' a,"b".*\\x41:''\xc3\xa9'"""
    db.run(f"""CREATE EXTENSION wal2json; DO $$ BEGIN
                 EXECUTE format('CREATE TABLE t (id int, %I text DEFAULT ''hush'')', {name});
               END $$""")
    lists = {"filter_columns": 'public.t.*"b"*'}
    pins = as_option(todays_pins(db, **lists))
    assert re.fullmatch(r"\d+:public.t,[\w\\.:]+", pins, re.ASCII)
    db.run(f"DO $$ BEGIN EXECUTE format('ALTER TABLE t RENAME %I TO plain', {name}); END $$")
    assert listed_tables(db, withheld_names=pins, **lists) == {"t": ["id"]}
    assert as_option(take_pins(db.session)) == pins


def test_an_allow_list_stays_with_its_table_and_a_listed_name_frees_no_column(db, slot):
    db.run("ALTER TABLE app.users ADD name text")
    db.run("ALTER TABLE app.users DROP name; ALTER TABLE app.users RENAME email TO name")
    db.run("ALTER TABLE app.users RENAME TO people")
    db.run("ALTER TABLE app.people ADD later text; INSERT INTO app.people VALUES (1, 'a', 'b')")
    options = {"add_columns": "app.users.id, app.users.name", "withheld_names": ""}
    assert slot.peek(format_version=3, **options)[-2]["new"] == {"id": 1}


def test_a_column_that_is_renamed_into_a_list_is_announced_as_withheld(db, slot):
    db.run("ALTER TABLE app.users RENAME email TO pw")
    options = {"filter_columns": "*.*.pw", "withheld_names": "", "include_schema_changes": True}
    described = slot.peek(format_version=3, **options)[1]
    assert [column["name"] for column in described["columns"]] == ["id"]


def test_pins_last_through_the_transaction_that_drops_their_table(db, slot):
    db.run("ALTER TABLE app.users RENAME email TO mail")
    db.run("INSERT INTO app.users VALUES (1, 'hush'); DROP TABLE app.users")
    db.run("CREATE TABLE app.users AS SELECT 'visible' AS mail")
    sent = output(slot, withheld_names="", **FILTERED)
    assert SECRET not in sent
    assert "visible" in sent


FAMILIES = """
    CREATE TABLE root (id int, pw text) PARTITION BY LIST (id);
    CREATE TABLE leaf PARTITION OF root DEFAULT;
    CREATE TABLE parent (id int, pw text); CREATE TABLE child () INHERITS (parent);
    CREATE TABLE derived (id int, pw text, upper text GENERATED ALWAYS AS (upper(pw)) STORED)"""
FAMILY_LISTS = {"filter_columns": "public.root.pw, public.parent.pw, public.derived.pw"}


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ("ALTER TABLE root RENAME TO tree", "leaf"),
        ("ALTER TABLE root DETACH PARTITION leaf", "leaf"),
        ("ALTER TABLE parent RENAME TO elder", "child"),
        ("ALTER TABLE parent RENAME pw TO word", "child"),
        ("ALTER TABLE child NO INHERIT parent", "child"),
        ("ALTER TABLE derived RENAME pw TO word", "derived"),
        ("ALTER TABLE derived ALTER upper DROP EXPRESSION", "derived"),
    ],
)
def test_what_is_withheld_with_another_column_is_guarded_like_it(db, slot, change, table):
    db.run(FAMILIES)
    db.run(f"INSERT INTO {table} VALUES (1, 'hush')")
    db.run(change)
    lists = FAMILY_LISTS | {"add_tables": f"public.{table}"}
    followed = with_hint_followed(error_of(slot.messages, **lists), lists)
    assert "would no longer be" in error_of(take_snapshot, db, table, **lists).message_primary
    db.run(f"INSERT INTO {table} SELECT 2, 'hush'")
    slot.messages(withheld_names="", **lists)
    pinned = lists | {"withheld_names": as_option(take_pins(db.session))}
    for options in (followed, pinned):
        sent = output(slot, **options) + "".join(snapshot_messages(db, table, **options))
        assert SECRET not in sent.lower()
        assert sent.count('"insert"') == 4


@each_rename
@each_column_list
def test_a_snapshot_stops_at_a_rename_that_the_slot_has_yet_to_pass(db, slot, rename, table, lists):
    db.run(rename)
    if lists == COLUMN_LISTS["allowed"] and table == "app.users":
        followed = lists  # neither name is on the list
    else:
        followed = with_hint_followed(error_of(take_snapshot, db, table, **lists), lists)
    assert SECRET not in "".join(snapshot_messages(db, table, **followed))


@pytest.mark.parametrize(
    "changes",
    [
        ["ALTER TABLE new RENAME pw TO word", "ALTER TABLE new RENAME word TO phrase"],
        ["ALTER TABLE new RENAME pw TO word; ALTER TABLE new ADD pw text"],
        ["ALTER TABLE new RENAME pw TO word", "VACUUM FULL pg_attribute"],
    ],
)
def test_a_snapshot_knows_names_that_came_and_went_after_the_slot_was_made(db, slot, changes):
    db.run("CREATE TABLE new (id int, pw text); INSERT INTO new VALUES (1, 'hush')")
    for change in changes:
        db.run(change)
    error = error_of(take_snapshot, db, "new", filter_columns="*.*.pw")
    assert "would no longer be withheld" in error.message_primary


@pytest.mark.parametrize(
    ("entry", "change", "table"),
    [
        ("public.part", "ALTER TABLE part RENAME TO shown", "shown"),
        ("public.tree", "ALTER TABLE tree RENAME TO shown", "shown"),
        ("public.tree", "ALTER TABLE tree DETACH PARTITION part", "part"),
    ],
)
def test_a_snapshot_stops_at_a_table_that_has_left_the_filter(db, slot, entry, change, table):
    db.run("CREATE TABLE tree (id int) PARTITION BY RANGE (id)")
    db.run("CREATE TABLE part PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1)")
    db.run(change)
    options = {"filter_tables": entry, "partition_root": entry == "public.tree"}
    error = error_of(take_snapshot, db, table, **options)
    assert options_in_hint(error) == [("filter-tables", f"public.{table}")]
    assert len(take_snapshot(db, table, **options, guard_filtered_tables=False).rows) == 1


def test_a_snapshot_ignores_a_rename_that_was_rolled_back(db, slot):
    db.run("BEGIN; ALTER TABLE app.users RENAME id TO pw; ROLLBACK")
    [row] = take_snapshot(db, "app.users", filter_columns="*.*.pw").rows
    assert "id" in str(row)


@pytest.mark.parametrize("then", ["", "; ALTER TABLE app.users DROP email"])
def test_a_column_that_is_generated_only_within_one_transaction(db, slot, then):
    db.run(
        "ALTER TABLE app.users ADD loud text GENERATED ALWAYS AS (upper(email)) STORED;"
        f"ALTER TABLE app.users ALTER loud DROP EXPRESSION{then}"
    )
    db.run("UPDATE app.users SET id = 1")
    for error in (
        error_of(slot.messages, **FILTERED),
        error_of(take_snapshot, db, "app.users", **FILTERED),
    ):
        assert "Add app.users.loud to" in error.message_hint
    sent = output(slot, withheld_names="", **FILTERED)
    pins = as_option(take_pins(db.session))
    sent += "".join(snapshot_messages(db, "app.users", withheld_names=pins, **FILTERED))
    assert '"update"' in sent
    assert SECRET not in sent.lower()


def test_a_partition_of_a_withheld_root_stays_withheld_once_it_is_detached(db, slot):
    db.run(FAMILIES)
    db.run("ALTER TABLE root DETACH PARTITION leaf")
    db.run("INSERT INTO leaf VALUES (1, 'hush')")
    options = {"filter_tables": "public.root", "withheld_names": ""}
    assert SECRET not in output(slot, partition_root=True, **options)
    assert SECRET in output(slot, **options)


@each_column_list
@each_rename
def test_without_pins_it_stops_at_the_rename_and_the_hint_gets_past(db, slot, lists, rename, table):
    if "add_columns" in lists and "email" in rename:
        lists = {"add_columns": "app.users.id, app.users.mail"}
    db.run("INSERT INTO app.users VALUES (1, 'hush')")
    before = flush_wal(db)
    db.run(rename)
    assert "would no longer be" in error_in_stream(slot, **lists).message_primary
    assert db.run(
        "SELECT FROM pg_logical_slot_peek_changes(%s, %s, NULL, VARIADIC %s)",
        *(slot.name, before, words(**lists)),
    )
    db.run(f"INSERT INTO {table} VALUES (2, 'hush')")
    for more in ({}, {"format_version": 2}, {"format_version": 3, "include_schema_changes": True}):
        followed = with_hint_followed(error_of(slot.messages, **lists, **more), lists)
        sent = output(slot, **followed, **more)
        assert SECRET not in sent
        assert sent.count(hashed(SECRET)) == (2 if "hash_columns" in lists else 0)


@pytest.mark.parametrize("listed", [["id"], ["id", "email"]])
def test_the_hint_carries_an_allow_list_over_to_the_new_name(db, slot, listed):
    lists = {"add_columns": ",".join(f"app.users.{column}" for column in listed)}
    db.run("ALTER TABLE app.users RENAME TO people")
    followed = with_hint_followed(error_of(slot.messages, **lists), lists)
    slot.messages(consume=True, **followed)
    db.run("ALTER TABLE app.people ADD later text; INSERT INTO app.people VALUES (1, 'a', 'b')")
    assert list(slot.peek(format_version=3, **followed)[-2]["new"]) == listed


def test_one_hint_has_every_entry_and_none_for_a_partition(db, slot):
    db.run("""CREATE TABLE app.root (id int, pw text) PARTITION BY LIST (id);
              CREATE TABLE app.leaf PARTITION OF app.root DEFAULT;
              CREATE TABLE app.staff ("Pass Word" text, pw text)""")
    db.run("ALTER SCHEMA app RENAME TO shop")
    lists = {"filter_columns": "app.*.pw, app.*.Pass*", "hash_columns": "app.*.email"}
    error = error_of(slot.messages, **lists)
    assert error.message_hint == (
        'Add shop.root.pw,shop.staff.Pass*,shop.staff.pw to "filter-columns". '
        'Add shop.users.email to "hash-columns". Keep the old entries, for the changes before it.'
    )
    assert slot.messages(**with_hint_followed(error, lists))


@pytest.mark.parametrize(
    ("change", "more"),
    [
        ("ALTER TABLE app.users RENAME id TO number", {}),
        ("ALTER TABLE app.users DROP email", {}),
        ("ALTER TABLE app.users RENAME TO old; DROP TABLE app.old", {}),
        ("ALTER TABLE app.users RENAME email TO x; ALTER TABLE app.users RENAME x TO email", {}),
        ("BEGIN; ALTER TABLE app.users RENAME TO people; ROLLBACK", {}),
        ("BEGIN; SAVEPOINT s; ALTER SCHEMA app RENAME TO shop; ROLLBACK TO s; COMMIT", {}),
        ("ALTER TABLE app.users RENAME TO old", {"filter_columns": "*.*.email"}),
        ("CREATE TABLE app.t (); ALTER TABLE app.t SET SCHEMA other", {"hash_columns": "app.*.p*"}),
        ("VACUUM FULL", {}),
    ],
)
def test_a_change_that_frees_nothing_stops_nothing(db, slot, change, more):
    db.run(change)
    db.run("CREATE TABLE app.log AS SELECT 'visible' AS note")
    assert "visible" in output(slot, **FILTERED | more)


@pytest.mark.parametrize("option", ["filter_columns", "hash_columns"])
@pytest.mark.parametrize("entry", ["app.users.e*", "app.users.ext*"])
@pytest.mark.parametrize(("rename", "table"), list(RENAMES.values())[1:], ids=list(RENAMES)[1:])
def test_a_wildcard_covers_a_column_that_is_added_after_a_rename(
    db, slot, option, entry, rename, table
):
    lists = {option: entry}
    pinned = lists | {"withheld_names": as_option(todays_pins(db, **lists))}
    db.run(rename)
    followed = with_hint_followed(error_of(slot.messages, **lists), lists)
    slot.messages(consume=True, **followed)
    db.run(f"ALTER TABLE {table} ADD extra text; INSERT INTO {table} VALUES (1, NULL, 'hush')")
    assert SECRET in output(slot, **lists)
    for options in (followed, pinned):
        assert '"insert"' in output(slot, **options)
        assert SECRET not in output(slot, **options)


def test_a_pinned_table_withholds_a_column_that_is_added_again(db, slot):
    db.run("ALTER TABLE app.users RENAME TO people")
    db.run("ALTER TABLE app.people DROP email, ADD email text")
    db.run("INSERT INTO app.people VALUES (1, 'hush')")
    assert slot.peek(format_version=3, withheld_names="", **FILTERED)[-2]["new"] == {"id": 1}


@pytest.mark.parametrize("tables", [{"add_tables": "app.users"}, {"filter_tables": "*.away"}])
@pytest.mark.parametrize(("entry", "stops"), [("app.users.email", 3), ("*.*.email", 2)])
def test_a_rename_counts_while_its_table_is_left_out(db, slot, tables, entry, stops):
    db.run("ALTER TABLE app.users RENAME TO away")
    db.run("ALTER TABLE app.away RENAME email TO mail")
    db.run("ALTER TABLE app.away RENAME TO users")
    db.run("INSERT INTO app.users VALUES (1, 'hush')")
    lists = tables | {"filter_columns": entry, "guard_filtered_tables": False}
    for _ in range(stops):
        lists = with_hint_followed(error_of(slot.messages, **lists), lists)
    assert slot.peek(format_version=3, **lists)[-2]["new"] == {"id": 1}


def test_without_pins_a_table_that_is_renamed_out_of_the_filter_is_sent(db, slot):
    db.run("ALTER TABLE app.users RENAME TO people; INSERT INTO app.people VALUES (1, 'visible')")
    assert "visible" in output(slot, filter_tables="app.users", filter_columns="app.*.pw")


def test_in_format_3_such_a_rename_is_an_error_unless_it_is_asked_for(db, slot):
    db.run("ALTER TABLE app.users RENAME TO people; INSERT INTO app.people VALUES (1, 'visible')")
    options = {"format_version": 3, "filter_tables": "app.users"}
    assert options_in_hint(error_of(slot.messages, **options)) == [("filter-tables", "app.people")]
    assert "visible" not in output(slot, **options | {"filter_tables": "app.users, app.people"})
    assert "visible" in output(slot, **options, guard_filtered_tables=False)


def test_a_withheld_table_stays_withheld_once_it_is_attached(db, slot):
    db.run("""CREATE TABLE root (LIKE app.users) PARTITION BY LIST (id);
              CREATE TABLE app.born PARTITION OF root FOR VALUES IN (2)""")
    options = {"filter_tables": "app.*", "filter_columns": "app.*.pw", "partition_root": True}
    pins = as_option(todays_pins(db, **options))
    db.run("ALTER TABLE root ATTACH PARTITION app.users DEFAULT")
    db.run("INSERT INTO root VALUES (1, 'hush'), (2, 'visible')")
    for sent in (
        output(slot, withheld_names="", **options),
        output(slot, withheld_names=pins, **options),
        "".join(snapshot_messages(db, "root", withheld_names=pins, **options)),
    ):
        assert SECRET not in sent
        assert "visible" in sent


def test_a_partition_of_a_root_that_is_left_out_has_no_allow_list_to_lose(db, slot):
    db.run(FAMILIES)
    db.run("ALTER TABLE leaf REPLICA IDENTITY FULL")
    lists = {"filter_tables": "public.root", "add_columns": "public.root.id"}
    assert slot.messages(partition_root=True, **lists)


def assert_stops_or_pins(slot, lists, **options):
    assert "would no longer be" in error_of(slot.messages, **lists, **options).message_primary
    sent = output(slot, withheld_names="", **lists, **options)
    assert SECRET not in sent
    assert take_pins(slot.database.session)
    return sent


def test_a_name_that_lasts_only_within_a_transaction_counts_once_it_has_had_a_row(db, slot):
    db.run("CREATE TABLE t AS SELECT 'hush' AS pw; ALTER TABLE t RENAME pw TO word")
    assert_stops_or_pins(slot, {"filter_columns": "*.*.pw"})


def test_a_rename_counts_though_its_origin_is_left_out(db, slot):
    db.run("SELECT pg_replication_origin_create(%s)", f"{db.name}_far")
    with db.connect() as remote:
        remote.run("SELECT pg_replication_origin_session_setup(%s)", f"{db.name}_far")
        remote.run("ALTER TABLE app.users RENAME email TO mail")
    db.run("INSERT INTO app.users VALUES (1, 'hush')")
    assert '"insert"' in assert_stops_or_pins(slot, FILTERED, only_local=True)


@pytest.mark.since(14)
@each_rename
@pytest.mark.parametrize("kind", ["stream_changes", "two_phase"])
def test_a_rename_counts_in_a_transaction_that_is_sent_before_its_commit(
    db, slot, kind, rename, table
):
    slot, writer = db.create_slot(two_phase=kind == "two_phase"), db.connect()
    options = {"format_version": 3, kind: True}
    db.run("SET logical_decoding_work_mem = '64kB'")
    writer.run(f"BEGIN; {rename}; INSERT INTO {table} SELECT generate_series(1, 2000), 'hush'")
    if kind == "two_phase":
        writer.run("PREPARE TRANSACTION 'rename'")
    flush_wal(db)
    assert '"I"' in assert_stops_or_pins(slot, FILTERED, **options)


@pytest.mark.since(14)
def test_a_prepared_rename_counts_at_its_commit(db, slot):
    slot, options = db.create_slot(two_phase=True), {"format_version": 3, "two_phase": True}
    db.run("BEGIN; ALTER TABLE app.users RENAME email TO mail; PREPARE TRANSACTION 'rename'")
    slot.messages(consume=True, **FILTERED, **options)
    db.run("COMMIT PREPARED 'rename'")
    assert_stops_or_pins(slot, FILTERED, **options)


@pytest.mark.parametrize("follows_schema", [False, True])
def test_a_rename_is_judged_by_the_names_just_before_its_commit(db, follows_schema):
    db.run("CREATE TABLE log (id int); CREATE TABLE a (id int, mail text)")
    slot, early = db.create_slot(), db.connect()
    early.run("BEGIN; INSERT INTO log VALUES (1)")
    db.run("ALTER TABLE a RENAME mail TO email; CREATE TABLE b (email text)")
    early.run("ALTER TABLE a ADD later int; COMMIT")
    options = {"filter_columns": "*.*.email", "include_schema_changes": follows_schema}
    slot.rows(format_version=3, consume=True, **options)

    early.run("BEGIN; INSERT INTO log VALUES (2)")
    db.run("CREATE TABLE c (email text)")
    slot.rows(consume=True)
    early.run("ALTER TABLE c RENAME email TO mail; COMMIT")
    error = error_of(slot.rows, format_version=3, **options)
    assert error.message_primary == (
        'column "mail" of table "public"."c" would no longer be withheld'
    )
