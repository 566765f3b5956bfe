-- Settings and transaction blocks.
CREATE TABLE t (id int PRIMARY KEY);
CREATE PUBLICATION pub FOR TABLE t;
\c :serac
\set VERBOSITY verbose
\pset format unaligned
\echo :SERVER_VERSION_NAME
SET TIME ZONE 'europe/berlin';
SHOW timezone;
SELECT timestamptz '2031-07-01 00:00Z' AS summer;
SET TIME ZONE -3.5;
SELECT current_setting('TimeZone'), timestamptz '2031-07-01 00:00Z' AS west;
SET timezone = 'Middle/Earth';
SET statement_timeout = 120000;
SHOW statement_timeout;
SET datestyle = german;
SET server_version = '9';
SET colour = 'red';
SET my.colour = 'red';
RESET ALL;
SHOW timezone;
-- A rollback undoes SET, and any end of the block undoes SET LOCAL.
BEGIN;
SET application_name = 'kept';
SAVEPOINT one;
SET application_name = 'undone';
SELECT 1 / 0;
SHOW application_name;
ROLLBACK TO one;
SET LOCAL search_path = a, "B";
SHOW search_path;
RELEASE two;
ROLLBACK TO one;
COMMIT;
SHOW application_name;
SHOW search_path;
BEGIN;
SET application_name = 'lost';
SELEC;
COMMIT;
SHOW application_name;
SET application_name = 'lost too' \; SELECT nothing;
SHOW application_name;
DISCARD ALL;
SHOW application_name;
COMMIT;
SAVEPOINT outside;
-- REPEATABLE READ keeps its batch.
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg');
SELECT serac.sync('sub');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT count(*) FROM t;
\! psql -Xq "$PUBLISHER" -c 'INSERT INTO t VALUES (1)'
SELECT serac.sync('sub');
SELECT count(*) FROM t;
COMMIT AND CHAIN;
SHOW transaction_isolation;
SELECT count(*) FROM t;
ALTER SUBSCRIPTION sub DISABLE;
ROLLBACK;
SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY;
DROP SUBSCRIPTION sub;
-- An error points at characters, not bytes.
SELECT 'größe', nothing FROM t;
-- SQL reaches no file.
SELECT * FROM read_text('README.md');
SELECT * FROM "catalog.db";
