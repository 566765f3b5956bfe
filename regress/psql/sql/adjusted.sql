-- The nearest value is stored and the source's is on record, through the copy and the stream, in text and in binary.
CREATE TABLE t (id int, at timestamptz, day date, clock time, amount numeric(5, 2), days date[], words text[], PRIMARY KEY (id, at));
INSERT INTO t VALUES (1, 'infinity', '-infinity', '24:00', 'NaN', NULL, NULL), (1, '9999-12-31 23:59:59.999999Z', NULL, NULL, NULL, NULL, NULL);
CREATE PUBLICATION pub FOR TABLE t;
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg', binary);
SELECT serac.sync('sub');
\c :publisher
INSERT INTO t VALUES (2, '-infinity', 'infinity', NULL, 1, NULL, NULL);
INSERT INTO t VALUES (3, '2030-01-01Z', NULL, NULL, NULL, '{2030-01-01,infinity,NULL}', '[0:1][1:2]={{"a}",NULL},{"{b\"","NULL"}}');
BEGIN; INSERT INTO t (id, at) VALUES (4, 'infinity'); ROLLBACK;
DELETE FROM t WHERE id = 2;
\c :serac
SELECT serac.sync('sub');
-- Queries restore the source's values by key, so they cannot tell apart the two rows that share one in the replica.
SELECT * FROM t ORDER BY id, day;
SELECT * FROM serac.adjusted_values ORDER BY key, column_name;
\! $READBACK t
-- Two keys that adjust to one value are still two rows.
\c :publisher
UPDATE t SET amount = 5 WHERE at = 'infinity';
\c :serac
SELECT serac.sync('sub');
\! $READBACK t
-- The record has its table's grants, and goes with it.
CREATE ROLE ann;
SET ROLE ann;
SELECT count(*) FROM serac.adjusted_values;
RESET ROLE;
GRANT SELECT ON t TO ann;
SET ROLE ann;
SELECT count(*) > 0 AS readable FROM serac.adjusted_values;
RESET ROLE;
DROP SUBSCRIPTION sub;
DROP TABLE t;
\! find "$SERAC_DATA/warehouse" -type f
