-- partition_by and sort_by on tables of one's own.
\c :serac
CREATE TABLE orders (id int PRIMARY KEY, region text, placed timestamptz, total numeric(8, 2), loose numeric, "Odd name" bigint, tags text[])
	USING iceberg WITH (partition_by = 'region, day(placed)', sort_by = 'total DESC', "history.expire.min-snapshots-to-keep" = 5);
INSERT INTO orders SELECT i, nullif('r' || i % 2, 'r0'), '2026-01-01Z'::timestamptz + i * interval '5 h', i FROM generate_series(1, 9) i;
\set partitions 'SELECT partition, rows, data_files, delete_files, outdated_files FROM serac.partitions'
\set options 'SELECT unnest(reloptions) AS options FROM pg_class WHERE relname = \'orders\''
:partitions;
:options;
SELECT id FROM orders WHERE region = 'r1' AND placed >= '2026-01-02Z';
SELECT count(*) FROM orders WHERE region = 'r9' OR region IS DISTINCT FROM 'r1';
CREATE TABLE flags USING iceberg AS VALUES (true, 1), (NULL, NULL);
SELECT count(*) FROM flags WHERE column1 IS FALSE OR column1 IS NOT TRUE;
SELECT count(*) FROM flags WHERE column2 = 9 OR column2 IS DISTINCT FROM greatest(0, 1);
SELECT count(*) FROM (SELECT column2 AS n, column2 IS NOT DISTINCT FROM least(1, 2) AS same FROM flags) f WHERE n = 9 OR NOT same;
DROP TABLE flags;

-- A row moves. Maintenance waits for the end of a transaction.
BEGIN;
UPDATE orders SET placed = placed + interval '1 month' WHERE id = 1;
:partitions;
COMMIT;

-- Unlike other changes to a table, one of its options cannot be undone.
BEGIN;
ALTER TABLE orders RESET (sort_by);
ROLLBACK;
ALTER TABLE orders RESET (sort_by), ADD COLUMN more int;

-- Compaction brings all files into a new spec.
ALTER TABLE orders SET (partition_by = 'month(placed)');
DELETE FROM orders WHERE id = 2;
INSERT INTO orders (id, placed) VALUES (10, '2026-01-31 23:59:59.999999Z');
VACUUM orders;
:partitions;

-- Other spellings.
ALTER TABLE orders SET (partition_by = ' ( DAYS( Placed ),bucket(id, 4) , truncate[3](`region`), identity("Odd name") ) ', sort_by = 'Region asc nulls first, hours(placed) desc NULLS LAST');
:options;
ALTER TABLE orders SET (partition_by = "Odd name", sort_by = '');
:options;

-- Mistakes change nothing.
ALTER TABLE orders SET (partition_by = 'day(absent)');
ALTER TABLE orders SET (partition_by = '"odd name"');
ALTER TABLE orders SET (partition_by = 'week(placed)');
ALTER TABLE orders SET (partition_by = 'day(id)');
ALTER TABLE orders SET (partition_by = 'tags');
ALTER TABLE orders SET (partition_by = 'bucket(id)');
ALTER TABLE orders SET (partition_by = 'bucket(0, id)');
ALTER TABLE orders SET (partition_by = 'bucket(99999999999999999999, id)');
ALTER TABLE orders SET (partition_by = 'day(3, placed)');
ALTER TABLE orders SET (partition_by = 'day(placed), month(placed)');
ALTER TABLE orders SET (partition_by = 'truncate(10, loose)');
ALTER TABLE orders SET (partition_by = 'truncate(99999999, total)');
ALTER TABLE orders SET (partition_by = 'total, truncate(100, total)');
ALTER TABLE orders SET (partition_by = 'id DESC');
ALTER TABLE orders SET (partition_by = 'day(placed');
ALTER TABLE orders SET (partition_by = day(placed));
ALTER TABLE orders SET (sort_by = 'id,');
ALTER TABLE orders SET (sort_by = 'id, id DESC');
ALTER TABLE orders SET (sort_by = 'id', sort_by = 'total');
ALTER TABLE orders SET (partition_by = 'region', sort_by = 'absent');
ALTER TABLE orders SET (partitioning = 'region');
CREATE TABLE refused (id int) WITH (partition_by = 'id');
CREATE TABLE refused (id int) PARTITION BY RANGE (id);
CREATE TABLE refused USING iceberg WITH (partition_by = 'day(id)') AS SELECT 1 AS id;
:options;

-- The layout follows a column through a rename and a new type, but keeps it from being lost.
ALTER TABLE orders SET (partition_by = 'truncate(5, id)', sort_by = 'total');
VACUUM orders;
ALTER TABLE orders RENAME id TO number;
ALTER TABLE orders ALTER number TYPE bigint;
ALTER TABLE orders ALTER number TYPE float8;
ALTER TABLE orders DROP total;
ALTER TABLE orders RESET (sort_by);
ALTER TABLE orders DROP total, DROP placed;
:options;
VACUUM FULL orders;
:partitions;

CREATE TABLE copied USING iceberg WITH (partition_by = 'bucket(2, number)', sort_by = 'number DESC') AS SELECT number FROM orders;
SELECT string_agg(number::text, ' ') FROM copied WHERE number BETWEEN 5 AND 9;

-- The values of partitions are data.
CREATE ROLE guest;
GRANT SELECT ON copied TO guest;
SET ROLE guest;
SELECT table_name, partition FROM serac.partitions;
ALTER TABLE copied RESET (partition_by);
