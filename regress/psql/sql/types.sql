-- Each type is equal through the copy and the stream, as text and as binary, whatever the publisher's settings.
CREATE TYPE mood AS ENUM ('calm', 'very "odd"');
CREATE TYPE spot AS (x int, label text);
CREATE DOMAIN price AS numeric(7, 2);
CREATE TABLE plain (id int PRIMARY KEY, flag boolean, small smallint, whole int, big bigint, object oid, single real, twice float8,
  exact numeric(38, 10), loose numeric, wide numeric(50, 2), cost price, day date, clock time, moment timestamp, instant timestamptz,
  ident uuid, bytes bytea, words text, short varchar(9), padded char(4), doc json, tree jsonb, feeling mood,
  numbers int[], texts text[], costs price[], instants timestamptz[], blobs bytea[], idents uuid[], feelings mood[]);
INSERT INTO plain VALUES
  (1, true, -32768, -2147483648, -9223372036854775808, 4294967295, '-0', 'NaN',
   -9999999999999999999999999999.9999999999, 1.500, 1e47, -0.01, '4713-01-01 BC', '00:00', '0001-01-01 00:00:00.000001 BC', '1883-11-18 11:59:59.5-07:52:58',
   '00000000-0000-0000-0000-000000000000', '', '', '', '', ' {"b" : 1, "b": 2}', '{"b": 1.0, "a": [null]}', 'calm',
   '{}', '{"", NULL, "NULL", "a,b", "\\", "\"", " {} "}', '{1.5, NULL}', '{"2031-03-01 01:02:03+04"}', '{"\\x00ff"}', '{}', '{calm,"very \"odd\""}'),
  (2, false, 32767, 2147483647, 9223372036854775807, 0, 'Infinity', 5e-324,
   0.0000000001, 'NaN', -0.05, 99999.99, '5874897-12-31', '23:59:59.999999', '12345-06-07 08:09:10', '1969-12-31 23:59:59.999999Z',
   'ffffffff-0123-4567-89ab-cdef01234567', '\x005c0a09ff', E'tab\t line\n return\r back\\ \\N ünï 🏔', 'ünï', 'a', 'null', '"text"', 'very "odd"',
   '{1, NULL, -3}', '{🏔}', '{}', '{NULL}', '{NULL, ""}', '{ffffffff-0123-4567-89ab-cdef01234567}', '{NULL}');
INSERT INTO plain (id, single, twice, loose) VALUES (3, NULL, NULL, NULL), (4, 1.1754944e-38, 0.1::float8 + 0.2, 1e-40), (5, 0.1, '-Infinity', '-Infinity');
-- These have only their text, so their table never travels as binary.
CREATE TABLE textual (id int PRIMARY KEY, span interval, zoned timetz, address inet, cash money, bits varbit, stretch tstzrange,
  place spot, grid int[][], boxes box[], spans interval[]);
INSERT INTO textual VALUES (1, '-1 year 2 days 03:04:05.6', '01:02+03', '10.0.0.1', 1234.5, '101', '[2031-03-01 00:00Z,)',
  '(,"a b")', '{{1,2},{3,4}}', '{(1,1),(0,0);(2,2),(1,1)}', '{1 day}');
INSERT INTO textual (id) VALUES (2);
CREATE SCHEMA binary_way;
CREATE TABLE binary_way.plain (LIKE plain INCLUDING ALL);
INSERT INTO binary_way.plain TABLE plain;
CREATE TABLE binary_way.textual (LIKE textual INCLUDING ALL);
ALTER TABLE binary_way.textual ALTER grid TYPE int[][]; -- LIKE forgets the declared dimensions
INSERT INTO binary_way.textual TABLE textual;
CREATE PUBLICATION as_text FOR TABLE plain, textual;
CREATE PUBLICATION as_binary FOR TABLE binary_way.plain;
CREATE PUBLICATION falls_back FOR TABLE binary_way.textual;
ALTER DATABASE shop SET DateStyle = 'German';
ALTER DATABASE shop SET IntervalStyle = 'sql_standard';
ALTER DATABASE shop SET TimeZone = 'Asia/Kathmandu';
ALTER DATABASE shop SET extra_float_digits = -5;
ALTER DATABASE shop SET bytea_output = 'escape';
\c :serac
CREATE SUBSCRIPTION as_text CONNECTION :'publisher' PUBLICATION as_text WITH (create_tables_using = 'iceberg');
CREATE SUBSCRIPTION as_binary CONNECTION :'publisher' PUBLICATION as_binary WITH (create_tables_using = 'iceberg', binary);
CREATE SUBSCRIPTION falls_back CONNECTION :'publisher' PUBLICATION falls_back WITH (create_tables_using = 'iceberg', binary);
\pset tuples_only
\pset format unaligned
SELECT serac.sync('as_text') \; SELECT serac.sync('as_binary') \; SELECT serac.sync('falls_back') \g /dev/null
\! $READBACK --schema plain textual
\! $READBACK binary_way.plain binary_way.textual
\c :publisher
UPDATE plain SET id = -id;
UPDATE textual SET id = -id;
UPDATE binary_way.plain SET id = -id;
UPDATE binary_way.textual SET id = -id;
\c :serac
SELECT serac.sync('as_text') \; SELECT serac.sync('as_binary') \; SELECT serac.sync('falls_back') \g /dev/null
\! $READBACK plain textual binary_way.plain binary_way.textual
SELECT * FROM plain ORDER BY id DESC;
SELECT * FROM textual ORDER BY id DESC;
