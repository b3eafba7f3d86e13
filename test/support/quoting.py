"""Quotes names and strings for SQL and for replication commands."""


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


def plain_literal(text):
    """For replication commands, in which a backslash is never special."""
    return "'" + text.replace("'", "''") + "'"


def literal(text):
    """For SQL, whatever standard_conforming_strings is."""
    return "E" + plain_literal(text.replace("\\", "\\\\")) if "\\" in text else plain_literal(text)


def backslashed(text, special):
    """The text with a backslash before each of the special characters."""
    return text.translate({ord(character): "\\" + character for character in special})
