-- Within one call, names and values follow DDL that changes a type but not the table that uses it.
\i sql/include/setup.sql

CREATE SCHEMA s;
CREATE TYPE mood AS ENUM ('ok');
CREATE TABLE t (one mood, many mood[]);
PREPARE add(text) AS INSERT INTO t
  SELECT * FROM json_populate_record(NULL::t, json_build_object('one', $1, 'many', ARRAY[$1]));
EXECUTE add('ok');
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
EXECUTE add('fine');
ALTER TYPE mood ADD VALUE 'great';
EXECUTE add('great');
ALTER TYPE mood RENAME TO feeling;
EXECUTE add('fine');
ALTER TYPE feeling SET SCHEMA s;
EXECUTE add('fine');
ALTER SCHEMA s RENAME TO z;
EXECUTE add('fine');
SELECT format2();
CALL consume();

-- A type is hidden, and then not, by a namesake earlier in the reader's search path.
SET search_path = public, z;
EXECUTE add('fine');
CREATE TYPE public.feeling AS ENUM ();
EXECUTE add('fine');
ALTER TYPE public.feeling RENAME TO other;
EXECUTE add('fine');
CREATE TABLE public.feeling ();
EXECUTE add('fine');
DROP TABLE public.feeling;
EXECUTE add('fine');
SELECT data::json#>'{change,0,columntypes}' FROM format1() data;
RESET search_path;
CALL consume();

-- A domain's base type, and a composite's fields.
CREATE DOMAIN wrapped AS z.feeling;
CREATE TYPE pair AS (a int);
CREATE TABLE u (d wrapped, p pair);
INSERT INTO u VALUES ('fine', '(1)');
ALTER TYPE z.feeling RENAME TO temper;
ALTER TYPE z.temper RENAME VALUE 'fine' TO 'good';
INSERT INTO u VALUES ('good', '(1)');
ALTER TYPE pair ADD ATTRIBUTE b text;
INSERT INTO u VALUES ('good', '(1,b)');
ALTER TYPE pair DROP ATTRIBUTE a;
INSERT INTO u VALUES ('good', '(b)');
SELECT format1('include-domain-data-type', 'on');

\i sql/include/teardown.sql
