-- A table has one subscription, cannot be written meanwhile, and outlives it.
CREATE TABLE items (id int PRIMARY KEY);
INSERT INTO items VALUES (1), (2);
CREATE PUBLICATION pub FOR TABLE items;
\c :serac
\set VERBOSITY verbose
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg');
SELECT serac.sync('sub');
CREATE SUBSCRIPTION other CONNECTION :'publisher' PUBLICATION pub;
INSERT INTO items VALUES (3);
\set VERBOSITY sqlstate
UPDATE items SET id = 3;
DELETE FROM public.items;
TRUNCATE items;
\copy items FROM '/dev/null'
ALTER TABLE items ADD note text;
ALTER TABLE items RENAME TO things;
DROP TABLE items;
\set VERBOSITY verbose
DROP SUBSCRIPTION sub;
SELECT count(*) FROM items;
\c :publisher
SELECT count(*) FROM pg_replication_slots;
DELETE FROM items WHERE id = 1;
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub;
-- The old rows stay until the new ones commit.
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (overwrite_iceberg_data, enabled = false);
SELECT count(*) FROM items;
ALTER SUBSCRIPTION sub ENABLE;
SELECT serac.sync('sub');
\! $READBACK items
\c :publisher
DELETE FROM items;
\c :serac
SELECT serac.sync('sub');
DROP SUBSCRIPTION sub;
-- A table whose rows are all deleted is empty.
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub;
DROP SUBSCRIPTION sub;
\c :publisher
ALTER TABLE items ADD note text;
INSERT INTO items VALUES (4, 'new');
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (overwrite_iceberg_data);
DROP TABLE items, missing;
DROP TABLE IF EXISTS items, missing;
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg');
SELECT serac.sync('sub');
\! $READBACK items
