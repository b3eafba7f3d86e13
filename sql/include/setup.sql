\set ECHO none
-- Gives a suite the slot "regress" and short ways to read it. teardown.sql removes all that the
-- suite then creates, so suites can run alone or in any order.

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
CREATE ROLE regress_wal2json SUPERUSER;
SET ROLE regress_wal2json;

-- Every message since the last consume().
CREATE FUNCTION peek(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM pg_logical_slot_peek_changes('regress', NULL, NULL, VARIADIC options)
$$;

-- The same in one format, without what only marks a transaction.
CREATE FUNCTION format1(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM public.peek(VARIADIC options) data WHERE data NOT LIKE '%"change":[]}'
$$;
CREATE FUNCTION format2(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT public.peek(VARIADIC '{format-version, 2, include-transaction, off}' || options)
$$;

-- For each record of format 2, only its action and table.
CREATE FUNCTION outline(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT concat(record->>'action', ' ', record->>'schema', '.', record->>'table')
  FROM public.format2(VARIADIC options) data, CAST(data AS json) record
$$;

CREATE PROCEDURE consume() LANGUAGE sql AS $$
  SELECT count(*) FROM pg_logical_slot_get_changes('regress', NULL, NULL, 'actions', '')
$$;

SELECT FROM pg_create_logical_replication_slot('regress', 'wal2json');
\set ECHO all
