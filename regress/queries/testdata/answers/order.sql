-- A sorted subquery under an aggregate, LIMIT, DISTINCT ON or a window. The long series are read by several threads.
SELECT customer, string_agg(id::text, ','), json_agg(id), json_object_agg(id, total), any_value(id) FROM (SELECT * FROM orders ORDER BY total DESC, id) s WHERE id % 7 > 0 GROUP BY 1
SELECT i % 3, md5(array_agg(i)::text) FROM (SELECT i FROM (SELECT i FROM generate_series(1, 260000) i ORDER BY i % 1009, i DESC) a WHERE i % 5 > 0) s GROUP BY 1
SELECT jsonb_object_agg(customer, id), array_agg(id ORDER BY paid) FROM (SELECT * FROM orders ORDER BY paid, id DESC) s
WITH s AS (SELECT id FROM orders ORDER BY total, id) SELECT (SELECT array_agg(id) FROM s), (SELECT id FROM s OFFSET 300 LIMIT 1), (SELECT count(*) FROM s)
WITH s AS MATERIALIZED (SELECT i FROM generate_series(1, 260000) i ORDER BY i DESC), u AS (SELECT i + 1 FROM s) SELECT * FROM u OFFSET 200000 LIMIT 2
SELECT id, (SELECT count(*) FROM orders WHERE customer = s.id) FROM (SELECT id FROM customers ORDER BY id DESC) s LIMIT 8
SELECT DISTINCT ON (customer) customer, id FROM (SELECT * FROM orders ORDER BY customer, total DESC, id) s
SELECT DISTINCT ON (customer) customer FROM orders LIMIT 3
SELECT id, row_number() OVER (), lag(id) OVER (), last_value(id) OVER (), ntile(7) OVER (), sum(id) OVER (ROWS 2 PRECEDING) FROM (SELECT * FROM orders ORDER BY total, id) s WHERE customer IN (SELECT 3)
SELECT id, row_number() OVER (PARTITION BY paid), nth_value(id, 2) OVER (PARTITION BY paid) FROM (SELECT * FROM orders ORDER BY paid, total, id) s
SELECT id, array_agg(id) OVER (), array_agg(id) OVER (ORDER BY paid), rank() OVER (ORDER BY paid) FROM (SELECT * FROM orders WHERE id < 30 ORDER BY paid, id DESC) s
SELECT array_agg(i) FROM (SELECT i FROM generate_series(1, 9) i ORDER BY i % 2, i % 2 + 1, i % 2 + 2, i % 2 + 3, i % 2 + 4, i % 2 + 5, i % 2 + 6, i % 2 + 7, i % 2 + 8, i % 2 + 9, i % 2 + 10, i % 2 + 11, i % 2 + 12, i % 2 + 13, i % 2 + 14, i % 2 + 15, nullif(i % 3, 0) DESC, i) s
SELECT array_agg(1) FROM (SELECT FROM customers ORDER BY id LIMIT 2) s

-- Windows leave their rows sorted.
SELECT id, row_number() OVER (ORDER BY total DESC, id) FROM orders LIMIT 5
SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY paid) n FROM orders LIMIT 5) s
SELECT id, row_number() OVER (), rank() OVER (ORDER BY total, id) FROM orders LIMIT 5
SELECT id, rank() OVER (ORDER BY placed DESC), rank() OVER (ORDER BY total, id) FROM orders LIMIT 5

-- Correlated subqueries.
SELECT id, (SELECT json_agg(o) FROM (SELECT id FROM orders WHERE customer = c.id ORDER BY total DESC, id LIMIT 5) o) FROM customers c
SELECT id, ARRAY(SELECT id FROM (SELECT id FROM orders WHERE customer = c.id ORDER BY placed DESC) s OFFSET 1 LIMIT 2) FROM customers c
SELECT id, ARRAY(SELECT DISTINCT ON (quantity) id FROM orders WHERE customer = c.id ORDER BY quantity DESC, total, id) FROM customers c
WITH w AS (SELECT * FROM orders ORDER BY placed DESC) SELECT id, (SELECT id FROM w WHERE customer = c.id LIMIT 1), ARRAY(SELECT id FROM w WHERE customer = c.id) FROM customers c
SELECT c.id, array_agg(o.id) FROM customers c, LATERAL (SELECT id FROM orders WHERE customer = c.id ORDER BY placed DESC LIMIT 3) o GROUP BY 1
SELECT id, ARRAY(VALUES (id), (3), (id * 2)), (SELECT x FROM (VALUES (country), (name)) v(x) WHERE x <> '' LIMIT 1) FROM customers
SELECT id, ARRAY(SELECT id UNION ALL SELECT 5 UNION ALL SELECT unnest(ARRAY[id + 2, 1]) UNION ALL (SELECT o.id FROM orders o WHERE customer = c.id ORDER BY placed DESC)) FROM customers c
SELECT id, (SELECT v FROM (SELECT country v WHERE country <> 'de' UNION ALL SELECT 'other') u LIMIT 1) FROM customers
SELECT id, ARRAY(WITH RECURSIVE up(n) AS (SELECT c.id UNION ALL SELECT boss FROM up JOIN customers ON id = n) SELECT n FROM up) FROM customers c
SELECT id, ARRAY(WITH RECURSIVE half(n) AS (SELECT id UNION SELECT n / 2 FROM half) SELECT n FROM half) FROM customers
WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) SELECT n FROM endless LIMIT 5
(SELECT max(id) FROM orders GROUP BY id > 0) UNION ALL SELECT 0 LIMIT 1

-- Set-returning functions in FROM.
SELECT id, ARRAY(SELECT upper(x) FROM unnest(string_to_array(md5(name), NULL)) x), ARRAY(SELECT i FROM generate_series(id, 1, -4) i) FROM customers
SELECT id, (SELECT string_agg(key, ',') FROM jsonb_each(profile || '{"z": 1, "a": 2}')), (SELECT w FROM string_to_table(name, ' ') w OFFSET 1 LIMIT 1) FROM customers
SELECT id, ARRAY(SELECT lag(x) OVER () FROM unnest(tags) x), (SELECT row_number() OVER () FROM unnest(tags) x WHERE x = 'all') FROM customers
SELECT id, ARRAY(SELECT DISTINCT ON (x % 2) x FROM unnest(ARRAY[id, 3, 4, id + 1]) x) FROM customers
SELECT id, array_agg(t) FROM customers, unnest(tags) t GROUP BY id
SELECT id, t FROM customers LEFT JOIN LATERAL unnest(tags) t ON true ORDER BY id DESC LIMIT 17
SELECT string_agg(x, ',') FROM mixed, unnest(ARRAY[kind, value]) x WHERE id < 20

-- Set-returning functions in the select list.
SELECT id, generate_series(3, 1, -1) FROM orders ORDER BY total DESC, id LIMIT 10 OFFSET 2
SELECT id, generate_series(1, 3) g FROM orders ORDER BY g DESC, id LIMIT 10
SELECT paid, generate_series(1, 2) FROM orders ORDER BY paid LIMIT 7
SELECT id FROM customers WHERE id < 4 ORDER BY generate_series(1, 2), id
SELECT DISTINCT ON (quantity) quantity, id, generate_series(1, 2) FROM orders ORDER BY quantity, id DESC
SELECT DISTINCT ON (quantity) quantity, id, generate_series(1, 2) g FROM orders ORDER BY quantity, id DESC, g DESC
SELECT DISTINCT ON (a) a, unnest(ARRAY[5, 2]) FROM (VALUES (1), (1), (2)) v(a)
SELECT ARRAY(SELECT generate_series(1, generate_series(1, 3)) * 100 + generate_series(10, 11))
SELECT id, ARRAY(SELECT unnest(string_to_array(unnest(tags), 'l'))) FROM customers
SELECT unnest(tags) || 'x', count(*) FROM customers GROUP BY unnest(tags), tags
SELECT unnest(tags) t, generate_series(1, 2), count(*) FROM customers GROUP BY t
SELECT quantity, unnest(array_agg(id ORDER BY id DESC)) FROM orders GROUP BY quantity ORDER BY quantity LIMIT 100
SELECT id, generate_series(1, row_number() OVER (ORDER BY id DESC)), count(*) OVER () FROM customers LIMIT 6
SELECT id, generate_series(1, 2), count(*) OVER (PARTITION BY generate_series(1, 2)) FROM customers WHERE id < 5
