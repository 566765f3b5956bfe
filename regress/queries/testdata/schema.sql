CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (a int, b text);

CREATE TABLE vals (id int PRIMARY KEY, b bool, s smallint, i int, l bigint, f real, d double precision, n numeric(12,3), loose numeric,
  x text, vc varchar(9), c char(4), bytes bytea, u uuid, day date, tm time, ts timestamp, tz timestamptz, span interval,
  j json, jb jsonb, ints int[], tags text[]);
INSERT INTO vals VALUES
  (1, true, 7, 12, 5000000000, 1.1, 0.1::float8 + 0.2, -123456.125, 1.50, E'tab\t"quote" \\N Zoë 東京 🧊', 'ab ', 'ab', '\x00ff5c',
   '123e4567-e89b-12d3-a456-426614174000', '1969-12-31', '23:59:59.999999', '1969-12-31 23:59:59.5', '2026-03-29 02:30+05:45',
   '1 year 2 mons -3 days 04:05:06.7', '{"b": 1,  "a": [null, {"c": "d"}], "b": 2.50}', '{"b": 1, "a": [null, {"c": "d"}], "long": "x\ny"}',
   '{1,NULL,3}', '{"a,b","","NULL",NULL}'),
  (2, false, 0, 0, 0, 0, 0, 0, 0.000, '', '', '', '', '00000000-0000-0000-0000-000000000000', '2000-01-01', '00:00', '2000-01-01',
   '2000-01-01 00:00Z', '0', 'null', '""', '{}', '{}'),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (4, true, -3, -7, -11, -2.5, 1e15, 2.5, 1.5, 'Hello World', 'ab', 'ab c', 'abc', 'ffffffff-0000-4000-8000-000000000001', '2024-02-29',
   '12:30:15.25', '2024-01-31 13:45:10.123456', '2025-11-02 05:30Z', '1 mon', ' [1, "two", [3]] ', '[1, "two", [3], 1.0]', '{3,1,2,3}', '{b,a}'),
  (5, false, 2, 3, 2, 3.5, -0.5, 0.05, -12345.678901234567890123, '%_ß straße', 'Z', 'abcd', '\x00', '80000000-0000-0000-0000-000000000000',
   '2021-01-03', '06:00', '2026-03-08 02:30', '2025-11-02 06:30Z', '30 days', '12.50', '{"b": 1.00}', '{-1}', '{"x y"}');

CREATE TABLE edges (id int PRIMARY KEY, s smallint, i int, l bigint, f real, d double precision, wide numeric(38,10), tiny numeric(4,4),
  loose numeric, day date, ts timestamp, span interval);
INSERT INTO edges VALUES
  (1, -32768, -2147483648, -9223372036854775808, 'NaN', '-Infinity', -9999999999999999999999999999.9999999999, -0.9999, 'NaN', '0044-03-15 BC', '0001-01-01 00:00:01 BC', '-infinity'),
  (2, 32767, 2147483647, 9223372036854775807, 3.4e38, 1.7e308, 9999999999999999999999999999.9999999999, 0.0001, 1e40 + 1e-30, '12000-01-01', '12000-12-31 23:59:59.999999', '-178000000 years'),
  (3, -1, -1, -1, '-0', 5e-324, 0.0000000001, 0, 'Infinity', '1582-10-10', '1582-10-10 10:10', '-00:00:00.000001'),
  (4, 1, 1, 1, 1e-5, 'NaN', 1, 0.5, '-Infinity', '0001-01-01', '1900-01-01', '1 day -24:00');

CREATE TABLE odd (id int PRIMARY KEY, coarse numeric(4,-2), fine numeric(2,6), huge numeric(50,0), m mood, ms mood[], p pair, r int4range,
  zoned timetz, cash money, bits bit(5), ip inet, ips inet[], mac macaddr, pt point, boxes box[], grid int[][], o oid, cents numeric(6,2)[],
  looses numeric[], ids uuid[], spans interval[], moments timestamptz[], smalls smallint[], docs jsonb[], blobs bytea[], nm name, "Mixed ""Case""" text, "ID" int);
INSERT INTO odd VALUES (1, 123400, 0.000012, 1e49, 'fine', '{sad,NULL}', (1, 'x "y"'), '[1,5)', '24:00+05:30', 12.34, B'00101', '10.1.2.3/8',
  '{10.0.0.1,::1}', '08:00:2b:01:02:03', '(1.5,2)', '{(1,1),(0,0);(2,2),(1,1)}', '{{1,2},{3,4}}', 4294967295, '{1.5,NULL,0.05}', '{1.0,NaN}',
  '{123e4567-e89b-12d3-a456-426614174000}', '{"1 day",00:01}', '{2020-01-01}', '{1,2}', '{"{\"a\": 1}"}', '{"\\x01"}', 'a name', 'mixed', 10);
INSERT INTO odd (id, m, ip, r) VALUES (2, 'sad', '10.1.2.3', 'empty'), (3, 'fine', NULL, NULL);

CREATE TABLE customers (id int PRIMARY KEY, name text, country text, segment char(10), tags text[], profile jsonb, boss int);
INSERT INTO customers SELECT i, 'name ' || i, (ARRAY['de', 'jp', NULL])[1 + i % 3], (ARRAY['HOME', 'AUTO', 'FURNITURE', 'HOME'])[1 + i % 4],
  ARRAY['t' || i % 2, 'all'], jsonb_build_object('tier', i % 4), nullif(i / 3, 0) FROM generate_series(1, 30) i;

CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total numeric(10,2), discount numeric(15,2), loose numeric, quantity int,
  placed timestamptz, shipped date, paid bool);
INSERT INTO orders SELECT i, 1 + i % 25, i * 37 % 500 * 1.25, i % 11 * 0.01, round(i % 40 * 0.5, 1 + i % 3), nullif(i % 7, 6),
  '2026-01-01Z'::timestamptz + i * interval '7 h', date '2026-01-03' + i / 3, i % 3 = 0 FROM generate_series(1, 600) i;

CREATE TABLE keyless (a int, b text);
INSERT INTO keyless VALUES (1, 'x'), (1, 'x'), (2, NULL), (NULL, NULL), (NULL, 'y');

CREATE TABLE empty (id int PRIMARY KEY, n numeric(8,2), x text, tags text[]);

CREATE TABLE mixed AS SELECT i AS id, (ARRAY['number', 'word'])[1 + i % 2] AS kind, (ARRAY[(i % 10)::text, 'word'])[1 + i % 2] AS value
  FROM generate_series(1, 15000) i;
