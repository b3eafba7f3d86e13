-- An asterisk inside a name matches any run of characters.
\pset format unaligned
\pset tuples_only on
SET synchronous_commit = on;
-- The tables whose changes are sent.
\set define 'CREATE FUNCTION pg_temp.sent(VARIADIC options text[]) RETURNS text LANGUAGE sql AS $$'
\set define :define ' SELECT string_agg(substring(data, ''"table":"([^"]*)"''), '' '')'
\set define :define ' FROM pg_logical_slot_peek_changes(''slot'', NULL, NULL, VARIADIC options) $$'
:define;
CREATE SCHEMA tenant_1;
CREATE TABLE events (id int) PARTITION BY LIST (id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_21 PARTITION OF events FOR VALUES IN (21);
CREATE TABLE "events_*" (id int);
CREATE TABLE aba (id int);
CREATE TABLE tenant_1.orders (id int);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
INSERT INTO events VALUES (1);
INSERT INTO events VALUES (21);
INSERT INTO "events_*" VALUES (1);
INSERT INTO aba VALUES (1);
INSERT INTO tenant_1.orders VALUES (1);

SELECT pg_temp.sent('add-tables', 'public.events_*');
SELECT pg_temp.sent('add-tables', 'public.*1');
SELECT pg_temp.sent('add-tables', 'p*c.e**_*2*');
SELECT pg_temp.sent('add-tables', 'tenant_*.*');
SELECT pg_temp.sent('filter-tables', '*.ev*');
SELECT pg_temp.sent('add-tables', 'public.events_*', 'filter-tables', 'public.*2*');

-- A run may be empty, but the text on its two sides cannot overlap.
SELECT pg_temp.sent('add-tables', 'public.*ab*a*');
SELECT pg_temp.sent('add-tables', 'public.ab*ba');

-- Escaped or in quotes, an asterisk is itself.
SELECT pg_temp.sent('add-tables', 'public.events_\*');
SELECT pg_temp.sent('add-tables', 'public."events_*"');

-- The lists match the name that is sent.
SELECT pg_temp.sent('add-tables', 'public.events');
SELECT pg_temp.sent('add-tables', 'public.events', 'partition-root', 'on');
SELECT pg_temp.sent('add-tables', 'public.*1', 'partition-root', 'on');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE events, "events_*", aba, tenant_1.orders;
DROP SCHEMA tenant_1;

-- In EUC_JP あい is A4 A2 A4 A4, whose middle two bytes would be the character △.
-- And 丂 is 8F B0 A1, whose last two would be 亜.
\set home :DBNAME
CREATE DATABASE regress_euc_jp ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0;
\connect regress_euc_jp
SET client_encoding = 'UTF8';
SET synchronous_commit = on;
:define;
CREATE TABLE あい (id int, あい int, あ△い int);
CREATE TABLE あい△ (id int);
CREATE TABLE 丂 (id int);
CREATE TABLE 丂亜 (id int);
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
INSERT INTO あい VALUES (1, 2, 3);
INSERT INTO あい△ VALUES (1);
INSERT INTO 丂 VALUES (1);
INSERT INTO 丂亜 VALUES (1);

SELECT pg_temp.sent('add-tables', 'public.*い*');
SELECT pg_temp.sent('add-tables', 'public.*△*');
SELECT pg_temp.sent('add-tables', 'public.*亜');
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL,
  'filter-columns', '*.*.*△*', 'include-types', 'off') LIMIT 1;

SELECT FROM pg_drop_replication_slot('slot');
\connect :home
DROP DATABASE regress_euc_jp;
