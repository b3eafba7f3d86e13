-- Format 3's values: the exceptions to row_to_json, and the reader's settings.
\i sql/include/setup.sql
\i sql/include/format3.sql

-- json and jsonb are nested, with their exact text beside them if that would lose something.
CREATE TABLE docs (j json, b jsonb);
INSERT INTO docs SELECT v::json, v::jsonb FROM unnest(ARRAY[
  NULL, 'null', '{"a":1.10, "a":[null]}', ' 1', E'[1,\r\n2]', '"plain"', '"\u00e9\n"', '["\u00e9"]']) v;
INSERT INTO docs VALUES ('["\u0000"]'), ('["\\u0000"]'), ('["\ud800"]'), ('["\ud83d\ude00"]');
SELECT format3();
CALL consume();

-- No more than 100 levels are nested.
INSERT INTO docs SELECT v::json, v::jsonb
FROM generate_series(100, 101) depth, concat(repeat('[', depth), repeat(']', depth)) v;
SELECT json_typeof(r->'new'->'j'), json_typeof(r->'new'->'b'),
       length(r->'new_text'->>'j'), length(r->'new_text'->>'b')
FROM format3() data, CAST(data AS json) r;
CALL consume();

-- Keys and old rows have their exact text too, also through a domain.
CREATE DOMAIN document AS jsonb;
CREATE TABLE keyed (k document PRIMARY KEY);
INSERT INTO keyed VALUES ('null');
UPDATE keyed SET k = k;
ALTER TABLE keyed REPLICA IDENTITY FULL;
DELETE FROM keyed;
SELECT format3();
CALL consume();

-- A whole column is a literal where JSON could not be read back.
CREATE DOMAIN list AS int[];
CREATE TYPE holder AS (items int[]);
CREATE TYPE json_holder AS (doc json);
CREATE TABLE literals (bounds int[], deep holder[], lists list[], vector int2vector, docs jsonb[],
                       held json_holder);
INSERT INTO literals VALUES ('[0:1]={1,2}', ARRAY[ROW('{1}'), ROW('[2:2]={1}')]::holder[],
                             '{"{1}","{2}"}', '1 2', '{"null",NULL}', '(1)');
INSERT INTO literals VALUES ('{{1},{NULL}}', ARRAY[ROW('{1}'), NULL]::holder[]);
SELECT format3();
CALL consume();

-- A cast to json, which row_to_json would run, is not run.
CREATE TYPE mood AS ENUM ('ok');
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql AS $$ SELECT '{"cast":1}'::json $$;
CREATE CAST (mood AS json) WITH FUNCTION mood_json(mood);
CREATE TABLE moods AS SELECT 'ok'::mood AS one, '{ok}'::mood[] AS many;
SELECT row_to_json(moods) FROM moods;
SELECT format3();
CALL consume();

-- big-numbers-as-string reaches every bigint and numeric outside json, and nothing else.
CREATE DOMAIN big AS bigint;
CREATE TYPE amounts AS (n numeric, i int);
CREATE TABLE numbers (b bigint PRIMARY KEY, n numeric, d big[], c amounts, j jsonb, i int, f float8[]);
INSERT INTO numbers VALUES (9007199254740993, 'NaN', '{1}', '(0.10,1)', '[9007199254740993]', 1,
                            '{0.1,-0,-Infinity}');
ALTER TABLE numbers ADD later bigint DEFAULT 5;
DELETE FROM numbers;
SELECT format3();
SELECT format3('big-numbers-as-string', 'on');
SELECT data::json->'columns'->7->'missing' FROM records('big-numbers-as-string', 'on', 'actions', 'delete') data
WHERE data::json->>'action' = 'R';
CALL consume();

-- Values and defaults that each setting would change. The second transaction reuses the plan.
CREATE TABLE styled (
  day date DEFAULT '2001-02-03', during tstzrange DEFAULT '[2001-02-03 04:05+00,)',
  span interval DEFAULT '1 day 2 s', ratio point DEFAULT '(0.1234567890123456,1)',
  bytes bytea DEFAULT 'a', named regclass DEFAULT 'docs', path text DEFAULT 'a\b',
  feeling mood DEFAULT 'ok', price money DEFAULT 1234.5);
INSERT INTO styled DEFAULT VALUES;
INSERT INTO styled DEFAULT VALUES;
CREATE TEMP TABLE usual AS SELECT array_agg(data) AS messages FROM peek('format-version', '3') data;
SELECT story();
SELECT format3();

SET DateStyle = German;
SET TimeZone = 'Asia/Kathmandu';
SET IntervalStyle = sql_standard;
SET extra_float_digits = -3;
SET bytea_output = escape;
SET search_path = information_schema, public;
SET quote_all_identifiers = on;
SET standard_conforming_strings = off;
SET lc_monetary = 'POSIX';
CREATE TEMP TABLE date ();  -- hides a built-in type's name
CREATE TEMP VIEW settings AS  -- without those that a library adds when it is loaded
  SELECT name, setting, source FROM pg_settings WHERE name NOT LIKE '%.%';
CREATE TEMP TABLE own AS TABLE settings;
CREATE TEMP VIEW altered AS TABLE settings EXCEPT TABLE own;
CREATE TEMP VIEW as_usual AS
  SELECT array_agg(data) = (TABLE usual) FROM peek('format-version', '3') data;

TABLE as_usual;
TABLE altered;

-- Inside a transaction, the reader's SET LOCAL lasts just as long as it would have.
BEGIN;
SET LOCAL TimeZone = 'Europe/Rome';
TABLE as_usual;
TABLE altered;
COMMIT;
TABLE altered;

-- Nor does an error leave a setting changed, even if it is caught.
DELETE FROM styled;
SELECT format3('missing-identity', 'error');
TABLE altered;
BEGIN;
DO $$ BEGIN
  PERFORM format3('missing-identity', 'error');
EXCEPTION WHEN OTHERS THEN
  RAISE NOTICE 'caught';
END $$;
TABLE altered;
COMMIT;
TABLE altered;
-- The server holds on to the slot after a caught error, until one that is not caught.
SELECT 1 / 0;

\i sql/include/teardown.sql
