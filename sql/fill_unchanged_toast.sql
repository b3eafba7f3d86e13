-- fill-unchanged-toast takes an unchanged TOAST value from the old row, where that has it.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
-- Shortens each long value, but only if it is whole.
CREATE FUNCTION pg_temp.peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT replace(replace(replace(data,
    repeat('a', 2100), '<a>'), repeat('b', 2100), '<b>'), repeat('c', 900000), '<c>')
  FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC options)
$$;
CREATE TABLE whole (n int, plain text, compressed text);
ALTER TABLE whole REPLICA IDENTITY FULL, ALTER plain SET STORAGE EXTERNAL;
CREATE TABLE keyed (n int PRIMARY KEY, plain text);
ALTER TABLE keyed ALTER plain SET STORAGE EXTERNAL;
CREATE TABLE long_key (n int, plain text PRIMARY KEY);
ALTER TABLE long_key ALTER plain SET STORAGE EXTERNAL;
INSERT INTO whole VALUES (1, repeat('a', 2100), repeat('c', 900000));
INSERT INTO keyed VALUES (1, repeat('a', 2100));
INSERT INTO long_key VALUES (1, repeat('a', 2100));
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
UPDATE whole SET n = 2;
UPDATE whole SET plain = repeat('b', 2100);
UPDATE whole SET plain = NULL;
UPDATE keyed SET n = 2;
UPDATE long_key SET n = 2;
-- The values are gone from the TOAST tables before they are decoded.
TRUNCATE whole, keyed, long_key;
SET wal2json.options = 'include-types=off include-schemas=off include-transaction=off actions=update include-empty-transaction=off';

-- By default they are left out.
SELECT pg_temp.peek('format-version', '1');
SELECT pg_temp.peek('format-version', '2');

-- The old row has them under REPLICA IDENTITY FULL, and otherwise only for a key.
SELECT pg_temp.peek('fill-unchanged-toast', 'on');
SELECT pg_temp.peek('fill-unchanged-toast', 'on', 'format-version', '2');

-- A withheld column stays withheld.
SELECT pg_temp.peek('fill-unchanged-toast', 'on', 'add-tables', '*.whole', 'filter-columns', '*.*.compressed');

SELECT pg_temp.peek('fill-unchanged-toast', 'on', 'format-version', '3');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE whole, keyed, long_key;
