-- How formats 1 and 2 name types.
\i sql/include/setup.sql

-- Reading a name out of the JSON also shows that it was escaped.
PREPARE names(text[]) AS
SELECT 1, json_array_elements_text(data::json#>'{change,0,columntypes}') FROM format1(VARIADIC $1) data
UNION ALL
SELECT 2, json_array_elements(data::json->'columns')->>'type' FROM format2(VARIADIC $1) data;

CREATE TABLE built_in (a int, b varchar(5), c char(2), d numeric(6, 2)[], e timestamptz(3), f "char", g bit(2));
INSERT INTO built_in DEFAULT VALUES;
EXECUTE names('{}');
EXECUTE names('{include-typmod, off}');
CALL consume();

-- Only a name that is one quoted identifier loses its quotes.
CREATE SCHEMA s;
CREATE SCHEMA "Shop";
CREATE TYPE "Mood" AS ENUM ('ok');
CREATE TYPE s."Mood" AS ENUM ();
CREATE TYPE "Shop"."Kind" AS ENUM ();
CREATE TYPE "Shop".kind AS ENUM ();
CREATE TYPE "a""b" AS ENUM ();
CREATE TABLE quoted (a "Mood", b "Mood"[], c s."Mood", d "Shop"."Kind", e "Shop".kind, f "a""b");
INSERT INTO quoted DEFAULT VALUES;
EXECUTE names('{}');

-- Names follow the reader's search path.
SET search_path = s, "Shop", public;
EXECUTE names('{}');
RESET search_path;
CALL consume();

CREATE TABLE keyed (id "Mood"[] PRIMARY KEY);
INSERT INTO keyed VALUES ('{ok}');
DELETE FROM keyed;
SELECT format1('include-pk', 'on');
SELECT format2('include-pk', 'on');
CALL consume();

-- include-domain-data-type unwraps one level. Only format 1 with types on changes the value's form.
CREATE DOMAIN price AS numeric(6, 2);
CREATE DOMAIN discount AS price;
CREATE TABLE domains (a price, b discount);
INSERT INTO domains VALUES (1, 2);
SELECT format1();
SELECT format1('include-domain-data-type', 'on');
SELECT format1('include-domain-data-type', 'on', 'include-types', 'off');
SELECT format2('include-domain-data-type', 'on');
SELECT (data::json#>>'{change,0,columntypeoids,0}')::oid::regtype
FROM format1('include-domain-data-type', 'on', 'include-type-oids', 'on') data;
SELECT (data::json#>>'{columns,0,typeoid}')::oid::regtype
FROM format2('include-domain-data-type', 'on', 'include-type-oids', 'on') data;

\i sql/include/teardown.sql
