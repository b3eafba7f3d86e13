-- Format 3 with filters, partition-root and batch-size, and the options that it refuses.
\i sql/include/setup.sql
\i sql/include/format3.sql

CREATE TABLE a (id int PRIMARY KEY, secret text);
CREATE TABLE b (id int PRIMARY KEY);
CREATE PUBLICATION inserts_of_b FOR TABLE b WITH (publish = 'insert');
INSERT INTO a VALUES (1, 'hush');
BEGIN;
INSERT INTO b VALUES (1);
DELETE FROM a;
TRUNCATE a, b;
COMMIT;
SELECT FROM pg_logical_emit_message(true, 'app', 'hello');

-- A table is described only if something about it is sent, and so with B and C.
SELECT story('add-tables', 'public.a', 'filter-msg-prefixes', 'app');
SELECT story('filter-tables', '*.a', 'add-msg-prefixes', 'app');
SELECT story('actions', 'delete', 'add-msg-prefixes', 'other');
SELECT story('publication-names', 'inserts_of_b');
SELECT count(*) FROM records('actions', '', 'filter-msg-prefixes', 'app');

-- Without a column of its key, a table has no identity.
SELECT story('filter-columns', '*.a.secret', 'actions', 'delete');
SELECT format3('filter-columns', '*.a.secret', 'add-tables', '*.a');
SELECT story('filter-columns', '*.a.id', 'actions', 'delete');
SELECT format3('filter-columns', '*.a.id', 'add-tables', '*.a');

-- Batches hold the same records, and end with each transaction.
SELECT size, count(*), string_agg(data, E'\n' ORDER BY n) =
       (SELECT string_agg(data, E'\n') FROM peek('format-version', '3') data)
FROM unnest('{1B, 64kB}'::text[]) size,
     peek('format-version', '3', 'batch-size', size) WITH ORDINALITY AS batch (data, n)
GROUP BY size ORDER BY size;
SELECT regexp_replace(data, '."action":"(.)"[^\n]*\n?', '\1', 'g') FROM records('batch-size', '64kB') data;
CALL consume();

-- Changes from a replication origin.
SELECT pg_replication_origin_create('regress_format3') AS origin \gset
SELECT FROM pg_replication_origin_session_setup('regress_format3');
INSERT INTO a VALUES (1);
SELECT FROM pg_replication_origin_session_reset();
INSERT INTO a VALUES (2);
SELECT r->>'action', r->>'origin' = :'origin' FROM records('include-origin', 'on') data, CAST(data AS json) r;
SELECT format3('filter-origins', :'origin');
SELECT story('only-local', 'on');
CALL consume();
SELECT FROM pg_replication_origin_drop('regress_format3');

-- With partition-root, one R describes the root, and rows have its columns in its order.
CREATE TABLE root (gone int, id int PRIMARY KEY, note text) PARTITION BY LIST (id);
ALTER TABLE root DROP gone;
CREATE TABLE plain PARTITION OF root FOR VALUES IN (1);
CREATE TABLE reordered (note text DEFAULT 'own', id int NOT NULL);
ALTER TABLE root ATTACH PARTITION reordered DEFAULT;
INSERT INTO root VALUES (1, 'a'), (2, 'b');
UPDATE root SET id = 3 WHERE id = 1;
ALTER TABLE reordered REPLICA IDENTITY FULL;
UPDATE root SET note = 'c' WHERE id = 2;
TRUNCATE plain;
TRUNCATE root;
SELECT story();
SELECT story('partition-root', 'on');
SELECT format3('partition-root', 'on');
SELECT format3('partition-root', 'on', 'filter-columns', 'public.root.note', 'actions', 'update');
CALL consume();

-- A partition that is newer than a column has no missing value for it, and the root's R still does.
INSERT INTO root VALUES (1);
ALTER TABLE root ADD later int DEFAULT 7;
CREATE TABLE newest PARTITION OF root FOR VALUES IN (9);
INSERT INTO root VALUES (9), (2);
SELECT story('partition-root', 'on');
CALL consume();

-- A partition's key is sent if it covers the root's key, or else its partition key.
CREATE TABLE keyless (id int NOT NULL, code int NOT NULL) PARTITION BY LIST (id);
CREATE TABLE leaf PARTITION OF keyless DEFAULT;
CREATE UNIQUE INDEX by_code ON leaf (code);
ALTER TABLE leaf REPLICA IDENTITY USING INDEX by_code;
INSERT INTO keyless VALUES (1, 1), (2, 2), (3, 3);
DELETE FROM keyless WHERE id = 1;
CREATE UNIQUE INDEX by_both ON leaf (code, id);
ALTER TABLE leaf REPLICA IDENTITY USING INDEX by_both;
DELETE FROM keyless WHERE id = 2;
ALTER TABLE leaf REPLICA IDENTITY USING INDEX by_code;
ALTER TABLE keyless ADD PRIMARY KEY (id);
DELETE FROM keyless;
SELECT story('partition-root', 'on', 'actions', 'delete');
SELECT format3('partition-root', 'on', 'actions', 'delete');

-- Options that mean nothing here are refused, on or off, with what to use instead.
SELECT format('SELECT records(%L, %L)', name, 'off') FROM unnest('{
  include-transaction, include-truncate, include-schemas, include-types, include-typmod,
  include-type-oids, include-not-null, include-default, include-column-positions, include-pk,
  include-domain-data-type, numeric-data-types-as-string, fill-unchanged-toast, include-null-keys,
  pretty-print, write-in-chunks, split-size}'::text[]) name \gexec
SELECT peek('include-types', 'on', 'format-version', '3');
SELECT format2('include-relations', 'on');
SELECT format2('big-numbers-as-string', 'on');

\i sql/include/teardown.sql
