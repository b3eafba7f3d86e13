"""Gives the target the types that an R record's typeinfo describes."""

from dataclasses import dataclass

from psycopg2.sql import SQL, Identifier, Literal

from replication.session import Name, Record, Session, commas, spare_name
from replication.state import State

FIRST_USER_OID = 16384

# The tables that hold a type, at any depth.
USERS = """
    WITH RECURSIVE used (type) AS (
        SELECT {}::regtype::oid
        UNION SELECT coalesce(reltype, objid) FROM used
            JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid = type
            LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid
        WHERE classid IN ('pg_type'::regclass, 'pg_class'::regclass))
    SELECT nspname, relname FROM used
        JOIN pg_class ON reltype = type JOIN pg_namespace n ON n.oid = relnamespace"""


@dataclass
class Types:
    target: Session
    state: State

    def follow(self, described: Record) -> None:
        """Takes anything that has `type`, `typeoid` and maybe `typeinfo`, such as a column."""
        info = described.get("typeinfo")
        if not info or int(described["typeoid"]) < FIRST_USER_OID:
            return
        parts = [info[key] for key in ("base", "element", "subtype") if key in info]
        for part in parts + info.get("fields", []):
            self.follow(part)
        if info["kind"] == "array":
            return
        schema, type_name = self.target.value("SELECT parse_ident({})", Literal(described["type"]))
        name = schema, type_name
        if self.is_row_type(name):
            return  # it changes with its table
        self.give_name(described["typeoid"], name)
        if not self.exists(name):
            self.create(name, info)
        elif info["kind"] == "enum":
            self.follow_labels(name, info["labels"])
        elif info["kind"] == "composite":
            self.follow_fields(name, info["fields"])

    def exists(self, name: Name) -> bool:
        return bool(self.target.value("SELECT to_regtype({})", self.target.text(name)))

    def is_row_type(self, name: Name) -> bool:
        query = "SELECT relkind NOT IN ('c', 'i', 'I') FROM pg_class WHERE oid = to_regclass({})"
        return bool(self.target.value(query, self.target.text(name)))

    def give_name(self, oid: str, name: Name) -> None:
        names = self.state.types
        if names.get(oid) == name:
            return
        for other in [other for other in names if names[other] == name]:
            self.give_name(other, spare_name(name))
        if oid in names and self.exists(names[oid]) and not self.exists(name):
            self.target.rename("TYPE", names[oid], name)
        names[oid] = name

    def create(self, name: Name, info: Record) -> None:
        """A type's name is SQL as it stands: the source has quoted it."""
        self.target.run("CREATE SCHEMA IF NOT EXISTS {}", Identifier(name[0]))
        match info["kind"]:
            case "enum":
                template, body = "TYPE {} AS ENUM ({})", commas(map(Literal, info["labels"]))
            case "domain":
                template, body = "DOMAIN {} AS {}", SQL(info["base"]["type"])
            case "composite":
                fields = (Identifier(f["name"]) + SQL(" " + f["type"]) for f in info["fields"])
                template, body = "TYPE {} AS ({})", commas(fields)
            case "range":
                template, body = "TYPE {} AS RANGE (subtype = {})", SQL(info["subtype"]["type"])
            case _:
                return  # a multirange comes with its range
        self.target.run(f"CREATE {template}", Identifier(*name), body)

    def follow_labels(self, name: Name, labels: list[str]) -> None:
        """No label can be dropped, so one that the source lacks stays, unless it was renamed."""
        query = "SELECT enumlabel FROM pg_enum WHERE enumtypid = {}::regtype ORDER BY enumsortorder"
        ours = [label for (label,) in self.target.run(query, self.target.text(name))]
        alter = SQL("ALTER TYPE {}").format(Identifier(*name))
        for index, label in reversed(list(enumerate(labels))):
            if label in ours:
                continue
            if len(ours) == len(labels) and ours[index] not in labels:
                old = Literal(ours[index])
                self.target.run("{} RENAME VALUE {} TO {}", alter, old, Literal(label))
                self.mark_users_stale(name)
            elif label == labels[-1]:
                self.target.run("{} ADD VALUE {}", alter, Literal(label))
            else:
                following = Literal(labels[index + 1])
                self.target.run("{} ADD VALUE {} BEFORE {}", alter, Literal(label), following)

    def follow_fields(self, name: Name, fields: list[Record]) -> None:
        """Fields have no OIDs, so those from the first difference on are made anew."""
        ours = self.target.run(
            """SELECT attname, atttypid FROM pg_attribute
            WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
            self.target.text(name),
        )
        theirs = self.target.run(
            "SELECT name, type::oid FROM unnest({}::text[], {}::text[]::regtype[]) f (name, type)",
            *(Literal([field[key] for field in fields]) for key in ("name", "type")),
        )
        same = max(count for count in range(len(ours) + 1) if ours[:count] == theirs[:count])
        alter = SQL("ALTER TYPE {}").format(Identifier(*name))
        for field_name, _ in ours[same:]:
            self.target.run("{} DROP ATTRIBUTE {} CASCADE", alter, Identifier(field_name))
            self.mark_users_stale(name)
        for field in fields[same:]:
            added = Identifier(field["name"]), SQL(field["type"])
            self.target.run("{} ADD ATTRIBUTE {} {} CASCADE", alter, *added)

    def mark_users_stale(self, name: Name) -> None:
        for user in self.target.run(USERS, self.target.text(name)):
            if table := self.state.table_named(user):
                self.state.mark_stale(table, f"type {name[1]} has changed")
