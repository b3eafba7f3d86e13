-- TRUNCATE is a record for each table in format 2, and is sent in format 1 only on request.
\i sql/include/setup.sql

CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int REFERENCES parent);
CREATE TABLE other (id serial);
CALL consume();
TRUNCATE parent CASCADE;
TRUNCATE other RESTART IDENTITY;

SELECT peek();
SELECT peek('include-truncate', 'on');
SELECT peek('format-version', '2');
SELECT format2('include-schemas', 'off', 'include-pk', 'on', 'filter-tables', '*.child');
SELECT count(*) FROM format2('actions', 'insert, update, delete');

\i sql/include/teardown.sql
