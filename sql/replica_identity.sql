-- How an update or delete says which row it was.
\i sql/include/setup.sql

-- A key is in table order, without INCLUDE columns, and holds the values from before the change.
CREATE TABLE keyed (a int, b int, c int, PRIMARY KEY (b, a) INCLUDE (c));
INSERT INTO keyed VALUES (1, 2, 3);
CALL consume();
UPDATE keyed SET c = 30;
UPDATE keyed SET a = 10;
DELETE FROM keyed;
SELECT format1('include-types', 'off');
SELECT format2('include-types', 'off');

-- USING INDEX. The primary key is still what include-pk lists.
CREATE TABLE indexed (id int PRIMARY KEY, code text NOT NULL UNIQUE);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
INSERT INTO indexed VALUES (1, 'a');
CALL consume();
UPDATE indexed SET id = 2;
DELETE FROM indexed;
SELECT format1('include-pk', 'on');
SELECT format2('include-pk', 'on');

-- FULL. Format 1 leaves NULL columns out, unless asked.
CREATE TABLE whole (a int, b int);
ALTER TABLE whole REPLICA IDENTITY FULL;
INSERT INTO whole VALUES (NULL, 2);
CALL consume();
UPDATE whole SET b = NULL;
DELETE FROM whole;
SELECT format1('include-types', 'off');
SELECT format1('include-types', 'off', 'include-null-keys', 'on');
SELECT format2('include-types', 'off');

-- With no identity only inserts are sent.
CREATE TABLE keyless (id int);
CREATE TABLE declined (id int PRIMARY KEY);
ALTER TABLE declined REPLICA IDENTITY NOTHING;
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
CALL consume();
BEGIN;
INSERT INTO keyless VALUES (1);
UPDATE keyless SET id = 2;
DELETE FROM keyless;
INSERT INTO declined VALUES (1);
DELETE FROM declined;
INSERT INTO deferred VALUES (1);
DELETE FROM deferred;
COMMIT;
SELECT format1('include-types', 'off');
SELECT outline();

-- A change that is filtered out gets no warning.
SELECT outline('actions', 'insert');
SELECT outline('add-tables', 'public.deferred');

\i sql/include/teardown.sql
