-- For a transaction that has not committed, the server allows no catalog scan inside another.
-- So here every kind of look-up happens in one, with caches that the server has just emptied.
\i sql/include/setup.sql

CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a int, b mood);
CREATE TABLE root (
  id serial PRIMARY KEY,
  other bigserial,
  p pair DEFAULT '(1,calm)',
  moods mood[] DEFAULT '{calm}',
  owner regclass DEFAULT 'pg_class'
) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF root DEFAULT;
CREATE PUBLICATION everything FOR TABLE root WITH (publish_via_partition_root);
SELECT FROM pg_create_logical_replication_slot('prepared', 'wal2json', false, true);

BEGIN;
INSERT INTO root DEFAULT VALUES;
PREPARE TRANSACTION 'open';

SELECT coalesce(record->'new', jsonb_path_query_array(record, '$.columns.default'))
FROM pg_logical_slot_peek_changes('prepared', NULL, NULL, 'format-version', '3', 'two-phase', 'on',
                                  'publication-names', 'everything'),
     CAST(data AS jsonb) record
WHERE record->>'action' IN ('R', 'I');

ROLLBACK PREPARED 'open';
SELECT FROM pg_drop_replication_slot('prepared');
\i sql/include/teardown.sql
