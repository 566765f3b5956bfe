-- Needs Postgres 18.
-- What psql shows that Postgres could not: access methods, the source's own types, subscriptions.
CREATE SCHEMA shop;
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE DOMAIN shop.price AS numeric(8, 2);
CREATE TABLE shop.visits (id int PRIMARY KEY, mood mood, moods mood[], paid shop.price, bits bit(3), grid int[][]);
INSERT INTO shop.visits (id) VALUES (1), (2), (3);
CREATE PUBLICATION pub FOR ALL TABLES;
\c :serac
CREATE SUBSCRIPTION sub CONNECTION :'publisher' PUBLICATION pub WITH (create_tables_using = 'iceberg', binary);
SELECT serac.sync('sub');
\c :publisher
DELETE FROM shop.visits WHERE id = 2;
\c :serac
SELECT serac.sync('sub');
CREATE VIEW shop.glad AS SELECT id FROM shop.visits WHERE mood = 'glad';
\d+ shop.visits
\d+ shop.glad
SELECT column_name, data_type, domain_name, numeric_scale FROM information_schema.columns WHERE table_name = 'visits' ORDER BY ordinal_position;
SELECT reltuples, pg_table_size(oid) > 0 AS has_size FROM pg_class WHERE relname = 'visits';
SET default_table_access_method = iceberg;
CREATE TABLE by_default (n int);
CREATE TABLE by_choice (n int) USING heap;
SELECT relname, amname FROM pg_class JOIN pg_am a ON a.oid = relam WHERE relname ~ '^by_' ORDER BY 1;
\dn+
\l
\dRs
SELECT subconninfo = :'publisher' AS as_given, subbinary, subslotname FROM pg_subscription;
\o /dev/null
\dRs+
\dt+ shop.*
\l+
