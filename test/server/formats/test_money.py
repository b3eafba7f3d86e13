"""Money has as many decimals as the database's currency, whoever reads it."""

import base64
import json
import os
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

import pytest

from support.cluster import Cluster, server_major
from support.command import wal2json
from support.comparison import REPLICATION, SQL, Comparison, Request, assert_same, read
from support.database import Database
from support.hash_key import hashed, set_hash_key
from support.move import Move
from support.pipe import Pipe
from support.snapshots import take_snapshot, with_extension

YEN, EURO, DINAR = "ja_JP.UTF-8", "de_DE.UTF-8", "ar_KW.UTF-8"

# Counts of the smallest unit, and what each currency makes of them.
UNITS = [1500, -1500, 0, 7, -70, 2**63 - 1, -(2**63)]
AMOUNTS = {
    YEN: ["1500", "-1500", "0", "7", "-70", "9223372036854775807", "-9223372036854775808"],
    DINAR: [
        *("1.500", "-1.500", "0.000", "0.007", "-0.070"),
        *("9223372036854775.807", "-9223372036854775.808"),
    ],
    EURO: [
        *("$15.00", "-$15.00", "$0.00", "$0.07", "-$0.70"),
        *("$92,233,720,368,547,758.07", "-$92,233,720,368,547,758.08"),
    ],
}
SCALES = {YEN: 0, EURO: 2, DINAR: 3}

every_currency = pytest.mark.parametrize("locale", SCALES)


@pytest.fixture(scope="module")
def locales():
    """Servers that start meanwhile have our locales, whichever this machine has."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, LOCPATH=folder):
        Path(folder).chmod(0o755)  # for the server's user
        for name in SCALES:
            define = ["localedef", "-i", name.split(".")[0], "-f", "UTF-8", f"{folder}/{name}"]
            subprocess.run(define, check=True, umask=0o022)
        yield


@pytest.fixture(scope="module")
def cluster(locales):
    with Cluster() as own:
        yield own


def in_currency(db, locale):
    db.run(f"ALTER DATABASE {db.name} SET lc_monetary = %s", locale)
    db.reconnect()
    return with_extension(db)


def fill(db):
    """Makes table t, with a row for each of UNITS."""
    with db.connect() as writer:
        writer.run("SET lc_monetary = 'C'; CREATE TABLE t (m money PRIMARY KEY)")
        for units in UNITS:
            writer.run("INSERT INTO t VALUES (%s)", str(Decimal(units).scaleb(-2)))


def records(slot, interface=SQL, settings="RESET ALL", **options):
    pairs = [("format-version", "3"), *((k.replace("_", "-"), v) for k, v in options.items())]
    outcome = read(slot, Request(pairs, interface, settings))
    assert outcome.error is None
    return [json.loads(message.data) for message in outcome.messages]


def fields(sent, action, name):
    return [record[name] for record in sent if record["action"] == action]


def first_amount(slot, **how):
    return fields(records(slot, **how), "I", "new")[0]["m"]


@every_currency
def test_rows_keys_and_snapshots(db, locale):
    slot = in_currency(db, locale).create_slot()
    fill(db)
    expected = [{"m": amount} for amount in AMOUNTS[locale]]
    assert take_snapshot(db, "t").rows == expected
    db.run("DELETE FROM t")
    sent = records(slot, REPLICATION)
    assert slot.peek(format_version=3) == sent
    assert fields(sent, "I", "new") == fields(sent, "D", "key") == expected
    [[column]] = fields(sent, "R", "columns")
    assert column.get("scale") == (None if locale == EURO else SCALES[locale])


@pytest.mark.parametrize("locale", [YEN, DINAR])
def test_amounts_read_back_in_the_databases_currency(db, locale):
    fill(in_currency(db, locale))
    amounts = [row["m"] for row in take_snapshot(db, "t").rows]
    assert db.run("SELECT unnest(%s::numeric[])::money", amounts) == db.run("TABLE t")


def test_money_inside_other_types(db):
    in_currency(db, YEN).run("""
        CREATE DOMAIN price AS money; CREATE TYPE entry AS (item text, cost price);
        CREATE TYPE prices AS RANGE (subtype = money);
        CREATE TYPE entries AS RANGE (subtype = entry);
        CREATE TYPE words AS RANGE (subtype = text)""")
    cases = [
        ("price", "1500", "1500"),
        ("price[]", "{1500,NULL,-1}", ["1500", None, "-1"]),
        ("money[]", "[0:0]={1500}", "[0:0]={1500}"),
        ("entry", "(tea,1500)", {"item": "tea", "cost": "1500"}),
        ("prices", "[-1,1500)", "[-1,1500)"),
        ("prices[]", '{"(,1500]",empty}', ["(,1500]", "empty"]),
        ("entries", '["(tea,1500)",)', '["(tea,1500)",)'),
        *(("words", text, text) for text in ('("","a]")', r'["a b","c""\\"]', "[a,{b})")),
    ]
    if server_major() >= 14:
        cases += [("prices_multirange", text, text) for text in ("{[1,2),[1500,)}", "{}")]
    slot = db.create_slot()
    db.run(f"CREATE TABLE t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})")
    db.run("INSERT INTO t VALUES %s", tuple(case[1] for case in cases))
    sent = records(slot, REPLICATION)
    assert fields(sent, "I", "new") == take_snapshot(db, "t").rows
    assert list(fields(sent, "I", "new")[0].values()) == [case[2] for case in cases]
    [columns] = fields(sent, "R", "columns")
    assert [column.get("scale") for column in columns[:5]] == [0, 0, 0, None, None]


def test_defaults_and_missing_values(db):
    slot = in_currency(db, YEN).create_slot()
    db.run("""
        CREATE TYPE mood AS ENUM ('$15.00'); CREATE TABLE t (); INSERT INTO t SELECT;
        ALTER TABLE t ADD a money DEFAULT '1500', ADD b money[] DEFAULT '{1500}',
            ADD c money DEFAULT '1500'::money * 2, ADD d mood DEFAULT '$15.00';
        INSERT INTO t SELECT""")
    columns = fields(records(slot, REPLICATION), "R", "columns")[-1]
    assert [(column["default"], column["missing"]) for column in columns] == [
        ("('1500')::money", "1500"),
        ("('{1500}')::money[]", ["1500"]),
        ("(('1500')::money * 2)", "3000"),
        ("'$15.00'::public.mood", "$15.00"),
    ]


@pytest.mark.parametrize(
    ("kind", "bound"),
    [("RANGE", "FOR VALUES FROM ('1500') TO (MAXVALUE)"), ("LIST", "FOR VALUES IN ('1500', NULL)")],
)
def test_partition_bounds(db, kind, bound):
    in_currency(db, YEN).run(f"""
        CREATE TABLE t (m money) PARTITION BY {kind} (m); CREATE TABLE p PARTITION OF t {bound};
        INSERT INTO t VALUES ('1500')""")
    slot = db.create_slot()
    start = take_snapshot(db, "p", partition_root=True).start
    assert start["bound"] == bound
    assert db.value(f"SELECT count(*) FROM t WHERE {start['condition']}") == 1
    db.run("ALTER TABLE t DETACH PARTITION p")
    sent = records(slot, partition_root="on", include_schema_changes="on")
    assert [record["bound"] for record in sent if "bound" in record] == [bound]


@pytest.mark.since(15)
def test_row_filters(db):
    in_currency(db, YEN).run("""
        CREATE TABLE t (m money PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t WHERE (m > '100')""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('100'), ('101')")
    sent = fields(records(slot, REPLICATION, publication_names="p"), "I", "new")
    assert sent == take_snapshot(db, "t", publication_names="p").rows == [{"m": "101"}]
    shown = db.value("SELECT row_filter FROM wal2json_tables('publication-names', 'p')")
    assert db.value(f"SELECT m::numeric FROM t WHERE {shown}") == 101


@every_currency
def test_a_hash_is_the_same_in_every_currency(db, locale, version):
    slot = in_currency(db, locale).create_slot()
    set_hash_key(db)
    fill(db)
    assert hashed("$15.00") in "".join(slot.messages(format_version=version, hash_columns="*.t.m"))


@pytest.mark.parametrize("interface", [SQL, REPLICATION])
@pytest.mark.parametrize(
    "scope", ["ALTER DATABASE postgres", "ALTER ROLE ALL", "ALTER SYSTEM", "postgresql.conf"]
)
def test_the_readers_own_setting_has_no_bearing(locales, new_cluster, scope, interface):
    cluster = new_cluster(f"lc_monetary = '{YEN if scope == 'postgresql.conf' else EURO}'")
    db = Database(cluster)
    slot = db.create_slot()
    fill(db)
    if scope != "postgresql.conf":
        db.run(f"{scope.replace('postgres', db.name)} SET lc_monetary = %s", YEN)
        cluster.restart()
        db.reconnect()
    assert first_amount(slot, interface=interface) == "1500"
    assert (
        first_amount(slot, interface=interface, settings=f"SET lc_monetary = '{DINAR}'") == "1500"
    )
    for own in (DINAR, "C"):
        db.run("ALTER ROLE postgres SET lc_monetary = %s", own)
        assert first_amount(slot, interface=interface) == "1500"


def test_a_readers_currency_does_not_become_the_databases(db):
    slot = db.create_slot()
    fill(db)
    db.run(f"ALTER ROLE postgres IN DATABASE {db.name} SET lc_monetary = %s", YEN)
    assert first_amount(slot) == "$15.00"


def test_a_currency_whose_symbol_the_encoding_lacks(new_db):
    db = new_db("ENCODING LATIN1")
    slot = db.create_slot()
    fill(db)
    in_currency(db, YEN)
    assert first_amount(slot, interface=REPLICATION) == "1500"


@every_currency
def test_a_session_that_sets_the_c_locale_reads_back_what_is_stored(db, locale):
    """As the command does for a second database."""
    slot = in_currency(db, locale).create_slot()
    fill(db)
    db.run("SET lc_monetary = 'C'")
    read_back = """SELECT r.*
        FROM pg_logical_slot_peek_changes(%s, NULL, NULL, 'format-version', '3'),
        json_populate_record(NULL::t, data::json -> 'new') r WHERE data::json ->> 'action' = 'I'"""
    assert db.run(read_back, slot.name) == db.run("TABLE t")
    assert first_amount(slot, interface=REPLICATION, settings="SET lc_monetary = 'C'") == "$15.00"


@every_currency
def test_a_second_database_gets_what_is_stored(new_db, locale, command):
    source, target = in_currency(new_db(), locale), new_db()
    fill(source)
    move = Move(source, target)
    move.run()
    source.run("CREATE TYPE prices AS RANGE (subtype = money)")
    source.run("ALTER TABLE t ADD r prices DEFAULT '[1,1500)'")
    source.run("UPDATE t SET m = '9' WHERE m = '0'")
    move.run()
    assert move.verify()["equal"]
    stored = "SET lc_monetary = 'C'; SELECT t::text FROM t ORDER BY m"
    assert target.run(stored) == source.run(stored)


@pytest.mark.parametrize("format_version", ["1", "2"])
@every_currency
def test_formats_1_and_2_are_the_originals(db, oracle, locale, format_version):
    comparison = Comparison(in_currency(db, locale), oracle)
    fill(db)
    db.run("ALTER TABLE t ADD d money DEFAULT '1500'; DELETE FROM t WHERE m = '0'")
    db.run("INSERT INTO t VALUES ('0')")
    request = Request([("format-version", format_version), ("include-default", "on")])
    ours, theirs = comparison.read(request)
    assert ours.messages
    assert_same(ours.messages, theirs.messages, request)


def debezium_events(db, format_):
    """Table t's rows from a copy, and then those of a second table from the stream."""
    stream = "stream", "-d", db.dsn, "-S", "s", "--until=now", f"--format={format_}"
    fill(db)
    output = wal2json(*stream, "--create", "--snapshot").stdout
    db.run("CREATE DOMAIN price AS money; CREATE TABLE u (m price[], absent money)")
    db.run("INSERT INTO u SELECT array_agg(m) FROM t")
    return [json.loads(line) for line in (output + wal2json(*stream).stdout).splitlines()]


@every_currency
def test_debeziums_decimals_have_the_currencys_scale(db, command, locale):
    events = debezium_events(in_currency(db, locale), "debezium")
    *copied, streamed = (event["payload"]["after"]["m"] for event in events)
    assert copied == streamed
    assert [int.from_bytes(base64.b64decode(each), signed=True) for each in copied] == UNITS
    [single], (array, absent) = (events[at]["schema"]["fields"][1]["fields"] for at in (0, -1))
    for schema in single, array["items"], absent:
        assert schema["parameters"] == {"scale": str(SCALES[locale])}


@every_currency
def test_debeziums_plain_decimals_are_the_amounts(db, command, locale):
    events = debezium_events(in_currency(db, locale), "debezium-plain")
    *copied, streamed = (event["after"]["m"] for event in events)
    assert copied == streamed == [str(Decimal(units).scaleb(-SCALES[locale])) for units in UNITS]


def test_the_command_copies_money_again_when_its_decimals_change(db, command, tmp_path):
    pipe = Pipe(db, tmp_path)
    db.run("""
        CREATE DOMAIN price AS money; CREATE TYPE offer AS (prices price[]);
        CREATE TABLE plain (m money); CREATE TABLE nested (offer offer)""")
    assert len(pipe.copies()) == 3
    for locale, copies in (EURO, []), (YEN, ["nested", "plain"]), (YEN, []):
        db.run(f"ALTER DATABASE {db.name} SET lc_monetary = %s", locale)
        assert pipe.copies() == copies


def test_a_running_command_notices_a_new_currency(db, command, tmp_path):
    pipe = Pipe(db, tmp_path)
    db.run("CREATE TABLE plain (m money); INSERT INTO plain VALUES ('15')")
    pipe.copies()
    with pipe.start("--snapshot", "--file-age=50ms") as run:
        run.wait_until_streaming()
        db.run(f"ALTER DATABASE {db.name} SET lc_monetary = %s", YEN)
        run.wait_until("the new amount", lambda: '"m":"1500"' in pipe.text())
