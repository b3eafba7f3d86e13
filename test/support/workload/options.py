"""Random requests: a reader's interface, settings and valid options."""

from collections.abc import Sequence
from typing import NamedTuple

from support.comparison import REPLICATION, SQL, Request
from support.quoting import backslashed

PREFIXES = ["audit", "Audit", "outbox.é", 'a"b', "a b", ""]  # of the workload's logical messages

# The settings that change how a reader sees values and names, or how the server feeds it.
READER_SETTINGS = {
    "DateStyle": ["ISO, DMY", "SQL, DMY", "SQL, MDY", "Postgres, MDY", "German"],
    "IntervalStyle": ["iso_8601", "sql_standard", "postgres_verbose"],
    "TimeZone": [
        *("'America/New_York'", "'Australia/Lord_Howe'", "'Asia/Kathmandu'"),
        *("'Africa/Monrovia'", "'Pacific/Kiritimati'", "-3.5"),
    ],
    "extra_float_digits": ["-15", "-3", "0", "3"],
    "search_path": ["''", "shop", "shop, public"],
    "logical_decoding_work_mem": ["'64kB'"],
}

POSITION_SWITCHES = ["include-xids", "include-timestamp", "include-lsn", "include-origin"]
ORIGINAL_SWITCHES = [  # those of wal2json 2.5
    *POSITION_SWITCHES,
    *("include-schemas", "include-types", "include-typmod", "include-type-oids"),
    *("include-not-null", "include-default", "include-column-positions", "include-pk"),
    *("include-domain-data-type", "include-transaction", "pretty-print", "write-in-chunks"),
]
ADDED_SWITCHES = ["include-empty-transaction", "partition-root", "only-local"]
FORMAT_2_SWITCHES = [
    *ORIGINAL_SWITCHES,
    *ADDED_SWITCHES,
    *("numeric-data-types-as-string", "fill-unchanged-toast"),
]
RELEASED_SWITCHES = {
    1: [*FORMAT_2_SWITCHES, "include-truncate", "include-null-keys"],
    2: FORMAT_2_SWITCHES,
    3: [*POSITION_SWITCHES, *ADDED_SWITCHES, "include-relations", "big-numbers-as-string"],
}

YES = ["1", "on", "true", "TRUE", "yes", "t", "Y"]
NO = ["0", "off", "false", "False", "no", "F", "of"]


class Vocabulary(NamedTuple):
    """What the changes hold, so that filters can match some of it."""

    tables: Sequence[tuple[str, str]]
    columns: Sequence[str] = ()
    origins: Sequence[str] = ("1",)
    publications: Sequence[str] = ()
    primary_key_is_identity: bool = False


def reader_settings(chance):
    chosen = [name for name in READER_SETTINGS if chance.one_in(3)]
    return "RESET ALL" + "".join(
        f"; SET {name} = {chance.choice(READER_SETTINGS[name])}" for name in chosen
    )


def original_request(chance, vocabulary):
    """Options that wal2json 2.5 knows, less the uses that the manual calls different."""
    version = chance.randint(1, 2)
    switches = some_switches(chance, ORIGINAL_SWITCHES)
    if version == 2:  # wal2json ignores it there
        switches.pop("include-typmod", None)
    if version == 1 and not switches.get("include-types", True):  # it leaves the list empty
        switches.pop("include-not-null", None)
    if version == 1 and not vocabulary.primary_key_is_identity:  # before 2.6 it gives no other key
        switches.pop("include-pk", None)
    return request_with(chance, version, switches, some_lists(chance, original_lists, vocabulary))


def released_request(chance, vocabulary, version):
    """Options that need no key or token, and that leave out only whole tables, columns or rows."""
    options = some_lists(chance, released_lists, vocabulary)
    if chance.one_in(2):
        names = chance.sample(
            vocabulary.publications, chance.randint(1, len(vocabulary.publications))
        )
        options.append(("publication-names", ", ".join(names)))
    if chance.one_in(2):
        size = chance.pick("1", "300", "2kB", "64 kb", "1MB", "off")
        options.append(("split-size" if version == 1 else "batch-size", size))
    if chance.one_in(2):
        options.append(("missing-identity", chance.pick(*["warn", "emit"] * 3, "error")))
    return request_with(chance, version, some_switches(chance, RELEASED_SWITCHES[version]), options)


def any_released_request(chance, vocabulary, version):
    """Any options of our release but those that the caller adds: after-snapshot, stream-changes,
    two-phase and include-schema-changes. The database needs a key for hashes."""
    request = released_request(chance, vocabulary, version)
    column = released_lists(chance, vocabulary)["filter-columns"]
    more = [
        ("add-columns", f"*.*.id, {column()}"),
        ("hash-columns", column()),
        ("early-filter", chance.choice(NO)),
    ]
    if version >= 2:
        more += [("include-change-id", chance.choice(YES))]
    if version == 3:
        more += [("only-changes", "on"), ("max-value-size", chance.pick("8", "100", "3kB"))]
    return request._replace(options=request.options + [pair for pair in more if chance.one_in(3)])


def request_with(chance, version, switches, options):
    interface = chance.pick(SQL, REPLICATION)
    if version > 1 or chance.one_in(2):
        chance.insert_anywhere(options, ("format-version", str(version)))
    for name, is_on in switches.items():
        is_bare = is_on and interface == REPLICATION and chance.one_in(4)
        value = None if is_bare else chance.choice(YES if is_on else NO)
        chance.insert_anywhere(options, (name, value))
    return Request(options, interface, reader_settings(chance))


def some_switches(chance, names):
    return {name: not chance.one_in(3) for name in names if not chance.one_in(3)}


def some_lists(chance, lists, vocabulary):
    """Each list is mostly absent, and at times given more than once."""
    options = []
    for name, entry in lists(chance, vocabulary).items():
        while chance.one_in(6):
            entries = [entry() for _ in range(chance.pick(0, 1, 1, 2, 2, 3, 6))]
            options.append((name, chance.pick(",", ", ", " ,\t").join(entries)))
    return options


def escaped(name):
    """Brackets and semicolons need no backslash, but without one they are warned of as mistakes."""
    return backslashed(name, " \t\n\v\f\r,.*'\"\\;()[]{}")


def original_lists(chance, vocabulary):
    """A source of entries for each list."""

    def table():
        names = chance.choice(vocabulary.tables)
        return ".".join("*" if chance.one_in(4) else escaped(name) for name in names)

    def prefix():
        # wal2json has no way to name an empty prefix, or one with a space.
        chosen = chance.choice(PREFIXES)
        return "unused" if not chosen or " " in chosen else chosen

    def origin():
        return chance.choice(["0", "999"] if chance.one_in(4) else vocabulary.origins)

    return {
        "actions": lambda: chance.pick("insert", "update", "delete", "truncate"),
        "add-tables": table,
        "filter-tables": table,
        "add-msg-prefixes": prefix,
        "filter-msg-prefixes": prefix,
        "filter-origins": origin,
    }


def released_lists(chance, vocabulary):
    def pattern(name):
        quoted = '"' + name.replace('"', '""') + '"'
        return chance.pick(escaped(name), quoted, f"{escaped(name[:2])}*", "*")

    def table():
        return ".".join(map(pattern, chance.choice(vocabulary.tables)))

    def column():
        return f"{chance.pick(table(), '*.*')}.{pattern(chance.choice(vocabulary.columns))}"

    def prefix():
        return backslashed(chance.choice(PREFIXES), " ") or "unused"

    return original_lists(chance, vocabulary) | {
        "add-tables": table,
        "filter-tables": table,
        "filter-columns": column,
        "add-msg-prefixes": prefix,
        "filter-msg-prefixes": prefix,
    }
