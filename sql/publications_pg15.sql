-- Publications with schemas, row filters and column lists.
\i sql/include/filters.sql
CREATE SCHEMA shop;
CREATE TABLE shop.items (id int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, a text, b text);
CREATE TABLE docs (id int, tenant int, body text);
ALTER TABLE docs REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
CREATE PUBLICATION shop FOR TABLES IN SCHEMA shop;
CREATE PUBLICATION small FOR TABLE t WHERE (id < 10);
CREATE PUBLICATION even FOR TABLE t WHERE (id % 2 = 0);
CREATE PUBLICATION inserts FOR TABLE t WITH (publish = 'insert');
CREATE PUBLICATION with_a FOR TABLE t (id, a);
CREATE PUBLICATION with_b FOR TABLE t (id, b);
CREATE PUBLICATION tenant FOR TABLE docs WHERE (tenant = 1);
CREATE PUBLICATION risky FOR TABLE t WHERE (10 / id > 0);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');

-- A schema's publication follows its tables in and out.
INSERT INTO shop.items VALUES (1);
ALTER TABLE shop.items SET SCHEMA public;
INSERT INTO items VALUES (2);
ALTER TABLE items SET SCHEMA shop;
INSERT INTO shop.items VALUES (3);
SELECT pg_temp.peek('publication-names', 'shop');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- An update that crosses the filter becomes a delete or an insert.
INSERT INTO t VALUES (1, 'a', 'b');
UPDATE t SET id = 11;
UPDATE t SET id = 12;
UPDATE t SET id = 2;
UPDATE t SET a = 'c';
DELETE FROM t;
SELECT pg_temp.peek('publication-names', 'small');
-- The option "actions" sees what it has become.
SELECT pg_temp.peek('publication-names', 'small', 'actions', 'insert');
SELECT pg_temp.peek('publication-names', 'small', 'actions', 'update');
-- Filters are ORed.
SELECT pg_temp.peek('publication-names', 'small, even');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- A publication with no filter lifts the others', for its own actions.
INSERT INTO t VALUES (11, 'a', 'b');
DELETE FROM t;
SELECT pg_temp.peek('publication-names', 'small, inserts');

-- Publications that disagree give the columns that they have in common.
SELECT pg_temp.peek('publication-names', 'with_a');
SELECT pg_temp.peek('publication-names', 'with_a, with_b');
SELECT pg_temp.peek('publication-names', 'with_a, inserts');
SELECT pg_temp.peek('publication-names', 'with_a', 'filter-columns', 'public.t.a');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- NULL does not pass. A row that appears has its unchanged TOAST values, in every format.
-- The filter may read a column that is withheld.
INSERT INTO docs VALUES (1, NULL, repeat('x', 3000));
UPDATE docs SET tenant = 1;
SELECT replace(data, repeat('x', 3000), 'x...') FROM unnest('{1, 2, 3}'::text[]) format,
  pg_logical_slot_peek_changes('slot', NULL, NULL, 'format-version', format,
    'publication-names', 'tenant', 'filter-columns', 'public.docs.tenant')
WHERE data LIKE '%xxx%';
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- With only a key in the old row, the WAL does not have such a value.
ALTER TABLE t ALTER a SET STORAGE EXTERNAL;
INSERT INTO t VALUES (11, repeat('x', 3000), 'b');
UPDATE t SET id = 1;
SELECT pg_temp.peek('publication-names', 'small');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- A filter that fails is an error, as in pgoutput. Leaving the table out gets past it.
INSERT INTO t VALUES (0);
INSERT INTO shop.items VALUES (4);
SELECT pg_temp.peek('publication-names', 'risky, shop');
SELECT pg_temp.peek('publication-names', 'risky, shop', 'filter-tables', 'public.t');
SELECT FROM pg_replication_slot_advance('slot', pg_current_wal_lsn());

-- The error does not quote a withheld value. A name that is too long is cut short, as in SQL.
CREATE TABLE births (id int, day int);
CREATE PUBLICATION a_name_of_sixty_four_bytes_which_is_one_more_than_the_server_has
  FOR TABLE births WHERE (make_date(2000, 2, day) > '2000-01-01');
INSERT INTO births VALUES (1, 31);
\set name a_name_of_sixty_four_bytes_which_is_one_more_than_the_server_has
SELECT pg_temp.peek('publication-names', :'name');
SELECT pg_temp.peek('publication-names', :'name', 'filter-columns', '*.*.day');
DROP PUBLICATION :name;
DROP TABLE births;

SELECT FROM pg_drop_replication_slot('slot');
DROP PUBLICATION shop, small, even, inserts, with_a, with_b, tenant, risky;
DROP TABLE shop.items, t, docs;
DROP SCHEMA shop;
