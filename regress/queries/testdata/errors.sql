-- Postgres and Serac give the same SQLSTATE for each of these.
SELECT * FROM absent
SELECT * FROM "README.csv"
SELECT * FROM nowhere.vals
SELECT * FROM "VALS"
SELECT * FROM read_text('README.md')
SELECT * FROM read_parquet('/etc/passwd')
SELECT * FROM duckdb_settings()
SELECT getenv('HOME')
SELECT call_go_varchar(1, 1, 0)
SELECT absent FROM vals
SELECT "ID" FROM vals
SELECT file_row_number FROM vals
SELECT v.absent FROM vals v
SELECT vals.id FROM vals v
SELECT id FROM vals, orders
SELECT * FROM vals, vals
SELECT *
SELECT 1 FROM vals v, (SELECT v.id) t
SELECT 1 FROM vals v, orders JOIN customers ON v.id = 1
SELECT * FROM vals JOIN orders USING (x)
SELECT * FROM vals JOIN orders USING (id, id)
SELECT * FROM (SELECT 1) t(a, b)
SELECT id AS a, i AS a FROM vals ORDER BY a
SELECT id FROM vals ORDER BY 2
SELECT id FROM vals ORDER BY 'a'
SELECT id FROM vals ORDER BY j
SELECT DISTINCT j FROM vals
SELECT DISTINCT i FROM vals ORDER BY id
SELECT DISTINCT ON (i) id FROM vals ORDER BY id
SELECT id AS k FROM vals WHERE k = 1
SELECT id FROM vals WHERE id
SELECT id FROM vals LIMIT -1
SELECT id FROM vals OFFSET -1
SELECT id FROM vals LIMIT id
SELECT x, count(*) FROM vals
SELECT x FROM vals GROUP BY i
SELECT i FROM vals GROUP BY i + 1
SELECT b FROM keyless GROUP BY a
SELECT i FROM vals GROUP BY i ORDER BY x
SELECT i FROM vals GROUP BY i HAVING x = ''
SELECT (SELECT x) FROM vals GROUP BY i
SELECT count(*) FROM vals GROUP BY 1
SELECT 1 FROM vals WHERE count(*) > 1
SELECT sum(count(*)) FROM vals
SELECT sum(rank() OVER ()) FROM vals
SELECT grouping(i) FROM vals
SELECT 1 FROM vals WHERE rank() OVER () = 1
SELECT rank() FROM vals
SELECT rank() OVER w FROM vals
SELECT lower(x) OVER () FROM vals
SELECT count(DISTINCT i) OVER () FROM vals
SELECT ntile(0) OVER () FROM vals
SELECT sum(i) OVER (ROWS -1 PRECEDING) FROM vals
SELECT percentile_cont(2) WITHIN GROUP (ORDER BY d) FROM vals
SELECT (SELECT id FROM vals)
SELECT id, (SELECT b FROM keyless WHERE a = id) FROM vals
SELECT (SELECT 1, 2)
SELECT 1 IN (SELECT 1, 2)
SELECT 1 UNION SELECT 1, 2
SELECT 1 UNION SELECT 'a'
SELECT 1 UNION SELECT x FROM vals
SELECT 1 AS a UNION SELECT 2 ORDER BY a + 1
VALUES (1), (1, 2)
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1
WITH RECURSIVE r AS (SELECT * FROM r) SELECT 1
WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1.5 FROM r WHERE i < 3) SELECT * FROM r
SELECT 1 FROM vals WHERE generate_series(1, 2) = 1
SELECT generate_series(1, 2, 0)
SELECT 1 / (id - 1) FROM vals
SELECT 1 / 0
SELECT i % 0 FROM vals
SELECT n / 0 FROM vals
SELECT d / (id - 1) FROM vals
SELECT span / 0 FROM vals
SELECT s + s FROM edges
SELECT i + 1 FROM edges
SELECT l * 2 FROM edges
SELECT -i FROM edges
SELECT abs(l) FROM edges
SELECT i / -1 FROM edges
SELECT 2147483647 + 1
SELECT f * f FROM edges
SELECT d * 10 FROM edges
SELECT d / 1e300 FROM edges
SELECT l::int FROM edges
SELECT wide::int8 FROM edges
SELECT d::int FROM edges
SELECT d::real FROM edges
SELECT loose::int FROM edges WHERE id = 1
SELECT n::numeric(5,1) FROM vals
SELECT tiny::numeric(3,3) FROM edges
SELECT 1::numeric(0)
SELECT 1e200000
SELECT sqrt(n) FROM vals
SELECT sqrt(d) FROM vals
SELECT ln(i) FROM vals
SELECT exp(1000)
SELECT 0 ^ -1
SELECT asin(2)
SELECT 'abc'::int
SELECT '1.5'::int
SELECT '99999'::int2
SELECT x::int FROM vals
SELECT id FROM empty WHERE id = 'abc'
SELECT 'x'::numeric
SELECT '1e999'::float8
SELECT 'maybe'::bool
SELECT 'abc'::uuid
SELECT '\xz'::bytea
SELECT '{1,'::int[]
SELECT '{a}'::int[]
SELECT '{'::json
SELECT '"\u0000"'::jsonb
SELECT 'soon'::date
SELECT '2021-02-29'::date
SELECT '2021-01-01 25:00'::timestamp
SELECT '1 fortnight'::interval
SELECT date '5874897-12-31' + 1
SELECT ts + interval '300000 years' FROM vals
SELECT make_date(2021, 13, 1)
SELECT extract(hour FROM day) FROM vals
SELECT date_trunc('eon', ts) FROM vals
SELECT tz AT TIME ZONE 'Mars/Olympus' FROM vals
SELECT 1::absent
SELECT b::date FROM vals
SELECT x + 1 FROM vals
SELECT x = i FROM vals
SELECT j = j FROM vals
SELECT i || i FROM vals
SELECT i LIKE 'a' FROM vals
SELECT ints = ARRAY[1::int8] FROM vals
SELECT '1' + '2'
SELECT lower(i) FROM vals
SELECT round(d, 2) FROM vals
SELECT sum(x) FROM vals
SELECT max(b) FROM vals
SELECT coalesce(i, x) FROM vals
SELECT CASE WHEN i THEN 1 END FROM vals
SELECT NOT i FROM vals
SELECT ARRAY[]
SELECT i[1] FROM vals
SELECT 1 = ANY (i) FROM vals
SELECT (1, 2) = (1, 2, 3)
SELECT substr(x, 1, -1) FROM vals
SELECT split_part(x, ' ', 0) FROM vals
SELECT x LIKE 'H\' FROM vals
SELECT x ~ '(' FROM vals
SELECT chr(0)
SELECT format('%s')
SELECT repeat('ab', 2000000000)
SELECT jsonb_array_length(jb) FROM vals
SELECT jsonb_array_elements('{}')
SELECT jb::int FROM vals
SELECT json_build_object('a')
SELECT json_build_object(NULL, 1)
SELECT current_setting('no_such_setting')
SELECT $2::int \bind 1|2
SELECT $1 IS NULL \bind 1
SELECT id FROM vals WHERE id = $1 \bind one
SELECT $1 IS NULL OR id = $1 FROM vals \bind 1
SELECT ln(n) FROM vals
SELECT log(1.0, 2)
SELECT n ^ 0.5 FROM vals
SELECT jsonb_set('1', '{a}', '2')
SELECT jsonb_set('[1]', '{a}', '2')
SELECT '{"a": 1}'::jsonb #- '{NULL}'
SELECT width_bucket(1::float8, 2, 2, 3)
SELECT count(*) FROM (SELECT 1 / floor(random()) FROM orders) s
WITH s AS (SELECT id, 1 / floor(random()) FROM orders) SELECT count(id) FROM s
SELECT sum(generate_series(1, 2)) OVER ()
SELECT ARRAY(SELECT id FROM orders ORDER BY 1 LIMIT c.id - 3) FROM customers c
SELECT (SELECT id FROM orders WHERE customer = c.id OFFSET -1 LIMIT 1) FROM customers c
SELECT id FROM orders ORDER BY 1 FETCH FIRST NULL ROWS WITH TIES
SELECT random(2, 1)
SELECT array_sample(ARRAY[1], 2)
SELECT (jsonb_each('{"a": 1}')).nothing
