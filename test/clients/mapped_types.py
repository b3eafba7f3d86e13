"""Each type that Debezium maps, with the random values that it does not get wrong."""

import re

from support.workload import types
from support.workload.types import Type, as_element, one_of

DEFINITIONS = """
CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'ok', 'so, so');
CREATE DOMAIN price AS numeric(6, 2);
CREATE DOMAIN moment AS timestamp(2);
"""

# Debezium leaves these out, or sends nulls for them.
UNMAPPED = re.compile(r"name|jsonpath|tsquery|.*multirange")
UNMAPPED_IN_ARRAYS = re.compile(
    r"money|xml|(var)?bit.*|interval.*|point|line|lseg|box|path|polygon|circle|price|moment"
)
ALWAYS_OPTIONAL = {"line", "lseg", "box", "path", "polygon", "circle"}
NEVER_NULL_IN_ARRAYS = {"tsvector", "mood"}

MISREAD = {
    "interval": r"^-?[1-9]\d* micro|\d{3} years|\d{4} months|\d{5} days",
    "numeric": "NaN|Infinity",
    "timetz": r"-00:44:30|^24",
    "time": "^24|^23:59:59.99",
    "timestamp": "^294",
    "moment": "^294",
    "timestamptz": "^294",
}


def without_misread_values(kind):
    misread = MISREAD.get(re.split("[( ]", kind.sql)[0])

    def value(chance):
        while True:
            text = kind.value(chance)
            if not (misread and re.search(misread, text)):
                return text

    return Type(kind.sql, value)


def scalars(major):
    more = [
        Type("hstore", one_of("", 'a=>1, "b \\"c"=>NULL', '"é"=>"\\\\"')),
        Type("ltree", one_of("", "a.b")),
        Type("citext", types.text(10)),
        Type("mood", one_of("sad", "so, so")),
        Type("price", types.decimal(4, 2)),
        Type("moment", types.values.timestamp),
        Type("interval", one_of("1 day 6.75 s", "-0.5 s", "-1 mon -61.125 s")),
        Type("bit(1)", one_of("0", "1")),
    ]
    return [
        without_misread_values(kind)
        for kind in types.builtin_types(major) + more
        if kind not in types.SYSTEM_TYPES and not UNMAPPED.fullmatch(kind.sql)
    ]


def flat_array_of(element):
    def item(chance):
        if element.sql not in NEVER_NULL_IN_ARRAYS and chance.one_in(8):
            return "NULL"
        return as_element(element.value(chance))

    def array(chance):
        items = [item(chance) for _ in range(chance.randrange(4))]
        bounds = f"[0:{len(items) - 1}]=" if items and chance.one_in(6) else ""
        return bounds + "{" + ",".join(items) + "}"

    return Type(f"{element.sql}[]", array)


def arrays(major):
    return [
        flat_array_of(kind) for kind in scalars(major) if not UNMAPPED_IN_ARRAYS.fullmatch(kind.sql)
    ]
