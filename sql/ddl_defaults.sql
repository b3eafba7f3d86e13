-- Within one call, a default expression follows the renaming of whatever it mentions.
\i sql/include/setup.sql

PREPARE defaults AS
SELECT data::json#>'{columns,0,default}' FROM format2('include-default', 'on') data;
CREATE SCHEMA s;

CREATE TABLE plain (a int);
INSERT INTO plain DEFAULT VALUES;
ALTER TABLE plain ALTER a SET DEFAULT 1;
INSERT INTO plain DEFAULT VALUES;
ALTER TABLE plain ALTER a SET DEFAULT 2;
INSERT INTO plain DEFAULT VALUES;
EXECUTE defaults;
CALL consume();

-- A sequence, which is then hidden by a namesake.
CREATE SEQUENCE counter;
CREATE TABLE counted (a bigint DEFAULT nextval('counter'));
INSERT INTO counted DEFAULT VALUES;
ALTER SEQUENCE counter RENAME TO tally;
INSERT INTO counted DEFAULT VALUES;
ALTER SEQUENCE tally SET SCHEMA s;
INSERT INTO counted DEFAULT VALUES;
CREATE SEQUENCE public.tally;
INSERT INTO counted DEFAULT VALUES;
EXECUTE defaults;
SET search_path = public, s;
EXECUTE defaults;
RESET search_path;
CALL consume();

-- A function and an operator.
CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE OPERATOR <+> (leftarg = int, rightarg = int, function = int4pl);
CREATE TABLE computed (a int DEFAULT one() <+> 1);
INSERT INTO computed DEFAULT VALUES;
ALTER FUNCTION one RENAME TO unit;
INSERT INTO computed DEFAULT VALUES;
ALTER OPERATOR <+> (int, int) SET SCHEMA s;
INSERT INTO computed DEFAULT VALUES;
EXECUTE defaults;
CALL consume();

-- An enum and its label, where the column has another type.
CREATE TYPE mood AS ENUM ('ok');
CREATE TABLE labelled (a text DEFAULT 'ok'::mood::text);
INSERT INTO labelled DEFAULT VALUES;
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
INSERT INTO labelled DEFAULT VALUES;
ALTER TYPE mood RENAME TO feeling;
INSERT INTO labelled DEFAULT VALUES;
EXECUTE defaults;
CALL consume();

-- A collation and a text search configuration.
CREATE COLLATION bytewise FROM "C";
CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
CREATE TABLE searched (a tsvector DEFAULT to_tsvector('words', 'a' COLLATE bytewise));
INSERT INTO searched DEFAULT VALUES;
ALTER COLLATION bytewise RENAME TO raw;
INSERT INTO searched DEFAULT VALUES;
ALTER TEXT SEARCH CONFIGURATION words RENAME TO terms;
INSERT INTO searched DEFAULT VALUES;
EXECUTE defaults;
CALL consume();

-- Names of which pg_depend knows nothing: inside an array, and that of a built-in type.
CREATE TABLE listed (a regclass[] DEFAULT '{plain}');
INSERT INTO listed DEFAULT VALUES;
ALTER TABLE plain RENAME TO simple;
INSERT INTO listed DEFAULT VALUES;
EXECUTE defaults;
CALL consume();
CREATE TABLE addressed (a text DEFAULT '1.1.1.1'::inet::text);
INSERT INTO addressed DEFAULT VALUES;
CREATE DOMAIN inet AS int;
INSERT INTO addressed DEFAULT VALUES;
SET search_path = public, pg_catalog;
EXECUTE defaults;
RESET search_path;

\i sql/include/teardown.sql
