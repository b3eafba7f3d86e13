-- Values that are compressed or stored out of line. Here x{N} stands for a run of N letters.
\i sql/include/setup.sql

CREATE FUNCTION shortened(data text) RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(CASE WHEN length(part[1]) > 99 AND part[1] LIKE 'x%'
                         THEN format('x{%s}', length(part[1])) ELSE part[1] END, '')
  FROM regexp_matches(data, 'x+|[^x]+', 'g') part
$$;

CREATE TABLE t (id int PRIMARY KEY, body text, n int);
ALTER TABLE t ALTER body SET STORAGE external;
CALL consume();

-- An unchanged value is left out, with all that describes its column.
INSERT INTO t VALUES (1, repeat('x', 5000), 0);
UPDATE t SET n = 1;
UPDATE t SET body = repeat('x', 6000);
SELECT shortened(format1('include-column-positions', 'on'));
SELECT shortened(format2('include-types', 'off'));
CALL consume();

-- Under FULL the old row has it, and can lend it to the new one.
ALTER TABLE t REPLICA IDENTITY FULL;
UPDATE t SET n = 2;
SELECT shortened(format1('include-types', 'off'));
SELECT shortened(format2('include-types', 'off'));
SELECT shortened(format1('include-types', 'off', 'fill-unchanged-toast', 'on'));
CALL consume();

-- Compressed within the row, and compressed out of line.
CREATE TABLE compressed (body text);
INSERT INTO compressed VALUES (repeat('x', 5000)), (repeat('x', 1000000));
SELECT shortened(format1());

-- A key that is stored out of line still identifies the row, and is still listed in pk.
CREATE TABLE long_key (code text PRIMARY KEY, n int);
ALTER TABLE long_key ALTER code SET STORAGE external;
INSERT INTO long_key VALUES (repeat('x', 2500), 0);
CALL consume();
UPDATE long_key SET n = 1;
DELETE FROM long_key;
SELECT shortened(format1('include-pk', 'on'));
SELECT shortened(format2('include-pk', 'on'));

-- Likewise where another key is the identity, so that the WAL has no copy of the value.
ALTER TABLE long_key ADD id int NOT NULL UNIQUE;
ALTER TABLE long_key REPLICA IDENTITY USING INDEX long_key_id_key;
INSERT INTO long_key VALUES (repeat('x', 2500), 0, 1);
CALL consume();
UPDATE long_key SET n = 1;
SELECT format2('include-pk', 'on');

\i sql/include/teardown.sql
