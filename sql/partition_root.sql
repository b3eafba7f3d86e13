-- partition-root sends a partition's rows under the topmost partitioned table's name.
\i sql/include/setup.sql

CREATE SCHEMA parts;
CREATE TABLE root (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
CREATE TABLE parts.middle PARTITION OF root FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
CREATE TABLE parts.deep PARTITION OF parts.middle DEFAULT;
CREATE TABLE parts.reordered (note text, id int NOT NULL);
ALTER TABLE root ATTACH PARTITION parts.reordered DEFAULT;

-- Only the name changes: the columns stay in the partition's order.
INSERT INTO root VALUES (1, 'a');
UPDATE root SET id = 11;
SELECT outline();
SELECT format1('partition-root', 'on', 'include-types', 'off');
SELECT format2('partition-root', 'on', 'include-types', 'off');

-- Table lists match the name that is sent.
SELECT count(*) FROM outline('add-tables', 'public.root');
SELECT count(*) FROM outline('add-tables', 'public.root', 'partition-root', 'on');
SELECT count(*) FROM outline('add-tables', 'parts.*', 'partition-root', 'on');
SELECT count(*) FROM outline('filter-tables', 'public.root', 'partition-root', 'on');
CALL consume();

-- TRUNCATE names the root once, and only if the root was truncated.
TRUNCATE root;
SELECT outline();
SELECT outline('partition-root', 'on');
CALL consume();
TRUNCATE parts.deep;
SELECT outline('partition-root', 'on');
CALL consume();

-- Plain inheritance is not partitioning.
CREATE TABLE parent (id int);
CREATE TABLE child () INHERITS (parent);
INSERT INTO child VALUES (1);
SELECT outline('partition-root', 'on');
CALL consume();

-- Changes to the tree take effect at their place in the stream, however far above they are made.
INSERT INTO parts.deep VALUES (1);
ALTER TABLE root RENAME TO renamed;
INSERT INTO parts.deep VALUES (2);
ALTER TABLE renamed DETACH PARTITION parts.middle;
INSERT INTO parts.deep VALUES (3);
ALTER TABLE parts.middle DETACH PARTITION parts.deep;
INSERT INTO parts.deep VALUES (4);
ALTER TABLE parts.middle ATTACH PARTITION parts.deep DEFAULT;
INSERT INTO parts.deep VALUES (5);
ALTER TABLE renamed ATTACH PARTITION parts.middle FOR VALUES FROM (0) TO (10);
INSERT INTO parts.deep VALUES (6);
CREATE TABLE top (LIKE renamed) PARTITION BY RANGE (id);
ALTER TABLE top ATTACH PARTITION renamed DEFAULT;
INSERT INTO parts.deep VALUES (7);
ALTER TABLE top SET SCHEMA parts;
INSERT INTO parts.deep VALUES (8);
SELECT outline('partition-root', 'on');
SELECT outline('partition-root', 'on', 'add-tables', '*.renamed');

\i sql/include/teardown.sql
