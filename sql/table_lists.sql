-- add-tables, filter-tables and actions.
\i sql/include/setup.sql

CREATE SCHEMA sales;
CREATE TABLE orders ();
CREATE TABLE sales.orders ();
CREATE TABLE "Order Items" ();
CREATE TABLE "a.b,c" ();
CREATE TABLE "a""b" ();
CREATE TABLE "*" ();
CREATE TABLE events_1 ();
CREATE TABLE "events_*" ();
BEGIN;
INSERT INTO orders DEFAULT VALUES;
INSERT INTO sales.orders DEFAULT VALUES;
INSERT INTO "Order Items" DEFAULT VALUES;
INSERT INTO "a.b,c" DEFAULT VALUES;
INSERT INTO "a""b" DEFAULT VALUES;
INSERT INTO "*" DEFAULT VALUES;
INSERT INTO events_1 DEFAULT VALUES;
INSERT INTO "events_*" DEFAULT VALUES;
COMMIT;

SELECT outline('add-tables', 'public.orders');
SELECT outline('add-tables', '*.orders');
SELECT outline('add-tables', ' sales.* , public.events_1 ');
SELECT outline('filter-tables', 'public.*');
SELECT format1('filter-tables', 'public.*');

-- Exclusion wins. Given twice, add-tables takes the last value and filter-tables adds up.
SELECT outline('filter-tables', 'sales.*', 'add-tables', '*.orders');
SELECT outline('add-tables', 'public.orders', 'add-tables', 'sales.orders');
SELECT count(*) FROM outline('filter-tables', 'public.*', 'filter-tables', 'sales.*');

-- Names are case-sensitive, and an empty list selects nothing.
SELECT count(*) FROM outline('add-tables', 'public.ORDERS');
SELECT count(*) FROM outline('add-tables', '');

-- Backslashes, or quotes as in SQL. A quote inside a bare name is a plain character.
SELECT outline('add-tables', 'public.Order\ Items, public.a\.b\,c, public.\*, public.a"b');
SELECT outline('add-tables', 'public."Order Items", "public"."a.b,c", public."*", public."a""b"');

-- An asterisk inside a name.
SELECT outline('add-tables', 'public.events_*');
SELECT outline('add-tables', 'public.events_\*');
SELECT outline('add-tables', 's*s.*rde*');

-- Entries that cannot be what was meant.
SELECT count(*) FROM outline('add-tables', 'public., "public.orders"');

CREATE TABLE t (id int PRIMARY KEY);
CALL consume();
INSERT INTO t VALUES (1);
UPDATE t SET id = 2;
DELETE FROM t;
TRUNCATE t;
SELECT outline('actions', 'insert, truncate');
SELECT outline('actions', 'UPDATE,Delete');
SELECT outline('actions', 'insert', 'actions', 'delete');
SELECT format1('actions', 'delete, truncate');
SELECT count(*) FROM outline('actions', '');

\i sql/include/teardown.sql
