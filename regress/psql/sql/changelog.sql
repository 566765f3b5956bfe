-- Every change is logged, with all its values, though the batch folds them away.
CREATE TABLE t (id int PRIMARY KEY, n int, big text);
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
CREATE TABLE whole (a int, b text);
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE h (id int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 0, repeat('c', 3000));
INSERT INTO h VALUES (1, 0);
CREATE PUBLICATION pub FOR TABLE t, whole, h;
\c :serac
CREATE TABLE h (n bigint, id int PRIMARY KEY, own text);
INSERT INTO h VALUES (5, 5, 'was here');
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg', change_log, full_row_identity, commit_interval = '1h');
\d t__changes
SELECT serac.sync('sub');
\c :publisher
BEGIN;
UPDATE t SET n = 1;
INSERT INTO t VALUES (2, 0, repeat('i', 4000));
UPDATE t SET id = -id;
SELECT pg_current_xact_id()::xid AS xid \gset
COMMIT;
UPDATE t SET n = 2;
DELETE FROM t WHERE id = -1;
TRUNCATE t;
INSERT INTO t VALUES (3, 0, 'small');
INSERT INTO whole VALUES (1, 'x'), (1, 'x');
UPDATE whole SET b = NULL WHERE ctid = '(0,1)';
DELETE FROM whole WHERE b = 'x';
UPDATE h SET n = 1;
\c :serac
SELECT serac.sync('sub');
SELECT _sequence, _op, id, n, left(big, 1), length(big), _old_key, _transaction = :'xid' AS first, dense_rank() OVER (ORDER BY _position, _commit_time) FROM t__changes ORDER BY 1;
SELECT _sequence, _op, a, b, _old_key FROM whole__changes ORDER BY 1;
SELECT _sequence, _op, id, n, own FROM h__changes ORDER BY 1;

-- It follows renames, and keeps what the replica loses. A change of type is logged as the rows that it changed.
\c :publisher
UPDATE t SET big = 'last words';
ALTER TABLE t DROP big;
ALTER TABLE t RENAME n TO m;
INSERT INTO t VALUES (4, 4);
\c :serac
SELECT serac.sync('sub');
\c :publisher
ALTER TABLE t ALTER m TYPE text, ALTER id TYPE bigint, ADD big int;
ALTER TABLE t RENAME TO u;
\c :serac
SELECT serac.sync('sub');
\! $READBACK --replay u
\d u__changes
SELECT _sequence, _op, id, m, m__2, big, big__3 FROM u__changes WHERE _sequence > 9 ORDER BY 1;

-- It has the grants of its replica, and only its subscription writes to it.
CREATE ROLE analyst;
SET ROLE analyst;
SELECT count(*) FROM u__changes;
RESET ROLE;
GRANT SELECT ON u TO analyst;
SET ROLE analyst;
SELECT count(*) FROM u__changes;
RESET ROLE;
DELETE FROM u__changes;
DROP TABLE u__changes;
ALTER TABLE u__changes RESET (partition_by);
ALTER TABLE u__changes SET (partition_by = 'day(_commit_time), _op');
VACUUM u__changes;

-- A resync loses no change before it, and a spell without the option is made up for by a copy.
\c :publisher
DELETE FROM u WHERE id = 3;
\c :serac
SELECT serac.resync('sub', 'u');
SELECT serac.sync('sub');
ALTER SUBSCRIPTION sub SET (change_log = false);
\c :publisher
UPDATE u SET id = 5;
\c :serac
SELECT serac.sync('sub');
DROP TABLE whole__changes;
CREATE TABLE whole__changes (n int);
ALTER SUBSCRIPTION sub SET (change_log);
DROP TABLE whole__changes;
ALTER SUBSCRIPTION sub SET (change_log);
SELECT serac.sync('sub');
SELECT _sequence, _op, id FROM u__changes WHERE _sequence > 14 ORDER BY 1;
SELECT _sequence, _op, a, b FROM whole__changes;

-- Names that it needs are refused.
\c :publisher
CREATE TABLE clash (id int PRIMARY KEY, _op text);
CREATE TABLE pair (id int PRIMARY KEY);
CREATE TABLE pair__changes (id int PRIMARY KEY);
CREATE TABLE u__changes (id int PRIMARY KEY);
CREATE TABLE a_name_that_leaves_no_room_for_the_suffix_of_a_change_log (id int PRIMARY KEY);
CREATE PUBLICATION clash FOR TABLE clash;
CREATE PUBLICATION pair FOR TABLE pair, pair__changes;
CREATE PUBLICATION taken FOR TABLE u__changes;
CREATE PUBLICATION long FOR TABLE a_name_that_leaves_no_room_for_the_suffix_of_a_change_log;
ALTER TABLE whole ADD _sequence int;
\c :serac
CREATE SUBSCRIPTION other CONNECTION :'publisher' PUBLICATION clash WITH (create_tables_using = 'iceberg', change_log);
CREATE SUBSCRIPTION other CONNECTION :'publisher' PUBLICATION pair WITH (create_tables_using = 'iceberg', change_log);
CREATE SUBSCRIPTION other CONNECTION :'publisher' PUBLICATION taken WITH (create_tables_using = 'iceberg');
CREATE SUBSCRIPTION other CONNECTION :'publisher' PUBLICATION long WITH (create_tables_using = 'iceberg', change_log);
ALTER SUBSCRIPTION sub SET (change_log_retention = 7);
SELECT serac.sync('sub');

-- It outlasts the subscription and the replica.
DROP SUBSCRIPTION sub;
DROP TABLE u;
\dt
SET ROLE analyst;
SELECT count(*) FROM u__changes;
