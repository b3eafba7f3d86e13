-- include-null-keys keeps the NULL columns of an old row in format 1's oldkeys.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
CREATE FUNCTION pg_temp.peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC options)
$$;
CREATE TABLE whole (a int, b text);
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE keyed (id int PRIMARY KEY, b text);
INSERT INTO whole VALUES (1, NULL);
INSERT INTO keyed VALUES (1, NULL);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
UPDATE whole SET a = NULL;
DELETE FROM whole;
DELETE FROM keyed;

SELECT pg_temp.peek('include-null-keys', 'off');

-- A column that is no part of the key is still left out.
SELECT pg_temp.peek('include-null-keys', 'on');
SELECT pg_temp.peek('include-null-keys', 'on', 'include-type-oids', 'on', 'pretty-print', 'on',
  'actions', 'delete', 'add-tables', '*.whole', 'include-empty-transaction', 'off');

-- Format 2 always keeps them.
SELECT pg_temp.peek('format-version', '2', 'include-transaction', 'off');
SELECT pg_temp.peek('format-version', '2', 'include-null-keys', 'on');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE whole, keyed;
