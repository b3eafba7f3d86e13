-- Within one call, each row is described as its table was when the row was written.
\i sql/include/setup.sql

-- Names, and the table lists that match them.
CREATE SCHEMA s;
CREATE TABLE t (id int);
INSERT INTO t VALUES (1);
ALTER TABLE t RENAME TO u;
INSERT INTO u VALUES (2);
ALTER TABLE u SET SCHEMA s;
INSERT INTO s.u VALUES (3);
ALTER SCHEMA s RENAME TO z;
INSERT INTO z.u VALUES (4);
DROP TABLE z.u;
CREATE TABLE z.u (other text);
INSERT INTO z.u VALUES ('five');
SELECT format2();
SELECT outline('add-tables', 'public.u, z.*');
SELECT outline('filter-tables', 's.*, *.t');
CALL consume();

-- Columns, also within a transaction and after a savepoint is rolled back.
CREATE TABLE t (a varchar(2));
BEGIN;
INSERT INTO t VALUES ('1');
ALTER TABLE t RENAME a TO b;
INSERT INTO t VALUES ('2');
ALTER TABLE t ALTER b TYPE varchar(9);
INSERT INTO t VALUES ('3');
SAVEPOINT undone;
ALTER TABLE t RENAME b TO never;
INSERT INTO t VALUES ('0');
ROLLBACK TO undone;
INSERT INTO t VALUES ('4');
COMMIT;
ALTER TABLE t ALTER b TYPE int USING b::int;
INSERT INTO t VALUES (5);
ALTER TABLE t ALTER b SET NOT NULL;
INSERT INTO t VALUES (6);
ALTER TABLE t ADD c int;
INSERT INTO t VALUES (7, 7);
ALTER TABLE t DROP b;
INSERT INTO t VALUES (8);
SELECT format2('include-not-null', 'on', 'include-column-positions', 'on');
DROP TABLE t;

-- A row that is older than a column has that column's first default.
CREATE TABLE t (a int);
ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1);
CALL consume();
ALTER TABLE t ADD b text DEFAULT 'first';
ALTER TABLE t ALTER b SET DEFAULT 'second';
DELETE FROM t;
SELECT format1();
DROP TABLE t;

-- Keys.
CREATE TABLE t (a int NOT NULL, b int NOT NULL);
INSERT INTO t SELECT n, n FROM generate_series(1, 8) n;
CALL consume();
DELETE FROM t WHERE a = 1;
ALTER TABLE t ADD PRIMARY KEY (a);
DELETE FROM t WHERE a = 2;
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (b);
DELETE FROM t WHERE a = 3;
CREATE UNIQUE INDEX by_a ON t (a);
CREATE UNIQUE INDEX by_both ON t (a, b);
ALTER TABLE t REPLICA IDENTITY USING INDEX by_a;
DELETE FROM t WHERE a = 4;
ALTER TABLE t REPLICA IDENTITY USING INDEX by_both;
DELETE FROM t WHERE a = 5;
DROP INDEX by_both;
DELETE FROM t WHERE a = 6;
ALTER TABLE t REPLICA IDENTITY FULL;
DELETE FROM t WHERE a = 7;
ALTER TABLE t DROP CONSTRAINT t_pkey;
DELETE FROM t WHERE a = 8;
SELECT format1('include-pk', 'on', 'include-types', 'off');
CALL consume();

-- A rewrite sends nothing, and later rows still come.
INSERT INTO t VALUES (1, 1);
VACUUM FULL t;
INSERT INTO t VALUES (2, 2);
SELECT format2('include-types', 'off');

\i sql/include/teardown.sql
