"""Random values as text that the server accepts as input, leaning towards the extreme and odd."""

import json
import math
import string
import struct

PLAIN = string.ascii_lowercase + "ABCXYZ" + string.digits + " "
HEX = "0123456789abcdef"

# As Julian days. The first is a few weeks early, to leave room for rounding and any offset.
LAST_TIMESTAMP_DAY = 109_203_500
LAST_DATE_DAY = 2_147_483_493

# Each side of changes of offset in the time zones that readers choose from.
MOMENTS_OF_CHANGE = [
    *("2024-03-10 06:59:59.999999+00", "2024-03-10 07:00+00"),
    *("2024-11-03 05:59:59+00", "2024-11-03 06:00+00"),
    *("2024-04-06 14:59:59+00", "2024-04-06 15:00+00"),
    *("1883-11-18 16:59:59+00", "1883-11-18 17:00+00", "1972-01-07 00:44:29+00"),
]


def odd_character(chance):
    if chance.one_in(4):
        return chr(chance.randint(1, 31))
    if chance.one_in(3):
        return chance.choice("éßя日€\u2028\ufffd😀")
    return chance.choice('""\\\\\n\t\'/,;{}()[]%*.: \x7f')


def text_of_length(chance, length):
    share_of_odd = 1 / chance.pick(2, 8, 50, 100_000)
    return "".join(
        odd_character(chance) if chance.random() < share_of_odd else plain
        for plain in chance.choices(PLAIN, k=length)
    )


def text(chance, longest=40):
    """Has no NUL, and is rich in what JSON, arrays and SQL must escape."""
    if longest >= 4 and chance.one_in(20):
        return chance.pick("", " ", "NULL", "null", "NaN", "true", "\\x00", "-1")
    return text_of_length(chance, chance.randint(0, longest))


def long_text(chance):
    """At times long enough to be compressed, stored out of line, or both."""
    if not chance.one_in(6):
        return text(chance, 300 if chance.one_in(4) else 40)
    piece = text_of_length(chance, chance.pick(10, 700, 2500, 5000))
    return piece * chance.pick(1, 4) * (300 if len(piece) < 100 else 1)


def bytea(chance):
    size = chance.randrange(6000 if chance.one_in(8) else 40)
    return "\\x" + (bytes(size) if chance.one_in(4) else chance.randbytes(size)).hex()


def json_string(chance):
    return json.dumps(text(chance, 12), ensure_ascii=False)


def json_value(chance, depth=3):
    if depth == 0 or chance.one_in(3):
        if chance.one_in(2):
            return json_string(chance)
        if chance.one_in(2):
            return decimal(chance, 20, 8) + exponent(chance, 70)
        return chance.pick("null", "true", "false", "1e3", "1.50E-7", "-0", r'"\u00e9\/"')
    # In jsonb, every 32nd member is stored with an offset in place of a length.
    count, depth = (70, 0) if chance.one_in(20) else (chance.randrange(5), depth - 1)
    members = [json_value(chance, depth) for _ in range(count)]
    comma = chance.pick(",", ", ", ",\n\t")
    if chance.one_in(2):
        return "[" + comma.join(members) + "]"
    return "{" + comma.join(f"{json_string(chance)}:{member}" for member in members) + "}"


def integer(chance, low, high):
    """Of any number of digits. The range must hold 0."""
    if chance.one_in(6):
        return str(chance.pick(low, high))
    return str(chance.randint(low, high) >> chance.randrange(high.bit_length()))


def decimal(chance, whole_digits, fraction_digits):
    """Finite, with at most so many digits on each side of the point."""
    digits = chance.pick(string.digits, string.digits, "00001", "9")
    whole = chance.string_of(digits, chance.randint(0, whole_digits)).lstrip("0") or "0"
    fraction = chance.string_of(digits, chance.randint(0, fraction_digits))
    return ("-" if chance.one_in(3) else "") + whole + (fraction and f".{fraction}")


def exponent(chance, most):
    return f"e{chance.randint(-most, most)}" if chance.one_in(3) else ""


def numeric(chance, major):
    if major >= 14 and chance.one_in(20):
        return chance.pick("Infinity", "-Infinity")
    if chance.one_in(8):
        return chance.pick("NaN", "0", "0.000", "1e300", "-1e-300", "1e1000")
    digits = chance.pick(4, 4, 12, 12, 20, 20, 70, 300)
    return decimal(chance, digits, digits) + exponent(chance, 300)


def floating(chance, layout):
    """The layout is that of the module struct: "f" for real, and "d" for double precision."""
    if chance.one_in(5):
        return chance.pick(
            *("0", "-0", "NaN", "Infinity", "-Infinity", "1e15", "1e16", "1e-4", "1e-5"),
            *("100000", "1000000", "1.4e-45", "3.4028235e38"),
        )
    (number,) = struct.unpack(layout, chance.randbytes(struct.calcsize(layout)))
    if math.isfinite(number) and chance.one_in(3):
        return repr(number)
    # A short decimal has a writer of its own, which its neighbours must miss.
    short = decimal(chance, *chance.pick((8, 6), (12, 5)))
    if float(short) != 0 and chance.one_in(3):
        return repr(math.nextafter(float(short), chance.pick(-math.inf, math.inf)))
    return short


def clock_time(chance):
    decimals = chance.string_of(string.digits, chance.randrange(7))
    clock = f"{chance.randrange(24):02}:{chance.randrange(60):02}:{chance.randrange(60):02}"
    return clock + (decimals and f".{decimals}")


def utc_offset(chance):
    return chance.pick("+00", "+00", "-08", "+05:30", "+15:59", "-15:59", "-00:44:30")


def dated(chance, rest="", last_day=LAST_TIMESTAMP_DAY):
    """A day in any era, followed by the rest of a value."""
    if chance.one_in(2):  # Julian days reach every day of every month
        low, high = chance.pick(*[(2_400_000, 2_490_000)] * 2, (9, 1_800_000), (9, last_day))
        return f"J{chance.randint(low, high)}{rest}"
    era = " BC" if chance.one_in(10) else ""
    year = chance.randint(1, 4700) if era or chance.one_in(6) else chance.randint(1900, 2100)
    if not era and chance.one_in(12):
        year = chance.randint(9999, 294_000)
    return f"{year:04}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}{rest}{era}"


def date(chance):
    if not chance.one_in(6):
        return dated(chance, last_day=LAST_DATE_DAY)
    return chance.pick(
        *("infinity", "-infinity", "4714-11-24 BC", "5874897-12-31"),
        *("0001-01-01", "0001-12-31 BC", "2000-02-29", "1999-12-31"),
    )


def time(chance):
    if chance.one_in(8):
        return chance.pick("00:00", "24:00", "23:59:59.999999")
    return clock_time(chance)


def timetz(chance):
    return time(chance) + utc_offset(chance)


def timestamp(chance):
    if not chance.one_in(6):
        return dated(chance, f" {clock_time(chance)}")
    return chance.pick(
        *("infinity", "-infinity", "4714-11-25 00:00 BC", "294276-12-30 23:59:59.999999"),
        *("1999-12-31 23:59:59.999999", "2000-01-01 00:00", "1970-01-01 00:00"),
    )


def timestamptz(chance):
    if chance.one_in(3):
        return timestamp(chance)
    if chance.one_in(4):
        return chance.choice(MOMENTS_OF_CHANGE)
    return dated(chance, f" {clock_time(chance)}{utc_offset(chance)}")


def interval(chance):
    microseconds = integer(chance, -99_999_999, 99_999_999) if chance.one_in(2) else 0
    units = [unit for unit in ("years", "months", "days", "hours", "minutes") if chance.one_in(2)]
    parts = [f" {integer(chance, -99_999, 99_999)} {unit}" for unit in units]
    return f"{microseconds} microseconds" + "".join(parts)
