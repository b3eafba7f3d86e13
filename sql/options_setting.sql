-- The setting wal2json.options gives defaults for clients that cannot pass options.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET synchronous_commit = on;
CREATE FUNCTION pg_temp.peek(setting text, VARIADIC options text[] DEFAULT '{}')
RETURNS SETOF text LANGUAGE sql AS $$
  SELECT set_config('wal2json.options', setting, true);
  SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, VARIADIC options);
$$;
CREATE TABLE a ();
CREATE TABLE "b c" ();
SELECT FROM pg_create_logical_replication_slot('slot', 'wal2json');
INSERT INTO a SELECT;
INSERT INTO "b c" SELECT;

SELECT pg_temp.peek('');
SELECT pg_temp.peek('format-version=2 include-transaction=off');

-- Any white space and letter case. A name alone turns an option on.
SELECT pg_temp.peek(E'  Include-Types = OFF\n\tinclude-schemas=0 write-in-chunks split-size=64mb ');

-- A space may follow a comma.
SELECT pg_temp.peek('add-tables=public.a, public.b');

-- A value with other spaces is quoted, or has a list's own quotes or backslashes.
SELECT pg_temp.peek($$add-tables='public.x, public."b c"' include-empty-transaction=off$$);
SELECT pg_temp.peek($$add-tables="public.x, public.b\ c" include-empty-transaction=off$$);
SELECT pg_temp.peek($$add-tables=public."b c" include-empty-transaction=off$$);
SELECT pg_temp.peek($$add-tables=public.b\ c include-empty-transaction=off$$);

-- The client's own option wins, and its list replaces the setting's.
SELECT pg_temp.peek('format-version=2 include-types=off', 'format-version', '1', 'include-types', 'on');
SELECT pg_temp.peek('filter-tables=public.a', 'filter-tables', 'public."b c"');

-- An option for another format is ignored in the setting, and refused from the client.
SELECT pg_temp.peek('batch-size=1MB two-phase big-numbers-as-string');
SELECT pg_temp.peek('split-size=1 include-null-keys include-transaction=off', 'format-version', '2');
SELECT pg_temp.peek('format-version=2', 'split-size', '1');

-- A mistake is reported as the setting's, even in an option that this client would not use.
SELECT pg_temp.peek('split-sise=64MB');
SELECT pg_temp.peek('split-size=2GB');
SELECT pg_temp.peek('batch-size=much');
SELECT pg_temp.peek('include-lsn=maybe', 'include-lsn', 'off');
SELECT pg_temp.peek('format-version=4');
SELECT pg_temp.peek($$add-tables='public.a$$);
SELECT pg_temp.peek('include-lsn=on,include-xids=on');
SELECT pg_temp.peek('add-tables=public.');

-- A mistake does not keep a slot from being made.
SET wal2json.options = 'nonsense';
SELECT FROM pg_create_logical_replication_slot('another', 'wal2json');
SELECT FROM pg_drop_replication_slot('another');
RESET wal2json.options;

-- A role's setting reaches its replication connections.
CREATE ROLE regress_cdc LOGIN REPLICATION;
ALTER ROLE regress_cdc SET wal2json.options = 'format-version=2 include-transaction=off';
SELECT pg_current_wal_lsn() AS end \gset
\setenv END :end
\setenv DATABASE :DBNAME
\! pg_recvlogical -U regress_cdc -d "$DATABASE" -S slot --start --no-loop -E "$END" -o add-tables=public.a -f -
DROP ROLE regress_cdc;

-- The walsender lets go of the slot a moment after its client has left.
DO $$ BEGIN
  WHILE (SELECT active FROM pg_replication_slots WHERE slot_name = 'slot') LOOP
    PERFORM pg_sleep(0.01);
  END LOOP;
END $$;
SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE a, "b c";
