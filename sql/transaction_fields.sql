-- Ids, positions and times. They vary, so each is shown as the name of what it must equal.
\i sql/include/setup.sql

CREATE TABLE t (id int);
CALL consume();
SELECT clock_timestamp() AS earlier \gset
INSERT INTO t VALUES (1) RETURNING xmin AS xid \gset
SELECT min(lsn) AS change_lsn, max(lsn) AS end_lsn
FROM pg_logical_slot_peek_changes('regress', NULL, NULL, 'format-version', '2')
WHERE data::json->>'action' <> 'B' \gset
SELECT data::json->>'lsn' AS commit_lsn, data::json->>'timestamp' AS time
FROM peek('format-version', '2', 'include-lsn', 'on', 'include-timestamp', 'on') data LIMIT 1 \gset
SELECT :'commit_lsn'::pg_lsn > :'change_lsn' AND :'commit_lsn'::pg_lsn < :'end_lsn';
SELECT :'time'::timestamptz BETWEEN :'earlier' AND clock_timestamp();

PREPARE named(text[]) AS
SELECT replace(replace(replace(replace(replace(data,
         :'time', 'TIME'), :'change_lsn', 'CHANGE'), :'commit_lsn', 'COMMIT'), :'end_lsn', 'END'),
         '"xid":' || :xid, '"xid":XID')
FROM peek(VARIADIC $1 || '{include-types, off}') data;

EXECUTE named('{include-xids, on}');
EXECUTE named('{include-lsn, on}');
EXECUTE named('{include-timestamp, on}');
EXECUTE named('{include-origin, on, include-timestamp, on, include-lsn, on, include-xids, on}');
EXECUTE named('{format-version, 2, include-xids, on}');
EXECUTE named('{format-version, 2, include-lsn, on}');
EXECUTE named('{format-version, 2, include-origin, on, include-timestamp, on, include-lsn, on, include-xids, on}');

-- In SQL, a whole document carries the end position, and each chunk its own.
SELECT lsn = :'end_lsn' FROM pg_logical_slot_peek_changes('regress', NULL, NULL);
SELECT CASE lsn WHEN :'change_lsn' THEN 'CHANGE' WHEN :'end_lsn' THEN 'END' END, left(data, 16)
FROM pg_logical_slot_peek_changes('regress', NULL, NULL, 'write-in-chunks', 'on') OFFSET 1;

-- The time follows the reader's settings.
SET TimeZone = 'Asia/Kolkata';
SET DateStyle = ISO;
SELECT data::json->>'timestamp' = :'time'::timestamptz::text, right(data::json->>'timestamp', 6)
FROM peek('include-timestamp', 'on') data;

\i sql/include/teardown.sql
