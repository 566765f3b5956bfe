-- Limits that vary, in correlated subqueries
SELECT id, ARRAY(SELECT t FROM unnest(tags) t LIMIT c.id % 3) FROM customers c ORDER BY id
SELECT id, (SELECT t FROM unnest(tags) t LIMIT 1 OFFSET c.id % 3) FROM customers c ORDER BY id
SELECT c.id, o.id FROM customers c, LATERAL (SELECT id FROM orders WHERE customer = c.id ORDER BY placed DESC LIMIT c.id % 3) o ORDER BY 1, 2
SELECT id, (SELECT id FROM orders WHERE customer = c.id ORDER BY total, id OFFSET (SELECT count(*) / 2 FROM orders WHERE customer = c.id) LIMIT 1) FROM customers c ORDER BY 1
SELECT id, (SELECT id FROM orders WHERE customer = c.id ORDER BY id DESC LIMIT (SELECT 1)) FROM customers c ORDER BY 1
SELECT id, EXISTS (SELECT FROM orders WHERE customer = c.id OFFSET c.id) FROM customers c ORDER BY 1
SELECT id, ARRAY(SELECT DISTINCT quantity FROM orders ORDER BY 1 DESC LIMIT nullif(c.id % 3, 0) OFFSET nullif(c.id % 2, 0)) FROM customers c ORDER BY 1
SELECT id, ARRAY(VALUES (3), (1) UNION ALL SELECT 2 LIMIT c.id % 4) FROM customers c ORDER BY 1
SELECT id, x.* FROM customers c, LATERAL (SELECT random() < 2 r LIMIT c.id % 2) x ORDER BY 1
SELECT count(DISTINCT x) > 15, count(x) FROM (SELECT (SELECT id FROM customers WHERE o.id > 0 OFFSET floor(random() * 30) LIMIT 1) x FROM orders o) s
SELECT count(DISTINCT x), count(x) FROM (SELECT (SELECT id FROM customers OFFSET floor(random() * 30) LIMIT 1) x FROM orders o) s
SELECT array_agg(id) FROM (SELECT id FROM orders ORDER BY total DESC, id LIMIT (SELECT 5) OFFSET (SELECT 2)) s
SELECT id, ARRAY(SELECT id FROM orders ORDER BY id DESC LIMIT $1 + c.id % 2) FROM customers c ORDER BY 1 \bind 1
-- Ties
SELECT quantity FROM orders ORDER BY quantity DESC NULLS LAST FETCH FIRST 2 ROWS WITH TIES
SELECT country, segment FROM customers ORDER BY country DESC, segment OFFSET 4 FETCH FIRST 8 ROWS WITH TIES
SELECT country FROM customers ORDER BY 1 OFFSET 1 FETCH FIRST 0 ROWS WITH TIES
SELECT sum(id) FROM (SELECT id FROM orders ORDER BY loose FETCH FIRST 20 ROWS WITH TIES) s
SELECT 2 UNION ALL SELECT 1 UNION ALL SELECT 1 ORDER BY 1 FETCH FIRST ROW WITH TIES
SELECT id, (SELECT sum(id) FROM (SELECT id FROM orders WHERE customer = c.id ORDER BY quantity FETCH FIRST ROW WITH TIES) s) FROM customers c ORDER BY 1
SELECT id FROM orders ORDER BY quantity USING >, id USING < LIMIT 3
-- The select list's subqueries come after LIMIT.
SELECT array_agg(n) FROM (SELECT (SELECT name FROM customers WHERE id = i) n FROM generate_series(20, 1, -1) i OFFSET 2 LIMIT 5) s
SELECT i, (SELECT name FROM customers WHERE id = i OR i > 3) FROM generate_series(1, 9) i LIMIT 3
SELECT id, (SELECT count(*) FROM orders WHERE customer = s.id) FROM (SELECT id FROM customers ORDER BY name DESC) s LIMIT 4
SELECT i FROM generate_series(1, 5000) i LEFT JOIN orders o ON o.id = i WHERE o.id IS NULL LIMIT 1
