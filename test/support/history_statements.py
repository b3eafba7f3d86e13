"""The objects that a history starts with, and the DDL that it draws from."""

ROLES = ("history_ann", "history_bob")

# Every table has `id` and `zone`. A table's comment is the zone that its rows must have.
OBJECTS = """
    CREATE SCHEMA a; CREATE SCHEMA b;
    CREATE TYPE a.mood AS ENUM ('sad', 'glad');
    CREATE TYPE public.size AS ENUM ('small', 'large');
    CREATE DOMAIN b.amount AS numeric(12, 2);
    CREATE DOMAIN a.feeling AS a.mood;
    CREATE TYPE b.point AS (x int, mood a.mood);
    CREATE TYPE public.address AS (street text, at b.point);
    CREATE SEQUENCE a.counter;
    CREATE FUNCTION b.answer() RETURNS int LANGUAGE sql AS 'SELECT 42';
    CREATE COLLATION b.plain (locale = 'C');

    CREATE TABLE b.shapes (id int PRIMARY KEY, zone int, size public.size);
    CREATE TABLE a.users (
        id int PRIMARY KEY, zone int, pw text DEFAULT lower('X' COLLATE b.plain),
        home public.address, mood a.mood DEFAULT 'glad', serial int DEFAULT nextval('a.counter'));
    CREATE TABLE public.orders (
        id int PRIMARY KEY, zone int, total b.amount DEFAULT b.answer(), places public.address[],
        shape b.shapes, feeling a.feeling, sizes public.size[]);
    CREATE TABLE b.names (
        id int NOT NULL, zone int, who regrole, place regnamespace, kind regtype, at b.point);
    CREATE UNIQUE INDEX identity ON b.names (id);
    ALTER TABLE b.names REPLICA IDENTITY USING INDEX identity;

    CREATE TABLE public.events (id int, zone int, pw text, at b.point, PRIMARY KEY (id, zone))
        PARTITION BY LIST (zone);
    CREATE TABLE a.early PARTITION OF public.events FOR VALUES IN (1, 2) PARTITION BY LIST (zone);
    CREATE TABLE a.first PARTITION OF a.early FOR VALUES IN (1);
    CREATE TABLE b.second PARTITION OF a.early FOR VALUES IN (2);
    CREATE TABLE public.third PARTITION OF public.events FOR VALUES IN (3);
    CREATE TABLE b.fourth (at b.point, pw text, zone int, id int, PRIMARY KEY (id, zone));
    COMMENT ON TABLE a.first IS '1'; COMMENT ON TABLE b.second IS '2';
    COMMENT ON TABLE public.third IS '3'; COMMENT ON TABLE b.fourth IS '4';

    CREATE PUBLICATION listed FOR TABLE a.users, public.orders, public.third;
    CREATE PUBLICATION by_root FOR TABLE public.events, b.shapes WITH (publish_via_partition_root);
    CREATE PUBLICATION everything FOR ALL TABLES"""

_OURS = "oid >= 16384"
_RELATIONS = f"""SELECT oid::regclass::text FROM pg_class
    WHERE {_OURS} AND relpersistence = 'p' AND relnamespace <> 'pg_toast'::regnamespace"""
_TYPES = f"SELECT oid::regtype::text FROM pg_type WHERE {_OURS}"
_FIELDS = "SELECT attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped AND attrelid ="
_PARENT = "SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = '{leaf}'::regclass"
_UNLOCKED = """oid NOT IN (SELECT relation FROM pg_locks WHERE relation IS NOT NULL
    AND mode ~ '^(Share|ShareRowExclusive|AccessExclusive)Lock'
    AND pid IS DISTINCT FROM pg_backend_pid())"""

# For each blank of a template, the query that lists what may fill it. {other_x} is another {x},
# and {n} is a new number.
CHOICES = {
    "schema": "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_)'",
    # Names recur, so that filters and the reader's search_path match now one schema, now another.
    "free_schema": """SELECT unnest(ARRAY['a', 'b', 'c', 'public', 'postgres'])
        EXCEPT SELECT nspname FROM pg_namespace""",
    "role": f"SELECT unnest(ARRAY{list(ROLES)})",
    "enum": f"{_TYPES} AND typtype = 'e'",
    "label": "SELECT enumlabel FROM pg_enum WHERE enumtypid = '{enum}'::regtype",
    "domain": f"{_TYPES} AND typtype = 'd'",
    "composite": f"{_RELATIONS} AND relkind = 'c'",
    "attribute": f"{_FIELDS} '{{composite}}'::regclass",
    "type": f"{_TYPES} AND typtype IN ('e', 'd') UNION {_RELATIONS} AND relkind = 'c'",
    "added_type": f"{_TYPES} AND typname ~ '^(enum|domain)_'",
    "type_name": "SELECT typname FROM pg_type WHERE oid = '{type}'::regtype",
    "scalar": f"{_TYPES} AND typtype IN ('e', 'd') UNION VALUES ('int'), ('text'), ('jsonb')",
    "function": f"SELECT oid::regprocedure::text FROM pg_proc WHERE {_OURS}",
    "sequence": f"{_RELATIONS} AND relkind = 'S'",
    "collation": f"""SELECT collnamespace::regnamespace || '.' || collname FROM pg_collation
        WHERE {_OURS}""",
    "table": f"{_RELATIONS} AND relkind IN ('r', 'p')",
    "top_table": f"{_RELATIONS} AND relkind = 'r' AND obj_description(oid, 'pg_class') IS NULL",
    "column": f"{_FIELDS} '{{top_table}}'::regclass AND attname NOT IN ('id', 'zone')",
    "index": f"{_RELATIONS} AND relkind = 'i'",
    "plain_index": f"""{_RELATIONS} AND relkind = 'i'
        AND oid NOT IN (SELECT conindid FROM pg_constraint)""",
    "leaf": f"{_RELATIONS} AND relkind = 'r' AND relispartition",
    "parent": _PARENT,
    "pending": """SELECT inhparent::regclass || ' DETACH PARTITION ' || inhrelid::regclass
        FROM pg_inherits WHERE inhdetachpending""",
    "partitioned": f"{_RELATIONS} AND relkind = 'p'",
    "root": f"{_RELATIONS} AND relkind = 'p' AND NOT relispartition",
    "loose": f"{_RELATIONS} AND NOT relispartition AND obj_description(oid, 'pg_class') > ''",
    "loose_zone": "SELECT obj_description('{loose}'::regclass, 'pg_class')",
    "publication": "VALUES ('listed'), ('by_root')",
    "published": """SELECT prrelid::regclass::text FROM pg_publication_rel
        JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '{publication}'""",
    "boolean": "VALUES ('true'), ('false')",
    # Where a row goes: `target` is the statement's table, and `holder` the one that stores it.
    "holder": f"{_RELATIONS} AND relkind = 'r' AND {_UNLOCKED}",
    "target": """SELECT '{holder}'
        UNION SELECT coalesce(pg_partition_root('{holder}'), '{holder}')::text""",
    "zone": "SELECT coalesce(obj_description('{holder}'::regclass, 'pg_class'), '0')",
}

_DDL = [
    # Types of every kind
    "ALTER TYPE {type} RENAME TO type_{n}",
    "ALTER TYPE {type} SET SCHEMA {schema}",
    "ALTER TYPE {type} OWNER TO {role}",
    "GRANT USAGE ON TYPE {type} TO {role}",
    "CREATE DOMAIN {schema}.{type_name} AS int",
    "DROP TYPE {added_type} CASCADE",
    # Enums and domains
    "CREATE TYPE {schema}.enum_{n} AS ENUM ('one', 'two')",
    "ALTER TYPE {enum} ADD VALUE 'label_{n}'",
    "ALTER TYPE {enum} RENAME VALUE '{label}' TO 'label_{n}'",
    "CREATE DOMAIN {schema}.domain_{n} AS {scalar}",
    "ALTER DOMAIN {domain} SET DEFAULT NULL",
    "ALTER DOMAIN {domain} ADD CONSTRAINT check_{n} CHECK (true) NOT VALID",
    # Composites
    "ALTER TYPE {composite} ADD ATTRIBUTE field_{n} {scalar}",
    """CREATE TYPE {schema}.enum_{n} AS ENUM ('new');
       ALTER TYPE {composite} ADD ATTRIBUTE field_{n} {schema}.enum_{n}""",
    "ALTER TYPE {composite} RENAME ATTRIBUTE {attribute} TO field_{n}",
    "ALTER TYPE {composite} DROP ATTRIBUTE {attribute}, ADD ATTRIBUTE field_{n} {scalar}",
    # Tables, of which one is the row type of another's column
    "ALTER TABLE {top_table} ADD column_{n} {type}",
    "ALTER TABLE {top_table} ADD column_{n} int DEFAULT {n}",
    "ALTER TABLE {top_table} DROP {column}",
    "ALTER TABLE {top_table} RENAME {column} TO column_{n}",
    "ALTER TABLE {top_table} ALTER zone SET DEFAULT {function} + nextval('{sequence}')",
    "ALTER TABLE {root} ADD column_{n} int DEFAULT {n}",
    "ALTER TABLE {table} RENAME TO table_{n}",
    "ALTER TABLE {table} SET SCHEMA {schema}",
    "ALTER TABLE {table} REPLICA IDENTITY FULL",
    "ALTER TABLE {table} ALTER id SET STATISTICS {n}",
    "GRANT SELECT ON {table} TO {role}",
    "ANALYZE {table}",
    "TRUNCATE {table}",
    "CREATE TABLE {schema}.table_{n} (id int PRIMARY KEY, zone int, pw text, value {type})",
    "CREATE TEMP TABLE scratch (id int PRIMARY KEY, value text) ON COMMIT DROP",
    # Schemas and roles
    "CREATE SCHEMA {free_schema}",
    "CREATE SCHEMA schema_{n}; ALTER TABLE {table} SET SCHEMA schema_{n}",
    "CREATE SCHEMA schema_{n}; ALTER TYPE {type} SET SCHEMA schema_{n}",
    "ALTER SCHEMA {schema} RENAME TO {free_schema}",
    "ALTER SCHEMA {schema} RENAME TO schema_{n}",
    """ALTER SCHEMA {schema} RENAME TO spare; ALTER SCHEMA {other_schema} RENAME TO {schema};
       ALTER SCHEMA spare RENAME TO {other_schema}""",
    "ALTER SCHEMA {schema} OWNER TO {role}",
    "GRANT USAGE ON SCHEMA {schema} TO {role}",
    "DROP SCHEMA {schema}",
    "GRANT {role} TO {other_role}; REVOKE {role} FROM {other_role}",
    """ALTER ROLE {role} RENAME TO spare; ALTER ROLE {other_role} RENAME TO {role};
       ALTER ROLE spare RENAME TO {other_role}""",
    "ALTER ROLE {role} CONNECTION LIMIT {n}",
    # What defaults name
    "ALTER FUNCTION {function} RENAME TO function_{n}",
    "ALTER FUNCTION {function} SET SCHEMA {schema}",
    "CREATE OR REPLACE FUNCTION {function} RETURNS int LANGUAGE sql AS 'SELECT {n}'",
    "ALTER SEQUENCE {sequence} RENAME TO sequence_{n}",
    "ALTER SEQUENCE {sequence} SET SCHEMA {schema}",
    "ALTER COLLATION {collation} RENAME TO collation_{n}",
    # Indexes
    "ALTER INDEX {index} RENAME TO index_{n}",
    "CREATE UNIQUE INDEX CONCURRENTLY index_{n} ON {top_table} (id)",
    "REINDEX INDEX CONCURRENTLY {index}",
    "DROP INDEX CONCURRENTLY {plain_index}",
    """CREATE UNIQUE INDEX index_{n} ON {top_table} (id);
       ALTER TABLE {top_table} REPLICA IDENTITY USING INDEX index_{n}""",
    # Partitions
    "ALTER TABLE {root} ATTACH PARTITION {loose} FOR VALUES IN ({loose_zone})",
    """CREATE TABLE {schema}.table_{n} (LIKE {root}); COMMENT ON TABLE {schema}.table_{n} IS '{n}';
       ALTER TABLE {root} ATTACH PARTITION {schema}.table_{n} FOR VALUES IN ({n})""",
    "ALTER TABLE {parent} DETACH PARTITION {leaf}",
    "ALTER TABLE {partitioned} RENAME TO table_{n}",
    # Publications, whose names always exist because readers ask for them
    "ALTER PUBLICATION {publication} ADD TABLE {table}",
    "ALTER PUBLICATION {publication} DROP TABLE {published}",
    "ALTER PUBLICATION {publication} SET TABLE {table}, {other_table}",
    "ALTER PUBLICATION {publication} SET (publish = 'insert')",
    "ALTER PUBLICATION {publication} SET (publish = 'insert, update, delete, truncate')",
    "ALTER PUBLICATION {publication} SET (publish_via_partition_root = {boolean})",
    "ALTER PUBLICATION {publication} OWNER TO {role}",
    "DROP PUBLICATION {publication}; CREATE PUBLICATION {publication} FOR TABLE {table}, {root}",
    "DROP PUBLICATION everything; CREATE PUBLICATION everything FOR ALL TABLES",
    """ALTER PUBLICATION listed RENAME TO spare; ALTER PUBLICATION by_root RENAME TO listed;
       ALTER PUBLICATION spare RENAME TO by_root""",
]

_DDL_SINCE = {
    14: [
        "ALTER TABLE {parent} DETACH PARTITION {leaf} CONCURRENTLY",
        "ALTER TABLE {pending} FINALIZE",
    ],
    15: [
        "ALTER PUBLICATION {publication} ADD TABLES IN SCHEMA {schema}",
        "ALTER PUBLICATION {publication} SET TABLE {root}, {top_table} WHERE (id % 20 < 10)",
        "ALTER PUBLICATION {publication} SET TABLE {root}, {top_table} (id, {column})",
    ],
}


def ddl_templates(major):
    """Those that this major version understands."""
    newer = [template for since, more in _DDL_SINCE.items() if major >= since for template in more]
    return [" ".join(template.split()) for template in _DDL + newer]
