-- Publications and generated columns.
\i sql/include/filters.sql
CREATE TABLE t (
  id int PRIMARY KEY,
  twice int GENERATED ALWAYS AS (id * 2) STORED,
  next int GENERATED ALWAYS AS (id + 1) VIRTUAL);
CREATE PUBLICATION plain FOR TABLE t;
CREATE PUBLICATION stored FOR TABLE t WITH (publish_generated_columns = stored);
CREATE PUBLICATION listed FOR TABLE t (id, twice);
CREATE PUBLICATION unlisted FOR TABLE t (id) WITH (publish_generated_columns = stored);
CREATE PUBLICATION filtered FOR TABLE t WHERE (next > 2) WITH (publish = 'insert');
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');

-- A stored column is sent if the publication asks for it. A column list has the last word.
INSERT INTO t VALUES (1);
SELECT pg_temp.peek('publication-names', 'plain');
SELECT pg_temp.peek('publication-names', 'stored');
SELECT pg_temp.peek('publication-names', 'listed');
SELECT pg_temp.peek('publication-names', 'unlisted');
SELECT pg_temp.peek('publication-names', 'stored, listed');
SELECT pg_temp.peek('publication-names', 'stored, plain');

-- A virtual column is never sent, but a row filter can read it.
INSERT INTO t VALUES (2);
SELECT pg_temp.peek('publication-names', 'filtered');

ALTER PUBLICATION plain SET (publish_generated_columns = stored);
INSERT INTO t VALUES (3);
SELECT pg_temp.peek('publication-names', 'plain');

SELECT FROM pg_drop_replication_slot('slot');
DROP PUBLICATION plain, stored, listed, unlisted, filtered;
DROP TABLE t;
