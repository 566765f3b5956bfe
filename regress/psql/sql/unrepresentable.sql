-- A value without an Iceberg form stops a subscription that asks for that, in the copy or in the stream.
CREATE TABLE ends (at timestamptz);
INSERT INTO ends VALUES ('infinity');
CREATE TABLE amounts (amount numeric(5, 2));
CREATE TABLE clocks (clock time);
CREATE TABLE grids (cells int[]);
CREATE PUBLICATION ends FOR TABLE ends;
CREATE PUBLICATION amounts FOR TABLE amounts;
CREATE PUBLICATION clocks FOR TABLE clocks;
CREATE PUBLICATION grids FOR TABLE grids;
\c :serac
\set VERBOSITY terse
CREATE SUBSCRIPTION ends CONNECTION :'publisher' PUBLICATION ends WITH (create_tables_using = 'iceberg', unrepresentable_values = 'stop');
CREATE SUBSCRIPTION amounts CONNECTION :'publisher' PUBLICATION amounts WITH (create_tables_using = 'iceberg', unrepresentable_values = 'stop', binary);
CREATE SUBSCRIPTION clocks CONNECTION :'publisher' PUBLICATION clocks WITH (create_tables_using = 'iceberg', unrepresentable_values = 'stop');
CREATE SUBSCRIPTION grids CONNECTION :'publisher' PUBLICATION grids WITH (create_tables_using = 'iceberg', unrepresentable_values = 'stop');
SELECT serac.sync('ends');
SELECT serac.sync('amounts') \; SELECT serac.sync('clocks') \; SELECT serac.sync('grids') \g /dev/null
\c :publisher
INSERT INTO amounts VALUES (1);
INSERT INTO amounts VALUES (2), ('NaN');
INSERT INTO clocks VALUES ('24:00');
INSERT INTO grids VALUES ('[0:1]={1,2}');
TRUNCATE ends;
INSERT INTO ends VALUES ('2031-03-01Z');
\c :serac
SELECT serac.sync('clocks');
SELECT serac.sync('grids');
\set VERBOSITY default
SELECT serac.sync('amounts');
-- The transaction before it is there, no part of its own is, and a query says that the table is behind.
SELECT * FROM amounts;
-- A copy goes through once the value is gone.
SELECT serac.sync('ends');
\! $READBACK ends
-- Or once the nearest value will do.
ALTER SUBSCRIPTION amounts SET (unrepresentable_values = 'adjust');
SELECT serac.sync('amounts');
SELECT * FROM amounts ORDER BY 1;
SELECT * FROM serac.adjusted_values;
