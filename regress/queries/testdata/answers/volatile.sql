-- A correlated subquery runs for each outer row, even for those that agree in the columns that it uses.
SELECT count(DISTINCT (SELECT gen_random_uuid() WHERE paid IS NOT NULL)), count(DISTINCT (SELECT random())) FROM orders
SELECT count(DISTINCT (SELECT r FROM (SELECT random() r) x WHERE customer > 0)) FROM orders
SELECT count(*) BETWEEN 200 AND 400 FROM orders WHERE EXISTS (SELECT FROM customers WHERE id = 1 + customer / 100 AND random() < 0.5)
SELECT count(DISTINCT r) FROM (SELECT (SELECT random() + customer) r FROM orders GROUP BY customer, id HAVING (SELECT random() + customer) > 0) s
SELECT count(DISTINCT r) FROM (SELECT (SELECT random() + customer) r, generate_series(1, 2) FROM orders) s
SELECT count(DISTINCT r) FROM (SELECT (SELECT random() WHERE customer < 0 UNION ALL SELECT random() LIMIT 1) r FROM orders) s
SELECT count(DISTINCT r) FROM (SELECT unnest(ARRAY(SELECT (SELECT random() + customer + i * 0) FROM generate_series(1, 3) i)) r FROM orders) s
SELECT count(DISTINCT r) FROM (SELECT (WITH w AS (SELECT random() + customer r) SELECT r FROM w) r FROM orders) s

-- So does a lateral one. Postgres would cache its rows if it had statistics on the outer column.
SELECT count(DISTINCT r) FROM (SELECT i % 3 g FROM generate_series(1, 99) i) o, LATERAL (SELECT random() r FROM generate_series(1, g)) x
SELECT count(DISTINCT r) FROM (SELECT i % 3 g FROM generate_series(1, 99) i) o LEFT JOIN LATERAL (SELECT gen_random_uuid() r, g) x ON true
SELECT count(DISTINCT r) FROM (SELECT i % 3 g FROM generate_series(1, 99) i) o, LATERAL (VALUES (random(), g), (random(), 0)) x(r, p)
SELECT count(DISTINCT r) FROM (SELECT i % 3 g FROM generate_series(1, 99) i) o, unnest(ARRAY[random(), random() + g]) WITH ORDINALITY x(r, n)
SELECT count(DISTINCT x) > 5 FROM (SELECT i % 3 g FROM generate_series(1, 99) i) o, LATERAL (SELECT id x FROM customers WHERE g = 1 ORDER BY random() LIMIT 1) s

-- What depends on no row, or only on a row further out, runs no more often than that.
SELECT count(DISTINCT r) FROM orders, random() r
SELECT count(DISTINCT r) FROM (SELECT unnest(ARRAY(SELECT (SELECT random() + customer) FROM generate_series(1, 3))) r FROM orders) s
SELECT count(DISTINCT r) FROM (SELECT (WITH w AS (SELECT random() r) SELECT r + customer * 0 FROM w) r FROM orders) s

-- A condition is tested where it stands.
SELECT count(*) BETWEEN 350 AND 650 FROM (SELECT generate_series(1, 1000)) s WHERE random() < 0.5
SELECT count(*) BETWEEN 350 AND 650 FROM (SELECT DISTINCT id % 1000 FROM mixed) s WHERE random() < 0.5
SELECT count(*) BETWEEN 350 AND 650, min(n) FROM (SELECT count(*) n FROM mixed GROUP BY id % 1000 HAVING random() < 0.5) s

-- Each call is made once, and only ORDER BY and windows take equal calls for one.
SELECT sum(random()) = sum(random()), stddev((random() * 1000)::int) BETWEEN 280 AND 300, avg(random()::numeric) BETWEEN 0.4 AND 0.6 FROM mixed
SELECT avg(1) FILTER (WHERE random() < 0.5) FROM mixed
SELECT count(*), count(DISTINCT r) FROM (SELECT round(random()::numeric, 1) r FROM mixed GROUP BY 1) s
SELECT bool_and(s <= p) FROM (SELECT s, lag(s, 1, s) OVER () p FROM (SELECT sum(random()) s FROM orders GROUP BY customer ORDER BY sum(random()) DESC) a) b
SELECT bool_and(a = b) FROM (SELECT row_number() OVER (ORDER BY random()) a, rank() OVER (ORDER BY random()) b FROM orders) s
SELECT bool_or(a = b) FROM (SELECT unnest(ARRAY[random(), random()]) a, unnest(ARRAY[random(), random()]) b) s
SELECT bool_or(a = b) FROM (SELECT random() a, random() b FROM orders GROUP BY 1, 2) s
SELECT count(*), bool_and((floor(random() * 3)::int, 1) IN (SELECT generate_series(0, 2), 1)) FROM orders WHERE (floor(random() * 3)::int, 1) IN (SELECT generate_series(0, 2), 1)

-- A condition on one table comes before the join, and a value that nothing sorts by comes after ORDER BY and LIMIT.
SELECT min(n) FROM (SELECT count(*) n FROM customers c JOIN orders o ON o.customer = c.id WHERE c.id > 2 AND c.id * 0 + random() < 0.7 GROUP BY c.id) s
SELECT count(*) FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.id + random() > 0
SELECT id, 1 / (id - 7 + floor(random())) FROM orders ORDER BY id DESC LIMIT 3
SELECT DISTINCT ON (quantity) quantity, id, random() < 2 FROM orders ORDER BY quantity DESC, id LIMIT 4
SELECT id, ARRAY(SELECT id + floor(random()) FROM orders WHERE customer = c.id ORDER BY placed DESC LIMIT 3) FROM customers c
SELECT count(DISTINCT r) FROM (SELECT i % 2 g FROM generate_series(1, 50) i) a, (SELECT 1 z) b JOIN LATERAL (SELECT random() + g r) c ON true
SELECT min(r), max(r), count(DISTINCT r) FROM (SELECT (SELECT random(1, 4) WHERE paid IS NOT NULL) r FROM orders) s
SELECT DISTINCT random(-0.1, 0.2), random(5000000000, 5000000000), random(1, 1.00), random(1, NULL) FROM orders ORDER BY 1
SELECT count(DISTINCT r), abs(avg(r) - 10) < 1, min(z) FROM (SELECT random_normal(10) r, random_normal(3, 0) z FROM orders) s
SELECT count(DISTINCT u), min(substr(u::text, 15, 1)) FROM (SELECT (SELECT uuidv7() WHERE paid IS NOT NULL) u FROM orders) s
SELECT DISTINCT array_shuffle(ARRAY[1, 2, 3]), array_sample(ARRAY['a', 'b'], 1) FROM orders ORDER BY 1, 2
