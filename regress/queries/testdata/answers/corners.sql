-- Places where DuckDB's planner or its defaults could change an answer.
SELECT 1 WHERE false
SELECT 1 FROM vals WHERE NULL
SELECT 1 FROM vals WHERE 't'
SELECT id FROM vals ORDER BY NULL::int, 1
SELECT id FROM vals GROUP BY id, 1 + 1 ORDER BY 1 + 1, 1
SELECT count(*) FROM vals GROUP BY (), i
SELECT id, i FROM vals GROUP BY (id, i)
SELECT id, count(*) FROM vals GROUP BY id, id
SELECT i, s FROM vals GROUP BY GROUPING SETS ((i), (i), (i, s), (s, i))
SELECT i, sum(i), i + 1, grouping(i) + 1 FROM vals GROUP BY ROLLUP (i) HAVING grouping(i) = 1 OR i > 0
SELECT loose + 0.000, grouping(loose), count(*) FROM vals GROUP BY ROLLUP (loose)
SELECT 5 AS k, count(*) FROM vals GROUP BY ROLLUP (k)
SELECT (SELECT 1) AS k, count(*) FROM vals GROUP BY 1
SELECT (SELECT max(a) FROM keyless WHERE a <= id) AS k, count(*) FROM vals GROUP BY k
SELECT unnest(ints) AS e, count(*) FROM vals GROUP BY 1
SELECT unnest(tags), count(*) FROM customers GROUP BY unnest(tags)
SELECT DISTINCT unnest(tags) FROM customers ORDER BY 1
SELECT unnest(ints), row_number() OVER (ORDER BY id) FROM vals
SELECT unnest(array_agg(id)) FROM vals
SELECT nullif(unnest(ints), 1), unnest(ints) / s, unnest(ints)::text::int FROM vals WHERE id <> 2
SELECT unnest(NULL::int[]), 1
SELECT id FROM vals ORDER BY unnest(ints), id
SELECT * FROM unnest(ARRAY[1,2]) a JOIN unnest('{2}'::int[]) b ON a = b
SELECT * FROM unnest(ARRAY(SELECT id FROM vals))
SELECT id, (SELECT count(*) FROM unnest(ints) e WHERE e > 1), EXISTS (SELECT FROM jsonb_array_elements(CASE WHEN jsonb_typeof(jb) = 'array' THEN jb END) e WHERE e = '1') FROM vals
SELECT id = ANY (ARRAY(SELECT a FROM keyless)), id = ANY ((SELECT array_agg(a) FROM keyless)::int[]) FROM vals
SELECT id FROM vals v WHERE EXISTS (SELECT FROM keyless WHERE a = ANY (v.ints))
SELECT v.id, k.a FROM vals v LEFT JOIN keyless k ON k.a = ANY (v.ints)
SELECT v.id, k.a FROM vals v LEFT JOIN keyless k ON k.a = (SELECT min(a) FROM keyless)
SELECT v.id, k.a FROM vals v LEFT JOIN keyless k ON k.a = (SELECT min(a) FROM keyless WHERE a >= v.id)
SELECT v.id, k.a FROM vals v LEFT JOIN keyless k ON k.a = v.id AND EXISTS (SELECT FROM orders WHERE id = k.a)
SELECT id, t.* FROM vals v LEFT JOIN LATERAL (SELECT a, v.i + 1 FROM keyless WHERE a = v.id) t ON t.a > 1
SELECT id, (SELECT a FROM keyless WHERE a <= id ORDER BY a DESC LIMIT 1 OFFSET 1) FROM vals
SELECT id, (SELECT sum(loose) FROM orders WHERE id < v.id), (SELECT count(*) + 1 FROM keyless WHERE a = v.id), (SELECT avg(a) FROM keyless WHERE a = v.id) FROM vals v
SELECT id, (SELECT loose::text FROM (SELECT 1) t), (SELECT span::text), (SELECT d::text), (SELECT ints[1]) FROM vals
SELECT (SELECT v::text) FROM (VALUES (interval '1 mon'), ('30 days')) t(v)
SELECT v, v FROM (VALUES (interval '1 mon'), ('30 days')) t(v)
SELECT interval '1 mon', interval '30 days', 0::float8, '-0'::float8, ts + interval '1 mon', ts + interval '30 days', tz + interval '1 day', tz + interval '24 h' FROM vals
SELECT n + 1.0, n + 1.00, n * 1.0, n * 1.00, sum(1.0) OVER (), sum(1.00) OVER (), i / 2.0, i / 2.00000000000000000000000 FROM vals
SELECT CASE WHEN id > 1 THEN 1 / (id - 1) END, CASE WHEN id > 1 THEN 1 / (id - 1) ELSE 0 END FROM vals
SELECT sum(1 / (id - 1)) FILTER (WHERE id > 1) FROM vals
SELECT sum(value::int) FILTER (WHERE kind = 'number') FROM mixed
SELECT sum(value::int) FILTER (WHERE kind = 'number') OVER () FROM mixed LIMIT 1
SELECT i * 0, i - i, i = i, i + NULL, b OR NOT b FROM vals
SELECT x LIKE '%', x LIKE '', x ~ '', x LIKE '%%', x || '' = x FROM vals
SELECT id FROM vals WHERE x LIKE '%' AND x ~ '.*'
SELECT E'a\nb' LIKE 'a_b', v ~ '^a.*b$', v ~ 'a$', v ~ '^b', v LIKE 'a%b', v ~ 'a\nb' FROM (VALUES (E'a\nb'), (E'a\n')) t(v)
SELECT id FROM vals WHERE x ~ 'ë' OR x ~ '^Hello World$'
SELECT lower(v), upper(v), v ILIKE 'İ', length(v), left(v, 1), substr(v, 2, 1), btrim(v, 'e'), reverse(v), strpos(v, E'\u0301'), ascii(v), rtrim(v, E'\u0301') FROM (VALUES ('İ'), ('ǅ'), (E'e\u0301'), ('ΑΣ'), ('ẞ'), ('👩‍👩‍👧')) t(v)
SELECT left(x, -2147483648), right(x, -2147483647), substr(x, 2147483647), substr(x, 2, 2147483647) FROM vals
SELECT lag(id, NULL) OVER w, lag(i, 1, s) OVER w, lead(id, s) OVER w, nth_value(id, id) OVER w FROM vals WINDOW w AS (ORDER BY id)
SELECT id, sum(id) OVER (ORDER BY i RANGE BETWEEN 5 PRECEDING AND 1 PRECEDING), sum(id) OVER (ORDER BY i DESC NULLS LAST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), count(*) OVER (ORDER BY s RANGE 40000 PRECEDING), count(*) OVER (ORDER BY d RANGE 1 PRECEDING) FROM vals
SELECT sum(wide) FROM edges
SELECT sum(wide) FROM edges WHERE id = 2
SELECT sum(wide) + 1, sum(wide) * 2, round(sum(wide), 2) FROM edges, keyless WHERE id = 2 AND a = 2
SELECT min(f), max(f), greatest(max(d), 1) FROM edges
SELECT count(DISTINCT f), count(DISTINCT (i, s)) FROM vals
SELECT id FROM edges WHERE d = 'NaN' OR f IN ('NaN')
SELECT id FROM edges WHERE d > 0
SELECT id FROM edges WHERE f < 'NaN'
SELECT sign(d), ceil(d), trunc(d), floor(f), abs(f), cbrt(d), atan(d), sqrt(abs(d)), ln(abs(d)) FROM edges
SELECT ceil(-0.5::float8), trunc(-0.5::float8), round(-0.5::float8), sign(-d), ceil(d) FROM vals
SELECT day - day, day::text, day < ts, date_trunc('month', day), extract(epoch from day), to_char(day, 'YYYY') FROM edges
SELECT date '5874897-12-31', date '4714-11-24 BC', timestamp '4714-11-24 BC', timestamp '294246-01-01'
SELECT t, t > time '12:00', t::interval, extract(hour from t) FROM (VALUES (time '24:00'), ('00:00')) v(t)
SELECT n::numeric(12,3), total::numeric(12,3), total::numeric(10,2), vc::varchar(9), ts::timestamp(6), c::char(4) FROM vals, orders WHERE orders.id = 1
SELECT max(c), min(vc), (SELECT c FROM vals WHERE id = 1), coalesce(max(n), min(n)) FROM vals
SELECT coalesce(c, c), CASE WHEN b THEN c ELSE c END, CASE WHEN b THEN c END, nullif(c, c), greatest(n, n), ARRAY[vc], (ARRAY[vc])[1], unnest(ARRAY[vc]), c COLLATE "C" FROM vals
SELECT ARRAY(SELECT vc FROM vals ORDER BY id), cents[1], cents[1:1] FROM odd
SELECT * FROM (SELECT c FROM vals) a JOIN (SELECT vc AS c FROM vals) b USING (c)
SELECT * FROM (SELECT n AS k FROM vals) a FULL JOIN (SELECT i AS k FROM vals) b USING (k)
SELECT * FROM (SELECT n AS k FROM vals) a JOIN (SELECT loose AS k FROM vals) b USING (k)
SELECT * FROM (SELECT i AS k FROM vals) a JOIN (SELECT n AS k FROM vals) b USING (k)
SELECT 'a' AS x UNION ALL SELECT c FROM vals
SELECT 1 UNION ALL SELECT NULL UNION ALL SELECT 2.5 UNION ALL SELECT '3.25'
SELECT * FROM (SELECT 'a' AS x, NULL AS y) t WHERE x = 'a'
SELECT sum(total) FROM (SELECT total FROM orders UNION ALL SELECT wide FROM edges WHERE id > 2) t
SELECT u * u * u FROM (SELECT 1.5 u UNION ALL SELECT 123456789012345.5) t
SELECT id::numeric * id * id * id * id, total * total * total * total * total * total * total FROM orders WHERE id > 597
SELECT -total, total - total, round(-discount, 1), trunc(-discount, 1), ceil(-discount), discount::text, (-discount)::int FROM orders WHERE id < 12
SELECT 1 IN (1), 'a' IN ('a', 'b'), NULL IN (1), '1' IN (1, 2), '1' IN (id, 2), '5' BETWEEN 1 AND id FROM vals
SELECT m::text || 'x', m || 'x', coalesce(m, 'glad'), CASE m WHEN 'sad' THEN 1 END, nullif(m, 'sad'), m IS NULL, array_length(ms, 1), concat(m, p), lower(m::text), m::varchar(2) FROM odd
SELECT p IS NULL, p = p FROM odd
SELECT array_agg(m ORDER BY id)::text, count(DISTINCT m), first_value(min(id)) OVER () FROM odd
SELECT ip FROM odd UNION SELECT ip FROM odd
SELECT ip IS NULL, coalesce(ip, ip), CASE WHEN id = 1 THEN r END, coalesce(ip, NULL) FROM odd
SELECT now() - interval '1 day' < now(), extract(year from now()) > 2000, now()::date - 1 < current_date, date_trunc('day', now()) <= now()
SELECT array_agg(i) FILTER (WHERE false) IS NULL, coalesce(array_agg(i ORDER BY id), '{}'), coalesce(json_agg(i ORDER BY id), '[]') FROM vals
SELECT count(*) OVER (), count(*) FROM vals
SELECT max(ints), min(tags), max(ARRAY[loose]) FROM vals
SELECT mode() WITHIN GROUP (ORDER BY c), percentile_disc(0.5) WITHIN GROUP (ORDER BY c), percentile_cont(0.5) WITHIN GROUP (ORDER BY i) FILTER (WHERE id > 1) FROM vals
SELECT string_agg(DISTINCT c, ',' ORDER BY c), array_agg(DISTINCT segment ORDER BY segment) FROM vals, customers
SELECT string_agg(DISTINCT x, ',' ORDER BY x DESC), string_agg(DISTINCT id::text, ',' ORDER BY id::text) FROM vals
SELECT vals.* FROM vals WHERE false
SELECT shop.public.vals.id FROM shop.public.vals
SELECT id FROM ONLY vals
SELECT unnest('{1,1,2}'::int[]), count(*) GROUP BY 1
SELECT unnest(ARRAY[loose, n]) + 0.0000000000000000000, sum(id) FROM vals WHERE id > 1 GROUP BY unnest(ARRAY[loose, n])
SELECT sum(CASE WHEN b THEN n ELSE 0 END) FILTER (WHERE id > 1), array_agg(DISTINCT i + 1 ORDER BY i + 1) FILTER (WHERE id > 1), json_agg(v ORDER BY id) FILTER (WHERE b), count(DISTINCT (loose, b)) FILTER (WHERE b) FROM vals v
SELECT o = 5, o::int, 5::oid FROM odd
SELECT pg_sleep(0.001), pg_typeof(n)::text, pg_typeof(ints)::text, pg_typeof(c)::text FROM vals
SELECT pg_size_pretty(v), pg_size_pretty(-v) FROM unnest('{0,10239,10240,10751,10752,10485247,10485248,5000000000000,9000000000000000000}'::int8[]) v
SELECT 'abc'::"char", ''::"char", 'é'::"char", '\303'::"char" = 'é'::"char", 'r'::"char" IN ('r', 'p'), 'r'::"char" = ANY (ARRAY['r'::varchar])
SELECT (information_schema._pg_expandarray(ints)).n, (information_schema._pg_expandarray(ints)).x FROM vals
