-- Names, joins, ordering, subqueries, set operations and WITH.
SELECT 1 AS a, 2 AS "A", 'x', NULL, true, 1.50, 1e3, 10000000000, -2147483648, 99999999999999999999, 0x1F, 1_000
SELECT 1::text, id::int8, (id), CASE WHEN b THEN 1 END, CASE WHEN b THEN 1 ELSE id END, coalesce(i, 1), nullif(i, 1), greatest(1, 2), ARRAY[1], ints[1] FROM vals
SELECT (SELECT 1 AS one), (SELECT * FROM (SELECT 2 AS two) t), EXISTS (SELECT), ARRAY(SELECT 1), 1 IN (SELECT 1), (SELECT 1)::text
SELECT current_user, session_user, user, current_role, current_catalog, current_schema, current_database(), pg_catalog.lower('A'), current_setting('TimeZone'), current_setting('no.such', true)
SELECT 'it''s', $$"; DROP $1$$, E'\\', '$1' || x FROM vals
SELECT * FROM customers WHERE id <= 3 ORDER BY id
SELECT * FROM public.orders ORDER BY id DESC LIMIT 3 OFFSET 1
SELECT country FROM customers GROUP BY 1 ORDER BY 1 DESC
SELECT i FROM vals ORDER BY i NULLS FIRST
SELECT i FROM vals ORDER BY i DESC NULLS LAST
SELECT -id AS id FROM vals ORDER BY id
SELECT -id AS id FROM vals ORDER BY id + 0
SELECT id FROM vals ORDER BY loose, id
SELECT id FROM edges ORDER BY loose DESC
SELECT id FROM edges ORDER BY d, f
SELECT id FROM edges ORDER BY span, id
SELECT id FROM vals ORDER BY span, id DESC
SELECT id FROM vals ORDER BY ints DESC
SELECT id FROM vals ORDER BY tags
SELECT id FROM vals ORDER BY c, x COLLATE "C"
SELECT id FROM vals ORDER BY bytes
SELECT id FROM vals ORDER BY b, id LIMIT ALL OFFSET NULL
SELECT id FROM vals ORDER BY id LIMIT 1.5 OFFSET '1'
SELECT id FROM vals ORDER BY id FETCH FIRST 2 ROWS ONLY
SELECT id FROM vals ORDER BY id LIMIT (SELECT count(*) - 3 FROM keyless)
SELECT id FROM vals ORDER BY id LIMIT 9223372036854775807
SELECT id FROM vals LIMIT 0
SELECT DISTINCT a, b FROM keyless
SELECT DISTINCT country FROM customers ORDER BY country DESC
SELECT count(*) FROM (SELECT DISTINCT loose FROM orders) t
SELECT count(*) FROM (SELECT DISTINCT span FROM vals) t
SELECT DISTINCT ON (customer) customer, id FROM orders ORDER BY customer, total DESC, id
SELECT DISTINCT ON (id % 3, paid) id FROM orders ORDER BY paid, id % 3, id DESC LIMIT 2
SELECT * FROM vals v(a, b2) WHERE a = 2
SELECT c.name, o.id FROM customers c JOIN orders o ON o.customer = c.id WHERE o.id < 5
SELECT * FROM customers JOIN orders USING (id) WHERE id < 3
SELECT id, c.id, o.id FROM customers c RIGHT JOIN orders o USING (id) WHERE o.id BETWEEN 29 AND 32
SELECT * FROM keyless k FULL JOIN (VALUES (2, 'two'), (3, 'three')) v(a, c) USING (a)
SELECT * FROM keyless NATURAL JOIN (SELECT 1 AS a, 'x' AS b, 5 AS c) t
SELECT j.* FROM (keyless a JOIN keyless b USING (a, b)) AS j
SELECT u.a FROM keyless x JOIN keyless y USING (a) AS u
SELECT count(*) FROM keyless a CROSS JOIN keyless b, vals
SELECT count(*) FROM keyless a LEFT JOIN (keyless b JOIN vals ON b.a = id) ON a.b = b.b
SELECT a.id, b.id FROM vals a JOIN vals b ON a.loose = b.loose
SELECT a.id, b.id FROM vals a JOIN vals b ON a.c = b.vc
SELECT a.id, b.id FROM vals a JOIN vals b ON a.c = b.vc::text
SELECT a.id, b.id FROM vals a JOIN vals b ON a.i IS NOT DISTINCT FROM b.s
SELECT c.id, e.x FROM customers c LEFT JOIN empty e ON e.id = c.id
SELECT c.id, t.id FROM customers c, LATERAL (SELECT id FROM orders WHERE customer = c.id ORDER BY total DESC, id LIMIT 2) t
SELECT c.id, t.n FROM customers c LEFT JOIN LATERAL (SELECT sum(total) AS n FROM orders WHERE customer = c.id HAVING count(*) > 0) t ON true
SELECT * FROM (SELECT 1, 2) AS t(a), (SELECT 3 AS a)
SELECT id FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = c.id) ORDER BY id
SELECT id, (SELECT max(total) FROM orders WHERE customer = c.id) FROM customers c
SELECT id, (SELECT count(*) FROM orders WHERE customer = c.id AND total > (SELECT avg(total) FROM orders WHERE customer = c.boss)) FROM customers c
SELECT (SELECT coalesce(sum(total), 0) FROM orders), (SELECT coalesce(sum(n), 0) FROM empty), (SELECT x FROM empty)
SELECT id, i IN (SELECT a FROM keyless), id NOT IN (SELECT a FROM keyless WHERE a > 0), id IN (SELECT id FROM empty) FROM vals
SELECT id, id > ALL (SELECT a FROM keyless), id <= ANY (SELECT a FROM keyless), loose = ANY (SELECT 1.5), n < ALL (SELECT total FROM orders) FROM vals
SELECT id FROM vals WHERE (id, 'x') IN (SELECT a, b FROM keyless)
SELECT id, (id, x) IN (SELECT a, b FROM keyless WHERE a > 0), (id, 'z') NOT IN (SELECT a, b FROM keyless WHERE a > 0) FROM vals
SELECT id, x LIKE ANY (SELECT 'H%') FROM vals
SELECT id, (id, i) = (1, 12), (id, i) <> (3, 0), (id, i) > (3, 0), (i, id) <= (0, 2), (id, i) IN ((1, 12), (3, 3)), (i, s) IS NULL, (id, s) IS NOT NULL, (i, s) IS DISTINCT FROM (0, 0) FROM vals
SELECT ARRAY(SELECT total FROM orders WHERE id < 5 ORDER BY id DESC), ARRAY(SELECT x FROM empty), ARRAY(SELECT loose FROM vals ORDER BY loose DESC, id)
SELECT id, ARRAY(SELECT o.id FROM orders o WHERE customer = c.id AND o.id < 90 ORDER BY total, o.id) FROM customers c
SELECT 1 UNION SELECT 2.5 UNION ALL SELECT NULL ORDER BY 1
SELECT NULL UNION SELECT 1
SELECT '5' UNION ALL SELECT id FROM vals
SELECT 'a' UNION SELECT 'b'
SELECT c FROM vals UNION ALL SELECT c FROM vals
SELECT c FROM vals UNION SELECT x FROM vals WHERE id = 4
SELECT n FROM vals UNION ALL SELECT total FROM orders WHERE id < 3
SELECT a, b FROM keyless INTERSECT ALL SELECT a, b FROM keyless WHERE b = 'x'
SELECT a, b FROM keyless EXCEPT ALL SELECT 1, 'x'
SELECT a FROM keyless EXCEPT SELECT NULL
SELECT trim_scale(loose) FROM (SELECT loose FROM vals WHERE id < 4 INTERSECT SELECT 0.0) t
SELECT loose FROM vals EXCEPT SELECT 1.500
(SELECT id FROM vals ORDER BY id LIMIT 2) UNION ALL (SELECT id FROM orders ORDER BY id DESC LIMIT 2) ORDER BY id DESC LIMIT 3
SELECT day FROM vals UNION SELECT ts FROM vals
VALUES (1, 'a'), (2.5, NULL) ORDER BY 1 DESC
VALUES (1), (3), (2) ORDER BY -column1 LIMIT 2
SELECT id, (SELECT max(v) FROM (VALUES (i), (s)) t(v)) FROM vals
WITH spent AS (SELECT customer, sum(total) AS total FROM orders GROUP BY 1) SELECT customer, rank() OVER (ORDER BY total DESC) FROM spent ORDER BY 2, 1 LIMIT 5
WITH a(x) AS (SELECT id FROM vals), b AS MATERIALIZED (SELECT x + 1 AS y FROM a) SELECT * FROM a, b, a AS c WHERE a.x = y AND c.x = 1
WITH vals AS (SELECT id + 100 AS id FROM vals) SELECT * FROM vals, (WITH vals AS (SELECT 0) SELECT * FROM vals) t
WITH r AS (SELECT random() AS v) SELECT a.v = b.v FROM r a, r b
WITH unused AS (SELECT 1 / 0) SELECT 1
SELECT id, (WITH m AS (SELECT i + 1 AS v) SELECT v FROM m) FROM vals
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10) SELECT sum(i) FROM n
WITH RECURSIVE chain AS (SELECT id, 1 AS depth, name AS path FROM customers WHERE boss IS NULL UNION ALL SELECT c.id, depth + 1, path || '/' || c.id FROM customers c JOIN chain ON c.boss = chain.id) SELECT * FROM chain
WITH RECURSIVE n(i) AS (SELECT 0 UNION SELECT (i + 1) % 4 FROM n) SELECT * FROM n
WITH RECURSIVE g(v, k) AS (SELECT 1.0, 1 UNION ALL SELECT v * 1.5, k + 1 FROM g WHERE k < 50) SELECT * FROM g
WITH RECURSIVE plain AS (SELECT 1 AS a UNION ALL SELECT 2.5) SELECT * FROM plain
SELECT * FROM generate_series(1, 3)
SELECT g, x FROM generate_series(10, 1, -4) g, generate_series(1::int8, 2) AS t(x)
SELECT * FROM generate_series(3, 1) a FULL JOIN generate_series(1, NULL) b ON a = b
SELECT * FROM generate_series(0.5, 2, 0.75) WITH ORDINALITY
SELECT id, g FROM vals, generate_series(1, s) g
SELECT generate_series(1, 3), unnest(ARRAY['a', 'b']) || '!', 5
SELECT id, unnest(ints) FROM vals ORDER BY 2, 1 LIMIT 5
SELECT id, t.* FROM vals, unnest(ints, tags) WITH ORDINALITY t(a, b, n)
SELECT tag, count(*) FROM customers, unnest(tags) tag GROUP BY tag
SELECT id, e FROM vals LEFT JOIN unnest(ints) e ON true
SELECT count(*), generate_series(1, 2) FROM vals
SELECT * FROM lower('A'), abs(-1) AS t
SELECT CASE i WHEN 0 THEN 'zero' WHEN 12 THEN 'dozen' ELSE x END, CASE WHEN i <> 0 THEN 12 / i END, CASE WHEN b THEN n ELSE 0 END, CASE loose WHEN 1.5 THEN 1 END FROM vals
SELECT coalesce(n, 0), coalesce(i, l, 1), coalesce(c, 'none'), coalesce(vc, x), coalesce(NULL, NULL), coalesce(1, 1 / 0), coalesce(f, 1) FROM vals
SELECT nullif(i, 0), nullif(s, 0::int8), nullif(i, 0.0), nullif(n, 0), nullif(vc, ''), nullif(c, 'ab'), nullif(loose, 1.5), nullif(f, 0), nullif(day, ts) FROM vals
SELECT greatest(i, s, NULL), least(n, loose), greatest(c, 'ab a'), least(day, ts), greatest(span, '1 day'), least(x, 'I'), greatest(n, 1) FROM vals
SELECT b AND NULL, b OR NULL, NOT b, b IS TRUE, b IS NOT FALSE, b IS UNKNOWN, i IS NULL, i IS DISTINCT FROM NULL, j IS NOT DISTINCT FROM NULL, num_nulls(i, x, 1) FROM vals
SELECT i IN (0, NULL), i NOT IN (3, 12.0), c IN ('ab', 'abcde'), vc IN ('ab', 'Z'), n IN (2.5, 0), f IN (1.1, 3.5), i IN (s, l, 12), loose IN (1.5) FROM vals
SELECT * FROM generate_series((SELECT min(id) FROM vals), (SELECT max(id) FROM vals), 2)
SELECT id, (SELECT sum(g) FROM generate_series(s, 5) g), ARRAY(SELECT g FROM generate_series(id, 1, -1) g) FROM vals
(SELECT 1 UNION SELECT 1 UNION ALL SELECT 1) EXCEPT ALL (WITH w AS (SELECT 1) SELECT * FROM w INTERSECT VALUES (1) LIMIT 1)
SELECT id, (id, id % 3) IN ((0, 0), (1, 1), (2, 0), (3, 1), (4, 0), (5, 1), (6, 0), (7, 1), (8, 0), (9, 1), (10, 0), (11, 1), (12, 0), (13, 1), (14, 0), (15, 1), (16, 0), (17, 1), (18, 0), (19, 1), (20, 0), (21, 1), (22, 0), (23, 1), (24, 0), (25, 1), (26, 0), (27, 1), (28, 0), (29, 1), (30, 0), (31, 1), (32, 0), (33, 1), (34, 0), (35, 1), (36, 0), (37, 1), (38, 0), (39, 1), (40, 0), (41, 1), (42, 0), (43, 1), (44, 0), (45, 1), (46, 0), (47, 1), (48, 0), (49, 1), (50, 0), (51, 1), (52, 0), (53, 1), (54, 0), (55, 1), (56, 0), (57, 1), (58, 0), (59, 1), (60, 0), (61, 1), (62, 0), (63, 1), (64, 0), (65, 1), (66, 0), (67, 1), (68, 0), (69, 1), (71, NULL)) FROM orders WHERE id < 80 ORDER BY id
