"""Statements that turn records into rows. The server does all the parsing of values."""

from collections.abc import Collection

from psycopg2.sql import SQL, Composable, Identifier, Literal

from replication.catalog import alone
from replication.session import Record, Session, commas, in_parentheses, name_of


def writable_columns(table: Record) -> list[str]:
    return [each["name"] for each in table["columns"] if each["position"] not in table["computed"]]


def select_values(
    row: Composable, texts: Composable, types: dict[str, str], as_text: Collection[str]
) -> Composable:
    """A query for the fields of the JSON object `row`; for those in `as_text`, of `texts`."""
    if not types:
        return SQL("SELECT")
    values = commas(
        SQL("({} ->> {})::{} AS {}").format(texts, Literal(name), SQL(type_), Identifier(name))
        if name in as_text
        else Identifier("r", name)
        for name, type_ in types.items()
    )
    fields = commas(
        SQL("{} {}").format(Identifier(name), SQL("json" if name in as_text else type_))
        for name, type_ in types.items()
    )
    query = SQL("SELECT {} FROM json_populate_record(NULL::record, {}) AS r ({})")
    return query.format(values, row, fields)


def select_part(
    table: Record, line: Composable, part: str, names: Collection[str], as_text: Collection[str]
) -> Composable:
    """A query for a record's `new`, `old` or `key`."""
    row, texts = (SQL("{} -> {}").format(line, Literal(key)) for key in (part, f"{part}_text"))
    types = {each["name"]: each["type"] for each in table["columns"] if each["name"] in names}
    return select_values(row, texts, types, as_text)


def insert_into(table: Record, unchanged: Collection[str] = ()) -> Composable:
    """Lacks its FROM list, in which n is the new row and o the old one."""
    columns = writable_columns(table)
    return SQL("INSERT INTO {} {} OVERRIDING SYSTEM VALUE SELECT {}").format(
        Identifier(*name_of(table)),
        in_parentheses(columns),
        commas(Identifier("o" if name in unchanged else "n", name) for name in columns),
    )


def change_row(target: Session, table: Record, record: Record, line: str) -> bool:
    """Applies an I, U or D record. Says whether the target had the row to change."""

    def values(part: str) -> Composable:
        json = SQL("{}::json").format(Literal(line))
        return select_part(table, json, part, record[part], record.get(f"{part}_text", {}))

    def delete() -> Composable:
        part = "key" if "key" in record else "old"  # with neither, the table is stale
        ours, theirs = (commas(Identifier(t, name) for name in record[part]) for t in "to")
        # Whole rows are compared as text: not every type has =, and 1.0 is not 1.00.
        match = "({0}) = ({1})" if part == "key" else "ROW({0})::text = ROW({1})::text"
        return SQL(
            "DELETE FROM {0} WHERE (tableoid, ctid) ="
            " (SELECT t.tableoid, t.ctid FROM {0} t, ({1}) o WHERE {2} LIMIT 1) RETURNING ctid, *"
        ).format(alone(table), values(part), SQL(match).format(ours, theirs))

    insert = insert_into(table, record.get("unchanged", ()))
    if record["action"] == "I":
        target.run("{} FROM ({}) n", insert, values("new"))
    elif record["action"] == "D":
        target.run("{}", delete())
    else:  # UPDATE could not set an identity column
        target.run("WITH o AS ({}) {} FROM ({}) n, o", delete(), insert, values("new"))
    return bool(target.cursor.rowcount == 1)


def delete_rows(target: Session, table: Record) -> None:
    """Unlike TRUNCATE, this works on a table that foreign keys refer to."""
    target.run("DELETE FROM {}", alone(table))


def missing_value(target: Session, column: Record, line: str, index: int) -> str | None:
    """The text of what a column of an R record holds in the rows that are older than it."""
    if "missing_text" in column or "missing" not in column:
        return column.get("missing_text")
    row = SQL("{}::json -> 'columns' -> {}").format(Literal(line), Literal(index))
    query = select_values(row, row, {"missing": column["type"]}, ())
    return str(target.value("SELECT concat(missing) FROM ({}) m", query))
