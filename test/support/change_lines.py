"""The output of pgoutput and of each format, reduced to one line of text for each change:

U public.t new(id=2 name=NULL) old(id=1)
"""

import io
import json


def change_line(action, table, new=(), old=()):
    """Each row is pairs of a name and a value."""

    def cells(row):
        return " ".join(f"{name}={'NULL' if value is None else value}" for name, value in row)

    return f"{action} {table} new({cells(new)}) old({cells(old)})"


def table_of(change):
    return f"{change['schema']}.{change['table']}"


def format_1_lines(document):
    def row(holder, kind):
        return zip(holder.get(f"{kind}names", ()), holder.get(f"{kind}values", ()), strict=True)

    for change in document["change"]:
        new, old = row(change, "column"), row(change.get("oldkeys", {}), "key")
        yield change_line(change["kind"][0].upper(), table_of(change), new, old)


def format_2_lines(record):
    def row(field):
        return [(column["name"], column["value"]) for column in record.get(field, ())]

    if "table" in record:
        yield change_line(record["action"], table_of(record), row("columns"), row("identity"))


def format_3_lines(record):
    for table in record.get("tables", ()):
        yield change_line("T", table_of(table))
    if "table" in record and record["action"] != "R":
        new, old = record.get("new", {}), record.get("old", record.get("key", {}))
        yield change_line(record["action"], table_of(record), new.items(), old.items())


def json_lines(texts, version):
    """Reads messages in any of our formats, whose values are all strings, integers or null."""
    lines_of = {1: format_1_lines, 2: format_2_lines, 3: format_3_lines}[version]
    return [line for text in texts for line in lines_of(json.loads(text))]


class Packet(io.BytesIO):
    """A message in version 1 of the logical replication protocol."""

    UNCHANGED = object()  # in place of a TOAST value

    def letter(self):
        return self.read(1).decode()

    def number(self, size):
        return int.from_bytes(self.read(size))

    def text(self):
        return b"".join(iter(lambda: self.read(1), b"\0")).decode()

    def relation(self):
        """Its name, and for each column's name whether that is of the identity."""
        name, columns = f"{self.text()}.{self.text()}", {}
        self.letter()  # the kind of identity
        for _ in range(self.number(2)):
            is_identity = self.number(1) != 0
            columns[self.text()] = is_identity
            self.read(8)  # the type and its modifier
        return name, columns

    def value(self):
        kind = self.letter()
        if kind == "t":
            return self.read(self.number(4)).decode()
        return {"n": None, "u": self.UNCHANGED}[kind]

    def change(self, action, table, columns, fills):
        before, after = {}, {}
        for kind in iter(self.letter, ""):
            values = [self.value() for _ in range(self.number(2))]
            (after if kind == "N" else before).update(zip(columns, values, strict=True))
        identity = [name for name in columns if columns[name] and action != "I"]
        old = {name: (before or after)[name] for name in identity}
        if fills:
            after |= {name: old[name] for name in identity if after.get(name) is self.UNCHANGED}
        new = [(name, value) for name, value in after.items() if value is not self.UNCHANGED]
        return change_line(action, table, new, old.items())


def pgoutput_lines(messages, fills):
    """With `fills`, an update's unchanged TOAST values are taken from its old row."""
    relations, lines = {}, []
    for packet in map(Packet, messages):
        match packet.letter():
            case "R":
                oid = packet.number(4)
                relations[oid] = packet.relation()
            case "T":
                count = packet.number(4)
                packet.read(1)  # CASCADE and RESTART IDENTITY
                lines += [change_line("T", relations[packet.number(4)][0]) for _ in range(count)]
            case "I" | "U" | "D" as action:
                lines.append(packet.change(action, *relations[packet.number(4)], fills))
    return lines
