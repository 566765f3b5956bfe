-- A replica that lacks some changes or its copy, because the user chose so.
CREATE TABLE kept (id int PRIMARY KEY, note text);
INSERT INTO kept VALUES (1, 'old'), (2, 'old');
CREATE TABLE uncopied (LIKE kept INCLUDING ALL);
INSERT INTO uncopied TABLE kept;
CREATE PUBLICATION no_deletes FOR TABLE kept WITH (publish = 'insert, update');
CREATE PUBLICATION everything FOR TABLE uncopied;
\c :serac
CREATE SUBSCRIPTION no_deletes CONNECTION :'publisher' PUBLICATION no_deletes WITH (create_tables_using = 'iceberg');
CREATE SUBSCRIPTION from_now CONNECTION :'publisher' PUBLICATION everything WITH (create_tables_using = 'iceberg', copy_data = false);
SELECT serac.sync('no_deletes');
\c :publisher
TRUNCATE kept;
INSERT INTO kept VALUES (2, 'new'), (3, 'new');
DELETE FROM kept WHERE id = 3;
INSERT INTO uncopied VALUES (3, 'new');
UPDATE uncopied SET note = 'updated';
DELETE FROM uncopied WHERE id = 1;
\c :serac
SELECT serac.sync('no_deletes');
SELECT serac.sync('from_now');
-- Deleted rows stay, until their key is used again.
SELECT * FROM kept ORDER BY id;
-- Changes to rows that were never copied are skipped.
SELECT * FROM uncopied ORDER BY id;
