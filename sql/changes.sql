-- Inserts, updates and deletes, and the messages that they come in.
\i sql/include/setup.sql

CREATE TABLE t (id int PRIMARY KEY, note text);
CALL consume();
BEGIN;
INSERT INTO t VALUES (1, 'one');
UPDATE t SET note = NULL;
DELETE FROM t;
COMMIT;

SELECT peek();
SELECT peek('format-version', '2');
SELECT peek('write-in-chunks', 'on');
SELECT peek('pretty-print', 'on');
SELECT peek('pretty-print', 'on', 'write-in-chunks', 'on', 'actions', 'delete', 'include-pk', 'on');

-- The last value wins.
SELECT peek('pretty-print', 'on', 'pretty-print', 'off', 'actions', 'delete');

-- Each format ignores the other's options.
SELECT peek('include-transaction', 'off', 'actions', 'delete');
SELECT peek('format-version', '2', 'pretty-print', 'on', 'write-in-chunks', 'on', 'actions', 'delete');
CALL consume();

-- Only what was committed is sent.
BEGIN;
INSERT INTO t VALUES (2, 'rolled back');
ROLLBACK;
BEGIN;
SAVEPOINT undone;
INSERT INTO t VALUES (3, 'rolled back');
ROLLBACK TO undone;
SAVEPOINT kept;
INSERT INTO t VALUES (4, 'kept');
RELEASE kept;
COMMIT;
SELECT peek();
CALL consume();

-- Other ways to write a row.
COPY t FROM stdin;
5	copied
6	\N
\.
INSERT INTO t VALUES (6, 'merged'), (7, 'new') ON CONFLICT (id) DO UPDATE SET note = excluded.note;
SELECT format2('include-types', 'off');
CALL consume();

-- Odd tables.
CREATE TABLE no_columns ();
CREATE TABLE "a ""b"" \" (U&"line\000Abreak" int);
CREATE UNLOGGED TABLE unlogged (id int);
INSERT INTO no_columns DEFAULT VALUES;
INSERT INTO "a ""b"" \" VALUES (1);
INSERT INTO unlogged VALUES (1);
SELECT format1();
SELECT format2();

\i sql/include/teardown.sql
