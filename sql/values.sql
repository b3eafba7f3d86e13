-- How formats 1 and 2 write each kind of value.
\i sql/include/setup.sql

-- The values of each row in format 1, if format 2 has the same.
PREPARE rows(text[]) AS
SELECT one, CASE WHEN one = two THEN 'same' ELSE two END
FROM ROWS FROM (format1(VARIADIC $1), format2(VARIADIC $1)) AS sent (document, record),
LATERAL (SELECT document::json#>>'{change,0,columnvalues}' AS one,
                '[' || string_agg((item->'value')::text, ',') || ']' AS two
         FROM json_array_elements(record::json->'columns') item) shown;

CREATE TABLE numbers (a smallint, b integer, c bigint, d oid, e real, f double precision, g numeric);
INSERT INTO numbers VALUES (-32768, -2147483648, -9223372036854775808, 0, -1.5e-30, '-0', -0.00100);
INSERT INTO numbers VALUES (32767, 2147483647, 9223372036854775807, 4294967295, 0.1, 1e300, 1e25);
INSERT INTO numbers (e, f, g) VALUES ('Infinity', '-Infinity', 'NaN');
EXECUTE rows('{}');
EXECUTE rows('{numeric-data-types-as-string, on}');
CALL consume();

CREATE TABLE strings (a boolean, b text, c char(3), d name, e "char", f uuid);
INSERT INTO strings VALUES (true, E'"\\/\b\f\n\r\t\001é😀', 'a', 'n', 'c', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11');
INSERT INTO strings VALUES (false, '', '', '', '', NULL);
EXECUTE rows('{}');
EXECUTE rows('{numeric-data-types-as-string, on}');
CALL consume();

-- Nothing is nested, and a domain is a string whatever its base type.
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN amount AS int;
CREATE TABLE nested (a json, b jsonb, c int[], d pair, e int4range, f amount);
INSERT INTO nested VALUES ('{"b":1, "a":2}', '{"b":1, "a":2}', '{1,NULL}', (1, 'a b'), '[1,2]', 5);
EXECUTE rows('{}');
CALL consume();

-- Values follow the reader's settings, except that bytea is always hex.
CREATE TABLE styled (a date, b timestamptz, c interval, d double precision, e bytea, f bytea, g bytea);
INSERT INTO styled VALUES ('2026-01-31', '2026-01-31 12:00:00.25+00', '1 day 2 hours', pi(), 'hello', 'a', '');
SET DateStyle = ISO;
SET TimeZone = UTC;
SET IntervalStyle = postgres;
EXECUTE rows('{}');
SET DateStyle = German;
SET TimeZone = 'Asia/Tokyo';
SET IntervalStyle = iso_8601;
SET extra_float_digits = -10;
SET bytea_output = escape;
EXECUTE rows('{}');
CALL consume();

-- A "char" above 127 is valid text on every server.
CREATE TABLE bytes (high "char", quote "char", zero "char", many "char"[]);
INSERT INTO bytes VALUES ((-61)::"char", '"', '', ARRAY[(-1)::"char", 'a']);
SELECT format1('include-types', 'off');

\i sql/include/teardown.sql
