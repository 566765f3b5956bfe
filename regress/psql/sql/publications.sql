-- Needs Postgres 15.
-- Schemas, column lists, partitions and odd names, read by a role with the least privileges.
CREATE SCHEMA "Sales Dept";
CREATE TABLE "Sales Dept"."Order ""Lines""" ("Id" int PRIMARY KEY, "id" text, "it's; --" int, "größe" numeric(4, -2), tiny numeric(2, 6));
INSERT INTO "Sales Dept"."Order ""Lines""" VALUES (1, 'a', 1, 123456, 0.000012);
CREATE TABLE people (id int PRIMARY KEY, secret text, name text, shout text GENERATED ALWAYS AS (upper(name)) STORED);
INSERT INTO people VALUES (1, 'hidden', 'Ana'), (2, 'hidden', 'Bo');
CREATE TABLE readings (id int PRIMARY KEY, value int) PARTITION BY RANGE (id);
CREATE TABLE readings_low PARTITION OF readings FOR VALUES FROM (0) TO (10);
CREATE TABLE readings_high PARTITION OF readings FOR VALUES FROM (10) TO (20);
INSERT INTO readings VALUES (1, 1), (2, 2), (11, 11);
CREATE PUBLICATION "By Schema" FOR TABLES IN SCHEMA "Sales Dept";
CREATE PUBLICATION by_table FOR TABLE people (id, name), readings;
GRANT USAGE ON SCHEMA "Sales Dept" TO reader;
GRANT SELECT ON "Sales Dept"."Order ""Lines""", readings_low, readings_high TO reader;
GRANT SELECT (id, name) ON people TO reader;
\c :serac
CREATE SUBSCRIPTION "My Sub" CONNECTION :'reader' PUBLICATION "By Schema", by_table WITH (create_tables_using = iceberg, slot_name = mine);
SELECT serac.sync('My Sub');
\c :publisher
UPDATE "Sales Dept"."Order ""Lines""" SET "id" = 'b';
UPDATE people SET name = 'Cy', secret = 'still hidden' WHERE id = 2;
ALTER TABLE people ADD COLUMN unpublished int DEFAULT 1;
UPDATE readings SET id = 12 WHERE id = 2;
\c :serac
SELECT serac.sync('My Sub');
\! $READBACK --schema 'Sales Dept.Order "Lines"' people readings_low readings_high
SET search_path = "Sales Dept";
TABLE "Order ""Lines""";
