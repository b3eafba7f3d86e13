-- filter-columns withholds a column's name and values.
\i sql/include/filters.sql
CREATE TABLE users (id int PRIMARY KEY, name text, ssn text DEFAULT 'none');
CREATE TABLE pairs (a int, b int, n int, PRIMARY KEY (a, b));
CREATE TABLE whole (id int, ssn text, note text);
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE tree (id int PRIMARY KEY, ssn text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF tree FOR VALUES FROM (0) TO (10);
CREATE TABLE high (ssn text, id int NOT NULL);
ALTER TABLE tree ATTACH PARTITION high DEFAULT;
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');

-- In each format. The R record says that it is partial.
INSERT INTO users VALUES (1, 'Ann', '078');
SELECT pg_temp.peek('filter-columns', 'public.users.ssn', 'include-relations', 'on');
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL,
  'filter-columns', 'public.users.ssn', 'include-default', 'on', 'include-pk', 'on');
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL,
  'filter-columns', 'public.users.ssn', 'format-version', '2', 'include-transaction', 'off');

-- Spaces, quotes and wildcards.
SELECT pg_temp.peek('filter-columns', ' "public"."users"."ssn" , *.*.na* ');
SELECT pg_temp.peek('filter-columns', '*.users.*');
SELECT pg_temp.peek('filter-columns', '');

-- An entry that matches nothing gets a warning.
SELECT pg_temp.peek('filter-columns', 'public.users.SSN, public.user.ssn, nowhere.users.ssn, *.*.typo');

-- A malformed entry is an error.
SELECT pg_temp.peek('filter-columns', 'users.ssn');
SELECT pg_temp.peek('filter-columns', 'public..ssn');
SELECT pg_temp.peek('filter-columns', '"public.users.ssn"');
SELECT pg_temp.peek('filter-columns', 'public.users.ssn public.users.name');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- A key is sent whole or not at all, and then missing-identity applies.
INSERT INTO pairs VALUES (1, 2, 3);
UPDATE pairs SET n = 4;
DELETE FROM pairs;
SELECT pg_temp.peek('filter-columns', '*.pairs.b', 'include-relations', 'on');
SELECT pg_temp.peek('filter-columns', '*.pairs.b', 'missing-identity', 'error');
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'filter-columns', '*.pairs.b',
  'format-version', '2', 'include-transaction', 'off', 'include-pk', 'on');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- Under REPLICA IDENTITY FULL the rest of the old row is sent.
INSERT INTO whole VALUES (1, '078', 'a');
UPDATE whole SET ssn = '079', note = 'b';
UPDATE whole SET ssn = '080';
DELETE FROM whole;
SELECT pg_temp.peek('filter-columns', '*.*.ssn');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- Unless it lacks its primary key: then it could stand for other rows too.
ALTER TABLE whole ADD serial_number int PRIMARY KEY;
INSERT INTO whole (serial_number) VALUES (1);
DELETE FROM whole;
SELECT pg_temp.peek('filter-columns', '*.*.serial_number');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- The description of a root does not show what a partition's withheld column holds in old rows.
CREATE TABLE elder (id int);
ALTER TABLE elder ADD ssn text DEFAULT '078';
CREATE TABLE family (id int, ssn text) PARTITION BY LIST (id);
ALTER TABLE family ATTACH PARTITION elder FOR VALUES IN (1);
CREATE TABLE younger PARTITION OF family DEFAULT;
INSERT INTO family VALUES (2);
SELECT list, count(*) FILTER (WHERE data LIKE '%"078"%') FROM unnest('{"", public.elder.ssn}'::text[]) list,
  pg_logical_slot_peek_changes('slot', NULL, NULL, 'format-version', '3', 'partition-root', 'on',
    'filter-columns', list)
GROUP BY list ORDER BY list;
DROP TABLE family;
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- An entry for a partitioned table covers its partitions. One for a partition covers that alone.
INSERT INTO tree VALUES (1, '078'), (11, '079');
SELECT pg_temp.peek('filter-columns', 'public.tree.ssn');
SELECT pg_temp.peek('filter-columns', 'public.tree.ssn', 'partition-root', 'on');
SELECT pg_temp.peek('filter-columns', 'public.high.ssn', 'partition-root', 'on');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- Names are matched as they were at each change, and a rename that would free a column is an error.
INSERT INTO users VALUES (2, 'Bob', '079');
ALTER TABLE users RENAME ssn TO tax_id;
INSERT INTO users VALUES (3, 'Cy', '080');
ALTER TABLE users RENAME TO people;
INSERT INTO people VALUES (4, 'Di', '081');
SELECT pg_temp.peek('filter-columns', '*.*.ssn');
SELECT pg_temp.peek('filter-columns', '*.users.tax_id');
SELECT pg_temp.peek('filter-columns', '*.*.ssn, *.*.tax_id');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE people, pairs, whole, tree;
