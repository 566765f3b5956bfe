-- An update does not send a large value that it leaves alone.
CREATE TABLE pages (id int PRIMARY KEY, views int, body text, picture bytea, tags text[]);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL, ALTER picture SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL;
CREATE FUNCTION large(seed int) RETURNS text LANGUAGE sql RETURN repeat(md5(seed::text), 200);
INSERT INTO pages SELECT i, 0, large(i), large(-i)::bytea, ARRAY[large(i + 100), NULL] FROM generate_series(1, 6) i;
CREATE TABLE pages_full (LIKE pages INCLUDING ALL);
ALTER TABLE pages_full REPLICA IDENTITY FULL;
INSERT INTO pages_full TABLE pages;
CREATE TABLE long_keys (name text PRIMARY KEY, views int);
ALTER TABLE long_keys ALTER name SET STORAGE EXTERNAL;
INSERT INTO long_keys SELECT left(large(i), 2400), 0 FROM generate_series(1, 3) i;
CREATE PUBLICATION pub FOR ALL TABLES;
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg');
SELECT serac.sync('sub');
\c :publisher
-- From the stored row; from the batch; partly from each; under a new key; under a key that another row had.
UPDATE pages SET views = 1 WHERE id = 1;
INSERT INTO pages VALUES (7, 0, large(7), large(-7)::bytea, NULL);
UPDATE pages SET views = 1 WHERE id = 7;
UPDATE pages SET body = large(22) WHERE id = 2;
UPDATE pages SET tags = NULL WHERE id = 2;
UPDATE pages SET id = 30 WHERE id = 3;
UPDATE pages SET id = 3 WHERE id = 4;
UPDATE pages SET views = 2 WHERE id IN (3, 30);
UPDATE pages_full SET views = 1, id = id + 10;
UPDATE long_keys SET views = 1;
DELETE FROM long_keys WHERE name LIKE 'c4%';
\c :serac
SELECT serac.sync('sub');
\! $READBACK pages pages_full long_keys
\c :publisher
UPDATE pages SET views = views + 1;
\c :serac
SELECT serac.sync('sub');
\! $READBACK pages
