"""What a database's catalog says of its tables and types."""

from psycopg2.sql import SQL, Composable, Identifier, Literal

from replication.session import Name, Record, Session, name_of

# Tables as an R record would describe them, and a little more.
DESCRIBE = """
    SELECT json_build_object(
        'schema', nspname, 'table', relname, 'oid', c.oid::text, 'partitioned', relkind = 'p',
        'files', ARRAY(SELECT relfilenode FROM pg_class WHERE oid = ANY (
            c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))) ORDER BY oid),
        'pk_name', conname,
        'pk', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid
            AND attnum = ANY (conkey) ORDER BY array_position(conkey, attnum)),
        'columns', ARRAY(
            SELECT json_build_object(
                'name', attname, 'type', format_type(atttypid, atttypmod),
                'typeoid', atttypid::text, 'position', attnum::text, 'optional', NOT attnotnull,
                'default', pg_get_expr(adbin, adrelid),
                'generated', CASE attgenerated::text || attidentity::text WHEN 's' THEN 'stored'
                    WHEN 'a' THEN 'identity always' WHEN 'd' THEN 'identity by default' END)
            FROM pg_attribute LEFT JOIN pg_attrdef
                ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated = 's'
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
            ORDER BY attnum))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'p'
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND {}
    ORDER BY c.oid"""


def source_tables(source: Session, oids: set[str] | None = None) -> list[Record]:
    """The tables that are copied, or those of them that have these OIDs."""
    condition = SQL(
        "relpersistence = 'p' AND nspname NOT IN ('pg_catalog', 'information_schema')"
        " AND coalesce(c.oid = ANY ({}::oid[]), true)"
    ).format(Literal(None if oids is None else list(oids)))
    return [table for (table,) in source.run(DESCRIBE, condition)]


def source_types(source: Session) -> dict[str, Name]:
    """The name of each type that users have made, by its OID."""
    rows = source.run(
        """SELECT t.oid::text, nspname, typname FROM pg_type t
            JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN pg_class c ON c.oid = typrelid
        WHERE (typtype IN ('e', 'd', 'r', 'm') OR relkind = 'c')
            AND nspname NOT IN ('pg_catalog', 'information_schema')"""
    )
    return {oid: (schema, name) for oid, schema, name in rows}


def target_table(target: Session, name: Name) -> Record | None:
    """Needs a transaction. Types are named as the source names them, with no search path."""
    target.run("SET LOCAL search_path = ''")
    condition = SQL("c.oid = to_regclass({})").format(target.text(name))
    table: Record | None = target.value(DESCRIBE, condition)
    target.run("SET LOCAL search_path TO DEFAULT")
    return table


def alone(table: Record) -> Composable:
    """ONLY keeps a statement from the tables that inherit from this one."""
    return SQL("" if table["partitioned"] else "ONLY ") + Identifier(*name_of(table))


def is_computed(column: Record) -> bool:
    return bool(column["generated"] == "stored")
