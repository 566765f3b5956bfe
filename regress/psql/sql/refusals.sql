-- What cannot be replicated exactly is refused, and leaves nothing behind.
CREATE TABLE fine (id int PRIMARY KEY);
CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED);
CREATE TABLE keyless (n int);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE UNLOGGED TABLE silent PARTITION OF root DEFAULT;
CREATE PUBLICATION root FOR TABLE root WITH (publish_via_partition_root);
CREATE TABLE guarded (id int PRIMARY KEY);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON guarded TO reader;
CREATE PUBLICATION fine FOR TABLE fine;
CREATE PUBLICATION computed FOR TABLE fine, computed;
CREATE PUBLICATION keyless FOR TABLE keyless;
CREATE PUBLICATION guarded FOR TABLE guarded;
SELECT FROM pg_create_logical_replication_slot('taken', 'pgoutput');
\c :serac
\set VERBOSITY verbose
\set create 'WITH (create_tables_using = ''iceberg'')'
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION computed :create;
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION keyless :create;
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION root :create;
CREATE SUBSCRIPTION sub CONNECTION :'reader' PUBLICATION fine :create;
CREATE SUBSCRIPTION sub CONNECTION :'reader' PUBLICATION guarded :create;
CREATE SUBSCRIPTION taken CONNECTION :'publisher' PUBLICATION fine :create;
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION fine;
SELECT * FROM fine;
DROP SUBSCRIPTION sub;
-- A missing publication gets a warning, as in Postgres.
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION misspelled :create;
DROP SUBSCRIPTION sub;
\c :publisher
SELECT slot_name FROM pg_replication_slots;
