-- only-local drops all that came from a replication origin.
\pset format unaligned
\pset tuples_only on
SET synchronous_commit = on;
CREATE TABLE t (id int PRIMARY KEY);
SELECT FROM pg_replication_origin_create('regress_remote');
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');

INSERT INTO t VALUES (1);
SELECT FROM pg_replication_origin_session_setup('regress_remote');
INSERT INTO t VALUES (2);
UPDATE t SET id = 3 WHERE id = 2;
DELETE FROM t WHERE id = 3;
TRUNCATE t;
SELECT FROM pg_logical_emit_message(true, 'app', 'remote, in a transaction');
SELECT FROM pg_logical_emit_message(false, 'app', 'remote');
-- A change to the table counts even though its transaction is dropped.
ALTER TABLE t RENAME id TO renamed;
SELECT FROM pg_replication_origin_session_reset();
SELECT FROM pg_logical_emit_message(false, 'app', 'local');
INSERT INTO t VALUES (4);

SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'only-local', 'on');
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'only-local', 'on',
  'format-version', '2');
SELECT setting, string_agg(data::json ->> 'action', '')
FROM unnest('{on, off}'::text[]) setting,
  pg_logical_slot_peek_changes('slot', NULL, NULL, 'only-local', setting, 'format-version', '3',
    'include-relations', 'off')
GROUP BY setting ORDER BY setting;

SELECT FROM pg_drop_replication_slot('slot');
SELECT FROM pg_replication_origin_drop('regress_remote');
DROP TABLE t;
