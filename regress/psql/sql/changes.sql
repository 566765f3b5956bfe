-- Inserts, updates, deletes and truncates, under every replica identity.
CREATE TABLE by_key (id int PRIMARY KEY, note text);
CREATE TABLE by_full_row (id bigint PRIMARY KEY, note text);
ALTER TABLE by_full_row REPLICA IDENTITY FULL;
CREATE TABLE by_index (id int, note text NOT NULL UNIQUE);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_note_key;
CREATE TABLE by_pair (note text, day date, id int, PRIMARY KEY (id, day));
CREATE TABLE keyless (id int, note text);
CREATE TABLE empty (id int PRIMARY KEY);
INSERT INTO by_key SELECT i, 'note ' || i FROM generate_series(1, 20) i;
INSERT INTO by_full_row TABLE by_key;
INSERT INTO by_index TABLE by_key;
INSERT INTO by_pair SELECT note, date '2031-03-01' + id, id % 3 FROM by_key;
INSERT INTO keyless VALUES (1, 'twice'), (1, 'twice');
CREATE PUBLICATION pub FOR ALL TABLES;
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg');
SELECT serac.sync('sub');
\! $READBACK --schema by_key by_full_row by_index by_pair keyless empty
\c :publisher
UPDATE by_key SET note = NULL WHERE id <= 3;
UPDATE by_full_row SET id = -id WHERE id <= 3;
UPDATE by_index SET id = 0, note = upper(note) WHERE id <= 3;
UPDATE by_pair SET day = day - 100 WHERE id = 1;
DELETE FROM by_key WHERE id > 18;
DELETE FROM by_full_row WHERE id > 18;
DELETE FROM by_index WHERE id > 18;
DELETE FROM by_pair WHERE id = 2;
INSERT INTO keyless VALUES (1, 'twice');
-- Within one batch: a swap of keys, a row that comes and goes, and a key that is used again.
BEGIN;
UPDATE by_key SET id = 0 WHERE id = 4;
UPDATE by_key SET id = 4 WHERE id = 5;
UPDATE by_key SET id = 5 WHERE id = 0;
INSERT INTO by_key VALUES (100, 'brief');
DELETE FROM by_key WHERE id IN (6, 100);
INSERT INTO by_key VALUES (6, 'again');
SAVEPOINT undone;
DELETE FROM by_key;
ROLLBACK TO undone;
COMMIT;
\c :serac
-- Nothing shows before its batch.
SELECT count(*) FROM by_key;
SELECT serac.sync('sub');
SELECT * FROM by_key WHERE id < 8 ORDER BY id;
\! $READBACK by_key by_full_row by_index by_pair keyless
\c :publisher
UPDATE by_key SET note = 'lost';
TRUNCATE by_key, keyless;
INSERT INTO by_key VALUES (1, 'first'), (2, 'second');
UPDATE by_key SET note = 'changed' WHERE id = 2;
DELETE FROM by_index;
VACUUM FULL by_full_row;
UPDATE by_full_row SET note = 'after a vacuum' WHERE id = -1;
\c :serac
SELECT serac.sync('sub');
SELECT (SELECT count(*) FROM by_key) AS by_key, (SELECT count(*) FROM by_index) AS by_index, (SELECT count(*) FROM keyless) AS keyless;
\! $READBACK by_key by_full_row by_index keyless
-- The reader does notice a difference.
\c :publisher
UPDATE by_key SET note = 'not yet there' WHERE id = 1;
\! $READBACK by_key
