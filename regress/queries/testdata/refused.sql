-- Postgres answers each of these, and Serac gives 0A000.
SELECT * FROM vals FOR UPDATE
SELECT * FROM vals TABLESAMPLE system (100)
WITH gone AS (DELETE FROM empty RETURNING id) SELECT * FROM gone
SELECT ctid FROM vals
SELECT v FROM vals v
SELECT ROW(1, 2)
SELECT (p).a FROM odd
SELECT id FROM odd WHERE pt ~= pt
SELECT id FROM odd WHERE ip = '10.1.2.3/32'
SELECT cash + cash FROM odd
SELECT lower(r) FROM odd
SELECT grid[1][1] FROM odd
SELECT to_json(p) FROM odd
SELECT id FROM vals ORDER BY jb
SELECT ARRAY[[1], [2]]
SELECT '{{1},{2}}'::int[]
SELECT array_agg(ints) FROM vals WHERE id = 1
SELECT date '1999.008'
SELECT '1.2.3.4'::inet
SELECT B'101'
SELECT current_time
SELECT ln(loose) FROM edges WHERE id = 1
SELECT exp(5000.0)
SELECT to_char(1.5, '9.9EEEE')
SELECT to_tsvector('a')
SELECT pg_advisory_lock(0)
SELECT x ~ '(l)\1' FROM vals
SELECT x ~ 'a(?=b)' FROM vals
SELECT jb @? '$.a' FROM vals
SELECT sum(DISTINCT loose) FROM vals
SELECT (SELECT max(v.id)) FROM vals v
SELECT v.id FROM vals v LEFT JOIN keyless k ON k.a IN (SELECT v.id + k.a)
WITH RECURSIVE a AS (TABLE keyless), keyless AS (SELECT 1) TABLE a
SELECT (SELECT rank() OVER (ORDER BY v.id)) FROM vals v
SELECT ntile(id) OVER (ORDER BY id) FROM vals
SELECT count(*) OVER (ORDER BY id ROWS BETWEEN 3 FOLLOWING AND 1 FOLLOWING) FROM vals
SELECT count(*) OVER (ORDER BY id RANGE BETWEEN 1 PRECEDING AND 3 PRECEDING) FROM vals
SELECT current_setting(x) FROM (VALUES ('timezone')) t(x)
SELECT id, (SELECT count(*) FROM keyless a LEFT JOIN keyless b ON b.a = v.id) FROM vals v
SELECT count(*) FROM pg_operator
SELECT count(*) FROM information_schema.routines
SELECT regexp_match('abcd', '(a|ab)(c|bcd)(d*)')
SELECT id FROM empty WHERE pg_terminate_backend(id) LIMIT 1
SELECT * FROM (SELECT pg_cancel_backend(id) FROM empty) s LIMIT 1
WITH ended AS (SELECT pg_terminate_backend(id) FROM empty) SELECT (SELECT 1 FROM ended LIMIT 1)
SELECT pg_terminate_backend(id), generate_series(1, 2) FROM empty LIMIT 1
SELECT EXISTS (SELECT FROM empty WHERE pg_terminate_backend(id))
