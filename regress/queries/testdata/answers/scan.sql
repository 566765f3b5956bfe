-- Stored values, and filters that let files be skipped.
SELECT 1
SELECT
SELECT FROM vals
SELECT * FROM vals
SELECT * FROM edges
SELECT id, coarse, fine, huge, m, p, r, zoned, cash, bits, ip, ips, mac, pt, boxes, grid, o, cents, looses, ids, spans, moments, smalls, docs, blobs, nm FROM odd
SELECT "Mixed ""Case""", "ID", id, ms::text, ms[1], ip::text, r::text, cash::text, cents[3], spans[1] + interval '1 h' FROM odd
SELECT * FROM empty
TABLE keyless
SELECT count(*), sum(n), max(x), avg(n), array_agg(x) FROM empty
SELECT count(*) FROM orders
SELECT public.orders.id, orders.total FROM public.orders WHERE id = 201
SELECT id FROM orders WHERE id = 202
SELECT id FROM orders WHERE id > 402 AND id < 405
SELECT count(*) FROM orders WHERE 201 >= id
SELECT count(*) FROM orders WHERE id <> 5
SELECT count(*) FROM orders WHERE id < 0
SELECT id FROM orders WHERE id IN (1, 600, -4)
SELECT count(*) FROM orders WHERE id NOT IN (1, 2)
SELECT count(*) FROM orders WHERE id < 10 OR id > 590
SELECT count(*) FROM orders WHERE NOT (id < 300 AND paid)
SELECT count(*) FROM orders WHERE (id < 10) IS NOT TRUE
SELECT count(*) FROM orders WHERE (id < 10) = false
SELECT count(*) FROM orders WHERE id BETWEEN 190 AND 210
SELECT count(*) FROM orders WHERE id NOT BETWEEN 190 AND 210
SELECT count(*) FROM orders WHERE id BETWEEN SYMMETRIC 500 AND 10
SELECT count(*) FROM orders WHERE id > 399.5
SELECT count(*) FROM orders WHERE shipped <= date '2026-04-01' - interval '20' day
SELECT count(*) FROM orders WHERE shipped < timestamp '2026-03-11 10:00'
SELECT count(*) FROM orders WHERE placed >= timestamptz '2026-03-01' - interval '2 days'
SELECT count(*) FROM orders WHERE total >= 623.75
SELECT count(*) FROM orders WHERE total < 0.001
SELECT count(*), sum(loose)::numeric(12,1) FROM orders WHERE loose > 9.5
SELECT id FROM customers WHERE name = 'name 25'
SELECT id FROM customers WHERE segment = 'AUTO' AND segment < 'B'
SELECT id FROM vals WHERE u = '80000000-0000-0000-0000-000000000000' AND bytes = '\x00'
SELECT id FROM vals WHERE u > '7fffffff-0000-0000-0000-000000000000' ORDER BY u
SELECT id FROM vals WHERE n < -100000
SELECT id FROM edges WHERE f > 1 OR d > 1e308
SELECT id FROM edges WHERE d > 1e308
SELECT id FROM edges WHERE f = 0
SELECT id FROM odd WHERE m = 'fine' AND o = 4294967295
SELECT m, count(*) FROM odd WHERE m IN ('fine', 'sad') OR 'sad' = ANY (ms) GROUP BY m
SELECT count(DISTINCT ip), count(DISTINCT r) FROM odd
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.id = c.id * 20 WHERE o.id > 450
SELECT c.id FROM customers c LEFT JOIN orders o ON o.id = c.id * 20 AND o.id > 450 WHERE o.id IS NULL
SELECT id FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE c.id > 25 AND customer = 1)
SELECT * FROM (SELECT id FROM orders ORDER BY id DESC LIMIT 300) t WHERE id < 305
SELECT id FROM odd WHERE m = 'fine'::mood OR m = ANY ('{sad}'::public.mood[])
-- A cast must not see the rows that its guard leaves out.
SELECT sum(CASE WHEN kind = 'number' THEN value::int END) FROM mixed
SELECT sum(value::int) FROM mixed WHERE kind = 'number'
SELECT count(*) FROM mixed WHERE value ~ '^\d+$' AND value::int > 4
SELECT count(*) FROM mixed WHERE kind = 'word' OR value::int > 4
SELECT count(*) FROM (SELECT value::int AS n FROM mixed WHERE kind LIKE 'n%') t WHERE n > 4
SELECT count(*) FROM mixed WHERE id % 10 <> 0 AND 100 / (id % 10) > 20
SELECT md5(string_agg(id::text, ',')), md5(json_agg(t)::text) FROM (SELECT id FROM mixed ORDER BY id DESC) t
