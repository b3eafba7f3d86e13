-- A virtual generated column has no value in the WAL, so it is left out rather than sent as null.
\i sql/include/setup.sql

CREATE TABLE t (
  id int,
  virtual int GENERATED ALWAYS AS (id + 1) VIRTUAL,
  stored int GENERATED ALWAYS AS (id + 2) STORED
);
ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1);
DELETE FROM t;
SELECT format1('include-column-positions', 'on', 'include-null-keys', 'on');
SELECT format2('include-column-positions', 'on');

\i sql/include/teardown.sql
