-- The subscription commands and their options.
CREATE TABLE t (id int PRIMARY KEY);
CREATE PUBLICATION pub FOR TABLE t;
\c :serac
\set VERBOSITY verbose
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (colour = 'red');
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (binary = maybe);
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (binary, binary);
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (commit_interval = 30);
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (commit_interval = '99ms');
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (commit_size = 'lots');
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (create_tables_using = 'delta');
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (create_tables_using);
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (include_tables = 'a.b');
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (slot_name = NONE);
CREATE SUBSCRIPTION "Shop" CONNECTION '' PUBLICATION p;
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p, p;
CREATE SUBSCRIPTION s CONNECTION 'nonsense' PUBLICATION p;
BEGIN;
CREATE SUBSCRIPTION s CONNECTION :'publisher' PUBLICATION pub;
ROLLBACK;
ALTER SUBSCRIPTION s DISABLE;
DROP SUBSCRIPTION s;
DROP SUBSCRIPTION IF EXISTS s;
SELECT serac.sync('s');
CREATE SUBSCRIPTION s CONNECTION :'publisher' PUBLICATION pub
  WITH (create_tables_using = 'Iceberg', commit_interval = '1 Minute', commit_size = '1.5gb', binary = 'On', slot_name = 'lake');
ALTER SUBSCRIPTION s SET (copy_connections = 3, copy_rate = '50MB/s');
CREATE SUBSCRIPTION s CONNECTION :'publisher' PUBLICATION pub;
SELECT serac.sync('s') AS done;
SELECT serac.sync('s') WHERE false;
SELECT * FROM serac.sync('s');
SELECT serac.resync('s')::text;
CALL serac.sync('s');
-- Serac's own options are shown as SET takes them.
SELECT option_name, option_value FROM serac.subscription_options WHERE subscription_name = 's';
ALTER SUBSCRIPTION s SET (change_log, change_log_retention = '90 days', dropped_columns = 'keep', overwrite_iceberg_data);
SELECT option_name, option_value FROM serac.subscription_options WHERE option_name ~ '^(change|dropped|overwrite)';
ALTER SUBSCRIPTION s SET (commit_interval = '1h', binary = false);
ALTER SUBSCRIPTION s SET (copy_data = false);
ALTER SUBSCRIPTION s SET (slot_name = NONE);
ALTER SUBSCRIPTION s DISABLE;
ALTER SUBSCRIPTION s REFRESH PUBLICATION;
SELECT serac.sync('s');
\c :publisher
INSERT INTO t VALUES (1);
\c :serac
SELECT * FROM t;
ALTER SUBSCRIPTION s ENABLE;
SELECT serac.sync('s');
SELECT * FROM t;
-- Without its slot's name, a subscription is dropped without asking the publisher.
ALTER SUBSCRIPTION s DISABLE;
ALTER SUBSCRIPTION s SET (slot_name = NONE);
ALTER SUBSCRIPTION s ENABLE;
DROP SUBSCRIPTION s;
-- What is not built is refused.
REINDEX TABLE t;
CREATE PUBLICATION p FOR ALL TABLES;
CREATE UNIQUE INDEX ON t (id);
\c :publisher
SELECT slot_name FROM pg_replication_slots;
