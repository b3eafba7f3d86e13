-- The options that say more, or less, about each column.
\i sql/include/setup.sql

CREATE TABLE t (id int PRIMARY KEY, dropped int, code varchar(5) DEFAULT 'a');
ALTER TABLE t DROP dropped;
INSERT INTO t VALUES (1);
CALL consume();
UPDATE t SET id = 2;

PREPARE both_formats(text[]) AS SELECT format1(VARIADIC $1) UNION ALL SELECT format2(VARIADIC $1);
EXECUTE both_formats('{include-schemas, off}');
EXECUTE both_formats('{include-types, off}');
EXECUTE both_formats('{include-typmod, off}');
EXECUTE both_formats('{include-type-oids, on}');
EXECUTE both_formats('{include-column-positions, on}');
EXECUTE both_formats('{include-not-null, on}');
EXECUTE both_formats('{include-default, on}');
EXECUTE both_formats('{include-pk, on}');

-- All of them, to show their order; and with types off, which takes nothing else away.
\set everything 'include-type-oids, on, include-column-positions, on, include-not-null, on, include-default, on, include-pk, on'
EXECUTE both_formats(('{' || :'everything' || '}')::text[]);
EXECUTE both_formats(('{' || :'everything' || ', include-types, off}')::text[]);
CALL consume();

-- With no primary key.
CREATE TABLE keyless (id int);
INSERT INTO keyless VALUES (1);
EXECUTE both_formats('{include-pk, on}');
CALL consume();

-- Defaults are escaped. Generated and identity columns have none.
CREATE TABLE "Big" (
  id serial,
  doc jsonb DEFAULT '{"a":1}',
  note text DEFAULT E'a\\b\nc',
  twice int GENERATED ALWAYS AS (id * 2) STORED,
  n int GENERATED ALWAYS AS IDENTITY
);
INSERT INTO "Big" DEFAULT VALUES;
EXECUTE both_formats('{include-default, on, include-types, off}');

\i sql/include/teardown.sql
