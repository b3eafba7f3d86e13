-- Changes that were replayed from a replication origin.
\i sql/include/setup.sql

CREATE TABLE local (id int);
CREATE TABLE east (id int);
CREATE TABLE west (id int);
SELECT pg_replication_origin_create('regress_east') AS east,
       pg_replication_origin_create('regress_west') AS west \gset
CALL consume();

INSERT INTO local VALUES (1);
SELECT FROM pg_replication_origin_session_setup('regress_east');
INSERT INTO east VALUES (1);
SELECT FROM pg_replication_origin_session_reset();
SELECT FROM pg_replication_origin_session_setup('regress_west');
INSERT INTO west VALUES (1);
SELECT FROM pg_replication_origin_session_reset();

SELECT data::json#>>'{change,0,table}', data::json->>'origin' = '0', roname
FROM peek('include-origin', 'on') data
LEFT JOIN pg_replication_origin ON roident::text = data::json->>'origin' ORDER BY 1;
SELECT data::json->>'table', data::json->>'origin' = '0', roname
FROM format2('include-origin', 'on') data
LEFT JOIN pg_replication_origin ON roident::text = data::json->>'origin' ORDER BY 1;

SELECT outline('filter-origins', :'east');
SELECT outline('filter-origins', :'east' || ' , ' || :'west');
SELECT outline('filter-origins', :'east', 'filter-origins', :'west');

-- A filtered transaction leaves nothing behind, and local changes cannot be filtered.
SELECT count(*) FROM peek('filter-origins', :'east');
SELECT count(*) FROM peek('filter-origins', '0');

-- An entry that is no id gets a warning, and means the number that it starts with.
SELECT count(*) FROM peek('filter-origins', '-1, regress_east, 60000x');
SET client_min_messages = error;
SELECT outline('filter-origins', :'west' || 'x');

SELECT FROM pg_replication_origin_drop('regress_east');
SELECT FROM pg_replication_origin_drop('regress_west');

\i sql/include/teardown.sql
