-- A bad option is an error with a hint, and consumes nothing.
\i sql/include/setup.sql

CREATE TABLE t (id int);
CALL consume();
INSERT INTO t VALUES (1);
PREPARE get(text[]) AS SELECT data FROM pg_logical_slot_get_changes('regress', NULL, NULL, VARIADIC $1);

EXECUTE get('{include-xid, 1}');
\echo :SQLSTATE
EXECUTE get('{Pretty_Print, 1}');
EXECUTE get('{include-unchanged-toast, off}');
\echo :SQLSTATE
EXECUTE get('{include-xids, maybe}');
\echo :SQLSTATE

EXECUTE get('{format-version, 0}');
\echo :SQLSTATE
EXECUTE get('{format-version, 4}');
EXECUTE get('{format-version, two}');

-- An option of another format, unless wal2json accepts it there.
EXECUTE get('{batch-size, 64kB}');
EXECUTE get('{format-version, 2, split-size, 64kB}');
EXECUTE get('{pretty-print, on, format-version, 3}');

EXECUTE get(ARRAY['actions', 'insert, upsert']);
\echo :SQLSTATE
EXECUTE get(ARRAY['add-tables', 'public.t, orders']);
\echo :SQLSTATE
EXECUTE get(ARRAY['add-tables', 'public.Order Items']);
EXECUTE get(ARRAY['filter-tables', 'public.t,']);
EXECUTE get(ARRAY['filter-tables', 'public.t\']);
EXECUTE get(ARRAY['add-msg-prefixes', 'a, b\']);
EXECUTE get(ARRAY['filter-origins', '1 2']);
EXECUTE get(ARRAY['filter-origins', repeat('1,', 1000000) || '1']);
\echo :SQLSTATE

-- These are not mistakes.
SELECT spelling, format1('include-schemas', spelling) LIKE '%"schema"%'
FROM unnest('{1, t, YES, " on ", 0, False, n, "off "}'::text[]) spelling;
SELECT data::json->>'action' FROM peek('format-version', '3') data;

-- The row is still there, once.
EXECUTE get('{}');
EXECUTE get('{}');

\i sql/include/teardown.sql
