-- include-truncate has format 1 send a change for each truncated table.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
CREATE FUNCTION pg_temp.peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC options)
$$;
CREATE TABLE orders (id int PRIMARY KEY);
CREATE TABLE "order ""lines""" (id int REFERENCES orders);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
BEGIN;
TRUNCATE orders CASCADE;
INSERT INTO orders VALUES (1);
COMMIT;
TRUNCATE "order ""lines""";

-- Without the option there is none, even if actions asks for it.
SELECT pg_temp.peek('actions', 'insert, truncate');

SELECT pg_temp.peek('include-truncate', 'on');
SELECT pg_temp.peek('include-truncate', 'on', 'write-in-chunks', 'on', 'include-schemas', 'off');

-- The filters apply.
SELECT pg_temp.peek('include-truncate', 'on', 'actions', 'insert');
SELECT pg_temp.peek('include-truncate', 'on', 'actions', 'truncate', 'add-tables', 'public.orders',
  'include-empty-transaction', 'off', 'pretty-print', 'on');

-- The other formats need no option.
SELECT pg_temp.peek('format-version', '2', 'actions', 'truncate', 'include-transaction', 'off');
SELECT pg_temp.peek('format-version', '2', 'include-truncate', 'on');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE orders, "order ""lines""";
