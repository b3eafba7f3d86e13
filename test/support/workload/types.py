"""Column types, each with a source of values that fit it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from support.quoting import backslashed
from support.workload import values


class Type(NamedTuple):
    sql: str  # as written in CREATE TABLE
    value: Callable | None = None  # takes a Chance
    can_be_key: bool = False  # it has a btree operator class, and short values


def key(sql, value):
    return Type(sql, value, can_be_key=True)


def one_of(*choices):
    return lambda chance: chance.choice(choices)


def signed(bits):
    return partial(values.integer, low=-(2 ** (bits - 1)), high=2 ** (bits - 1) - 1)


def unsigned(bits):
    return partial(values.integer, low=0, high=2**bits - 1)


def text(longest):
    return partial(values.text, longest=longest)


def decimal(whole_digits, fraction_digits):
    return lambda chance: values.decimal(chance, whole_digits, fraction_digits)


def like(pattern):
    """Values in the shape of a pattern, in which # is a hex digit, ? a bit and % a small number."""
    choices = {"#": values.HEX, "?": "01", "%": range(1, 256)}
    return lambda chance: "".join(str(chance.choice(choices.get(c, c))) for c in pattern)


def number_types(major):
    return [
        key("boolean", one_of("t", "f")),
        key("smallint", signed(16)),
        key("integer", signed(32)),
        key("bigint", signed(64)),
        key("oid", unsigned(32)),
        key("real", partial(values.floating, layout="f")),
        key("double precision", partial(values.floating, layout="d")),
        Type("numeric", partial(values.numeric, major=major)),
        key("numeric(12, 4)", decimal(8, 4)),
        key("numeric(5)", decimal(5, 0)),
        key("money", decimal(15, 2)),
    ]


STRING_TYPES = [
    Type("text", values.long_text),
    key("text", text(20)),
    Type("varchar", values.long_text),
    key("varchar(20)", text(20)),
    key("char(8)", text(8)),
    Type("bpchar", text(40)),
    key('"char"', one_of("a", '"', "\\", "", "\n", " ")),
    key("name", text(15)),
    Type("bytea", values.bytea),
    Type("json", values.json_value),
    Type("jsonb", values.json_value),
]

DOCUMENT_AND_BIT_TYPES = [
    Type("jsonpath", one_of("$", '$."a b"[*] ? (@ > 1.5)', r'strict $.a ? (@ == "\\")')),
    Type("xml", one_of("", "text", '<a b="c">é &amp;\n</a>', '<?xml version="1.0"?><a/>')),
    Type("tsvector", one_of("", "a:1 fat:2B cat", r"""'it''s' 'a"b' 'c\\d'""")),
    Type("tsquery", one_of("a & !b", "fat <-> (rat | cat:*)")),
    key("uuid", like("########-####-####-####-############")),
    key("bit(5)", like("?????")),
    key("varbit", like("???????????")),
    key("varbit(9)", one_of("", "1", "101010101")),
]

TIME_TYPES = [
    key("date", values.date),
    key("time", values.time),
    key("time(2)", values.time),
    key("timetz", values.timetz),
    key("timestamp", values.timestamp),
    key("timestamp(0)", values.timestamp),
    key("timestamptz", values.timestamptz),
    key("timestamptz(3)", values.timestamptz),
    key("interval", values.interval),
    key("interval day to second(1)", values.interval),
]

NETWORK_AND_GEOMETRIC_TYPES = [
    key("inet", like("%.%.%.%/24")),
    key("inet", like("####:#::##")),
    key("cidr", like("%.%.0.0/16")),
    key("macaddr", like("##:##:##:##:##:##")),
    key("macaddr8", like("##:##:##:##:##:##:##:##")),
    Type("point", like("(%.%,-%e-20)")),
    Type("line", like("{%,-%.%,%}")),
    Type("lseg", like("[(%,%),(-%,%.%)]")),
    Type("box", like("(%,%),(-%,%.%)")),
    Type("path", like("[(%,%),(%,%),(%.%,0)]")),
    Type("polygon", like("((%,%),(%,%),(%.%,0))")),
    Type("circle", like("<(%,%),%.%>")),
]

SYSTEM_TYPES = [
    key("pg_lsn", like("###/########")),
    key("tid", like("(%,%)")),
    Type("xid", unsigned(32)),
    key("xid8", like("%%%%")),
    Type("cid", unsigned(32)),
    Type("int2vector", like("% % %")),
    Type("oidvector", like("% %")),
    Type("aclitem", one_of("postgres=arw/postgres", "=r/postgres")),
    Type("refcursor", text(20)),
    Type("pg_snapshot", one_of("10:20:10,14", "5:5:")),
    Type("txid_snapshot", one_of("10:20:10,14", "5:5:")),
    key("regclass", one_of("pg_class", "information_schema.tables", "4000000000")),
    Type("regcollation", one_of('"C"', "ucs_basic")),
    Type("regconfig", one_of("english", "simple")),
    Type("regdictionary", one_of("english_stem", "simple")),
    Type("regnamespace", one_of("public", "pg_catalog")),
    Type("regoper", one_of("||/", "0")),
    Type("regoperator", one_of("+(integer,integer)", "-(NONE,bigint)")),
    Type("regproc", one_of("now", "-")),
    Type("regprocedure", one_of("sum(integer)", "now()")),
    Type("regrole", one_of("postgres", "pg_monitor")),
    Type("regtype", one_of("integer", '"char"', "timestamptz[]")),
]

BOUNDED_RANGES = {
    "int4": like("[-%,%]"),
    "int8": like("(-%,%%%%)"),
    "num": like("[-%.%,%.%0)"),
    "date": one_of("[2020-01-01,2021-01-01]", "[-infinity,0044-03-15 BC)"),
    "ts": one_of("[2020-01-01 10:00,2020-01-01 10:00:00.5]", "[2020-01-01,infinity)"),
    "tstz": one_of("[2020-01-01 10:00+03,2020-07-01 10:00+03]", "(,2020-01-01)"),
}


def any_range(bounded, chance):
    return chance.pick("empty", "(,)") if chance.one_in(4) else bounded(chance)


def multirange(bounded, chance):
    return f"{{{any_range(bounded, chance)}, {any_range(bounded, chance)}}}"


def range_types(major):
    for kind, bounded in BOUNDED_RANGES.items():
        yield key(f"{kind}range", partial(any_range, bounded))
        if major >= 14:
            yield Type(f"{kind}multirange", partial(multirange, bounded))


def common_types(major):
    """The numbers and strings, which have the most special cases."""
    return number_types(major) + STRING_TYPES


def builtin_types(major):
    """Every built-in type that a column can hold, some also with modifiers, but no arrays."""
    return [
        *common_types(major),
        *DOCUMENT_AND_BIT_TYPES,
        *TIME_TYPES,
        *NETWORK_AND_GEOMETRIC_TYPES,
        *SYSTEM_TYPES,
        *range_types(major),
    ]


def as_element(value):
    """As an element of an array, or a field of a composite."""
    return '"' + backslashed(value, '"\\') + '"'


def array_of(element):
    """Arrays with NULLs, none to three dimensions, and at times other lower bounds than 1."""
    delimiter = ";" if element.sql == "box" else ","

    def level(chance, lengths):
        if not lengths:
            return "NULL" if chance.one_in(8) else as_element(element.value(chance))
        return "{" + delimiter.join(level(chance, lengths[1:]) for _ in range(lengths[0])) + "}"

    def array(chance):
        dimensions = chance.pick(0, 1, 1, 1, 1, 1, 2, 3)
        if dimensions == 0:
            return "{}"
        lengths = [chance.randint(1, 5 if dimensions == 1 else 2) for _ in range(dimensions)]
        if not chance.one_in(6):
            return level(chance, lengths)
        lows = [*range(-3, 4), -(2**31), 2**31 - 7]
        bounds = (f"[{(low := chance.choice(lows))}:{low + length - 1}]" for length in lengths)
        return "".join(bounds) + "=" + level(chance, lengths)

    return Type(f"{element.sql}[]", array)


def composite_of(sql, fields):
    """Values for a composite type that has been created with fields of these types."""

    def composite(chance):
        parts = ("" if chance.one_in(5) else as_element(field.value(chance)) for field in fields)
        return "(" + ",".join(parts) + ")"

    return Type(sql, composite)
