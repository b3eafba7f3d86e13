\set ECHO none
SELECT FROM pg_drop_replication_slot('regress');
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_wal2json CASCADE;
DROP ROLE regress_wal2json;
