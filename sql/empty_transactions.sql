-- Transactions with nothing to send.
\i sql/include/setup.sql

-- They are sent by default.
CREATE TABLE t (id int);
SELECT peek();
SELECT peek('write-in-chunks', 'on');
SELECT peek('format-version', '2');
SELECT count(*) FROM peek('include-empty-transaction', 'off');
CALL consume();

-- A change counts only if it is really sent. Format 1 sends no TRUNCATE.
CREATE TABLE hidden (id int);
INSERT INTO hidden VALUES (1);
SELECT FROM pg_logical_emit_message(true, 'hidden', '');
BEGIN;
INSERT INTO hidden VALUES (2);
INSERT INTO t VALUES (1);
COMMIT;
DELETE FROM t;
TRUNCATE t;
BEGIN;
INSERT INTO hidden VALUES (3);
SELECT FROM pg_logical_emit_message(false, 'alone', '');
COMMIT;
SELECT FROM pg_logical_emit_message(true, 'within', '');

PREPARE sent(text[]) AS SELECT peek(VARIADIC $1 ||
  '{include-empty-transaction, off, filter-tables, *.hidden, filter-msg-prefixes, hidden}');
EXECUTE sent('{}');
EXECUTE sent('{write-in-chunks, on}');
EXECUTE sent('{format-version, 2}');
EXECUTE sent('{format-version, 2, include-transaction, off}');
CALL consume();

-- The slot moves past what is skipped.
INSERT INTO hidden VALUES (4);
SELECT count(*) FROM pg_logical_slot_get_changes('regress', NULL, NULL,
  'include-empty-transaction', 'off', 'actions', '');
SELECT count(*) FROM peek();

\i sql/include/teardown.sql
