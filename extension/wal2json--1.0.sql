\echo Use "CREATE EXTENSION wal2json" to load this file. \quit

-- None is strict: a null argument is an error, since no rows would pass for a result.

CREATE FUNCTION wal2json_snapshot(relation regclass, VARIADIC options text[] DEFAULT '{}')
RETURNS SETOF text
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

COMMENT ON FUNCTION wal2json_snapshot IS
'a table''s rows as the stream would send them, and a token for the option after-snapshot';

CREATE FUNCTION wal2json_tables(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (relation regclass, schema text, name text, identity text, key text[],
               columns text[], row_filter text, estimated_rows bigint)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

COMMENT ON FUNCTION wal2json_tables IS 'the tables that a stream with these options would send';

CREATE FUNCTION wal2json_check(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (severity text, subject text, message text, hint text)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

COMMENT ON FUNCTION wal2json_check IS
'what is wrong with these options, the tables or the server; no rows when all is well';
