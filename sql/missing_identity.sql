-- missing-identity decides about an UPDATE or DELETE whose row cannot be identified.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
CREATE FUNCTION pg_temp.peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC options)
  WHERE data LIKE '%"table"%' OR data NOT LIKE '{"action"%'
$$;
SET wal2json.options = 'include-types=off include-schemas=off include-transaction=off include-relations=off';
CREATE TABLE keyed (id int PRIMARY KEY);
CREATE TABLE keyless (id int);
CREATE TABLE unsaid (id int PRIMARY KEY);
ALTER TABLE unsaid REPLICA IDENTITY NOTHING;
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
INSERT INTO keyed VALUES (1);
INSERT INTO unsaid VALUES (1);
INSERT INTO deferred VALUES (1);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
BEGIN;
INSERT INTO keyless VALUES (1);
UPDATE keyless SET id = 2;
DELETE FROM keyless;
UPDATE unsaid SET id = 2;
DELETE FROM deferred;
DELETE FROM keyed;
COMMIT;

-- By default such a change is dropped with a warning.
SELECT pg_temp.peek('format-version', '1');
SELECT pg_temp.peek('format-version', '2');
SELECT pg_temp.peek('format-version', '2', 'missing-identity', 'warn');

-- emit sends it without an identity, as format 3 does unless told otherwise.
SELECT pg_temp.peek('missing-identity', 'emit', 'write-in-chunks', 'on');
SELECT pg_temp.peek('missing-identity', ' EMIT ', 'format-version', '2');
SELECT pg_temp.peek('format-version', '3');
SELECT pg_temp.peek('format-version', '3', 'missing-identity', 'warn');

-- error stops there, and consumes nothing.
SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL, 'missing-identity', 'error');
\echo :SQLSTATE
SELECT pg_temp.peek('missing-identity', 'error', 'format-version', '2', 'actions', 'delete');
SELECT pg_temp.peek('missing-identity', 'error', 'format-version', '3');

-- A change that is filtered out is neither an error nor a warning.
SELECT pg_temp.peek('missing-identity', 'error', 'actions', 'insert');
SELECT pg_temp.peek('missing-identity', 'error', 'add-tables', 'public.keyed');

SELECT pg_temp.peek('missing-identity', 'ignore');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE keyed, keyless, unsaid, deferred;
