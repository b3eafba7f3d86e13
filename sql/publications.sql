-- publication-names, as far as every server has publications.
\i sql/include/filters.sql
CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE b (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE tree (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
CREATE TABLE part (note text, id int NOT NULL);
ALTER TABLE tree ATTACH PARTITION part DEFAULT;
CREATE PUBLICATION only_a FOR TABLE a;
CREATE PUBLICATION "Inserts" FOR ALL TABLES WITH (publish = 'insert');
CREATE PUBLICATION via_root FOR TABLE tree WITH (publish_via_partition_root);
CREATE PUBLICATION via_leaf FOR TABLE tree;
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');

-- Tables and actions add up. A generated column is not published.
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (1);
UPDATE a SET id = 2;
DELETE FROM b;
TRUNCATE a, b;
SELECT pg_temp.peek('publication-names', 'only_a');
SELECT pg_temp.peek('publication-names', '"Inserts"');
SELECT pg_temp.peek('publication-names', ' ONLY_A , "Inserts", only_a');

-- Other filters narrow the result, and never widen it.
SELECT pg_temp.peek('publication-names', 'only_a', 'actions', 'update, delete');
SELECT pg_temp.peek('publication-names', '"Inserts"', 'filter-tables', 'public.a');
SELECT pg_temp.peek('publication-names', 'only_a', 'add-tables', 'public.b');

-- An unknown name is an error, and nothing is consumed.
SELECT pg_temp.peek('publication-names', 'Inserts');
SELECT pg_temp.peek('publication-names', '');
SELECT pg_temp.peek('publication-names', 'only_a,,via_root');
SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL, 'publication-names', 'only_a, typo');
SELECT count(*) FROM pg_temp.peek('publication-names', 'only_a');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- Via the root, rows take its name and column order, and a lone partition's TRUNCATE is not sent.
INSERT INTO tree VALUES (1, 'x');
TRUNCATE part;
TRUNCATE tree;
SELECT pg_temp.peek('publication-names', 'via_leaf');
SELECT pg_temp.peek('publication-names', 'via_root');
SELECT pg_temp.peek('publication-names', 'via_root, via_leaf');
SELECT pg_temp.peek('publication-names', 'via_leaf', 'partition-root', 'on');

-- The table lists match the name that is sent.
SELECT pg_temp.peek('publication-names', 'via_root', 'add-tables', 'public.tree');
SELECT pg_temp.peek('publication-names', 'via_root', 'add-tables', 'public.part');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- ALTER PUBLICATION counts from its place in the stream, even within a transaction.
BEGIN;
INSERT INTO b VALUES (1);
ALTER PUBLICATION only_a ADD TABLE b;
INSERT INTO b VALUES (2);
SAVEPOINT undone;
ALTER PUBLICATION only_a DROP TABLE b;
ROLLBACK TO undone;
INSERT INTO b VALUES (3);
ALTER PUBLICATION only_a DROP TABLE b;
INSERT INTO b VALUES (4);
COMMIT;
SELECT pg_temp.peek('publication-names', 'only_a');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- A publication of all tables changes as promptly, and each value stays with its column.
BEGIN;
INSERT INTO tree VALUES (2, 'leaf');
ALTER PUBLICATION "Inserts" SET (publish_via_partition_root);
INSERT INTO tree VALUES (3, 'root');
COMMIT;
SELECT pg_temp.peek('publication-names', '"Inserts"');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- A publication that is younger than the backlog is skipped until it appears, with one warning.
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (5);
CREATE PUBLICATION young FOR TABLE b;
INSERT INTO b VALUES (6);
SELECT pg_temp.peek('publication-names', 'young, only_a');

SELECT FROM pg_drop_replication_slot('slot');
DROP PUBLICATION only_a, "Inserts", via_root, via_leaf, young;
DROP TABLE a, b, tree;
