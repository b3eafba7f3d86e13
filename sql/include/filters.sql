\set ECHO none
-- In place of setup.sql, for suites that make the slot "slot" themselves, after their publications.

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
-- The records about tables, in format 3 unless the options choose another.
CREATE FUNCTION pg_temp.peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT regexp_replace(data, '"oid":\d+,', '')
  FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC '{format-version,3,include-relations,off}' || options)
  WHERE data LIKE '%"table"%'
$$;
\set ECHO all
