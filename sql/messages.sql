-- Logical messages.
\i sql/include/setup.sql

CREATE TABLE t (id int);
CALL consume();

-- A non-transactional one comes first, with no comma before it, and survives a rollback.
BEGIN;
INSERT INTO t VALUES (1);
SELECT FROM pg_logical_emit_message(true, 'app', 'in order');
SELECT FROM pg_logical_emit_message(false, 'app', 'at once');
COMMIT;
BEGIN;
SELECT FROM pg_logical_emit_message(true, 'app', 'rolled back');
SELECT FROM pg_logical_emit_message(false, 'app', 'not rolled back');
ROLLBACK;
SELECT FROM pg_logical_emit_message(true, 'a "prefix"', E'é\t"\\');
SELECT peek();
SELECT peek('write-in-chunks', 'on', 'actions', '');
SELECT peek('format-version', '2');
SELECT peek('pretty-print', 'on') LIMIT 1;

-- It belongs to no transaction.
SELECT peek('include-xids', 'on', 'include-timestamp', 'on', 'include-lsn', 'on') LIMIT 1;
SELECT format2('include-xids', 'on', 'include-timestamp', 'on', 'include-origin', 'on') LIMIT 1;
CALL consume();

-- Bytes that are not text: none, a NUL, an invalid byte, and half a character.
SELECT FROM unnest('{"", "a\\000b", "\\303\\251\\377z", "a\\303"}'::bytea[]) content,
            pg_logical_emit_message(true, 'bytes', content);
SELECT format1();
SELECT format2();
CALL consume();

-- Prefix lists.
SELECT FROM unnest('{a, A, b, "a,b", "a b"}'::text[]) prefix,
            pg_logical_emit_message(true, prefix, '');
PREPARE prefixes(text[]) AS SELECT json_agg(data::json->'prefix') FROM format2(VARIADIC $1) data;
EXECUTE prefixes(ARRAY['add-msg-prefixes', ' a , b']);
EXECUTE prefixes(ARRAY['add-msg-prefixes', '']);
EXECUTE prefixes(ARRAY['add-msg-prefixes', 'a', 'add-msg-prefixes', 'A']);
EXECUTE prefixes(ARRAY['filter-msg-prefixes', 'a, b']);
EXECUTE prefixes(ARRAY['add-msg-prefixes', 'a, b', 'filter-msg-prefixes', 'a']);
EXECUTE prefixes(ARRAY['add-msg-prefixes', 'a\,b, a\ b']);
SELECT format1('add-msg-prefixes', 'b');

\i sql/include/teardown.sql
