-- Aggregates, grouping and windows.
SELECT country, count(*), sum(total), max(placed), bool_or(paid) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1 ORDER BY 1
SELECT date_trunc('month', placed)::date, count(*) FILTER (WHERE paid), round(avg(total), 2)::numeric(10,2) FROM orders GROUP BY 1 ORDER BY 1
SELECT count(i), sum(s), sum(i), sum(l), sum(n), sum(loose), sum(span) FROM vals
SELECT avg(s), avg(i), avg(l), avg(n), avg(loose), avg(span) FROM vals
SELECT sum(quantity::float8), avg(quantity::float4), sum(quantity::float4), sum(id * id), sum(total * total * total) FROM orders
SELECT min(s), max(l), min(f), max(d), min(n), min(loose), max(x), max(vc), min(c), max(day), min(tm), max(ts), min(tz), max(span), max(ints), min(bytes) FROM vals
SELECT sum(l), avg(l), max(f), min(d), max(loose), min(loose), sum(loose), sum(tiny), avg(tiny), min(day) FROM edges
SELECT sum(loose), avg(loose) FROM edges WHERE id IN (2, 3)
SELECT sum(loose), avg(wide) FROM edges WHERE id = 2
SELECT sum(loose), avg(loose), count(DISTINCT loose), sum(DISTINCT quantity), avg(DISTINCT total), count(DISTINCT paid) FROM orders
SELECT sum(total / 3), sum(total * (1 - discount) * (1 + discount)), avg(total / (1 + quantity)) FROM orders
SELECT customer, sum(CASE WHEN id < 10 THEN total * (1 - discount) ELSE 0 END), avg(CASE WHEN id < 10 THEN total ELSE 1 END) FROM orders GROUP BY 1
SELECT 100.00 * sum(CASE WHEN paid THEN total ELSE 0 END) / sum(total), sum(coalesce(CASE WHEN paid THEN total END, 0.125)) FROM orders
SELECT bool_and(b), bool_or(b), every(id > 0), bit_and(s), bit_or(i), bit_xor(l), any_value(x) FILTER (WHERE id = 4) FROM vals
SELECT string_agg(x, ', ' ORDER BY id DESC), string_agg(c, NULL ORDER BY id), string_agg(vc, id::text ORDER BY id), array_agg(i ORDER BY i DESC), array_agg(n ORDER BY id), array_agg(loose ORDER BY loose, id) FROM vals
SELECT string_agg(DISTINCT country, '/'), array_agg(DISTINCT country), array_agg(DISTINCT boss ORDER BY boss DESC), array_agg(DISTINCT segment) FROM customers
SELECT array_agg(DISTINCT discount), array_agg(id) FILTER (WHERE false), string_agg('a', ',') FILTER (WHERE id < 3) FROM orders
SELECT variance(quantity), var_pop(total), stddev(total), stddev_pop(id), stddev_samp(loose), var_samp(1) FROM orders
SELECT id, stddev(i), var_pop(n), stddev_pop(d) FROM vals GROUP BY id
SELECT round(stddev(total::float8)::numeric, 6), round(corr(id, total)::numeric, 6), round(covar_pop(id, quantity)::numeric, 6), regr_count(id, quantity), corr(id, 1), round(regr_slope(total, id)::numeric, 6) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), percentile_cont(0.33) WITHIN GROUP (ORDER BY quantity DESC), percentile_disc(0.9) WITHIN GROUP (ORDER BY total), percentile_disc(0) WITHIN GROUP (ORDER BY placed), mode() WITHIN GROUP (ORDER BY quantity) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n), percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY x), mode() WITHIN GROUP (ORDER BY n) FROM empty
SELECT customer % 3 AS k, count(*) FROM orders GROUP BY k HAVING sum(total) > 60000 ORDER BY count(*) DESC, k
SELECT customer % 3 + 1, (customer % 3) * quantity, sum(id) FROM orders GROUP BY customer % 3, quantity
SELECT customer + quantity, customer + quantity + id, count(*) FROM orders WHERE id < 9 GROUP BY customer, customer + quantity, customer + quantity + id
SELECT upper(country), length(upper(country)), sum(length(country)) FROM customers GROUP BY upper(country)
SELECT c.*, count(o.id) FROM customers c LEFT JOIN orders o ON customer = c.id GROUP BY c.id
SELECT id, count(*) FROM customers JOIN orders USING (id) GROUP BY id
SELECT round(loose, 3), count(*) FROM orders GROUP BY loose
SELECT segment, count(*), segment || '|', max(segment) FROM customers GROUP BY segment ORDER BY segment
SELECT profile, tags, count(*) FROM customers GROUP BY profile, tags
SELECT count(*) FROM vals GROUP BY span
SELECT 'k', 2, count(*), round(1.234, 2) FROM vals GROUP BY 1, 2
SELECT 1 FROM empty HAVING true
SELECT 1 FROM empty GROUP BY ()
SELECT 1 FROM empty GROUP BY 1
SELECT count(*) FROM vals HAVING count(*) > 10
SELECT country, (SELECT count(*) FROM customers d WHERE d.country = c.country) FROM customers c GROUP BY country
SELECT customer FROM orders GROUP BY customer HAVING sum(total) > (SELECT sum(total) * 0.04 FROM orders)
SELECT (SELECT sum(quantity + c.id) FROM orders) FROM customers c WHERE id < 3
SELECT country, segment, count(*), grouping(country, segment) FROM customers GROUP BY ROLLUP (country, segment)
SELECT country, boss % 2, max(country), grouping(boss % 2) FROM customers GROUP BY CUBE (1, 2)
SELECT profile, country, count(*) FROM customers GROUP BY GROUPING SETS ((profile, country), profile, ()), segment
SELECT count(*) FROM empty GROUP BY ROLLUP (x)
SELECT count(*), sum(1), max('a'), count(NULL), count(v) FROM vals v
SELECT count(*)
SELECT id, row_number() OVER (ORDER BY i DESC), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, ntile(2) OVER (ORDER BY id) FROM vals WINDOW w AS (ORDER BY loose)
SELECT id, lag(n) OVER w, lead(x, 2) OVER w, lag(n, 1, 0) OVER w, lag(s, 1, 100000) OVER w, lead(i, -1) OVER w, first_value(loose) OVER w, last_value(c) OVER w, nth_value(tags, 2) OVER w FROM vals WINDOW w AS (ORDER BY id)
SELECT id, sum(total) OVER (PARTITION BY customer ORDER BY id), avg(quantity) OVER (PARTITION BY paid), sum(loose) OVER (ORDER BY id ROWS 2 PRECEDING), count(*) OVER () FROM orders WHERE id < 60
SELECT id, sum(quantity) OVER (w ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW), max(loose) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) + 0.000, array_agg(id) OVER (w ROWS 1 PRECEDING) FROM orders WHERE id < 20 WINDOW w AS (ORDER BY id)
SELECT id, count(*) OVER (ORDER BY quantity RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY total DESC RANGE 50.5 PRECEDING), count(*) OVER (ORDER BY shipped RANGE '2 days' PRECEDING), count(*) OVER (ORDER BY placed RANGE interval '1 day' PRECEDING) FROM orders WHERE id < 40
SELECT id, sum(id) OVER (ORDER BY quantity GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES), count(*) FILTER (WHERE paid) OVER (PARTITION BY loose) FROM orders WHERE id < 90
SELECT customer, sum(total), sum(sum(total)) OVER (ORDER BY customer), round(100 * sum(total) / sum(sum(total)) OVER (), 2), rank() OVER (ORDER BY avg(total)) FROM orders GROUP BY customer
SELECT id FROM vals ORDER BY row_number() OVER (ORDER BY id DESC)
SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY customer ORDER BY total DESC, id) AS n FROM orders) t WHERE n = 1
SELECT DISTINCT paid, count(*) OVER (PARTITION BY paid) FROM orders
SELECT id, string_agg(x, '-') OVER (ORDER BY id), stddev(i) OVER (ORDER BY id), json_agg(i) OVER (ORDER BY id) FROM vals
SELECT paid, percentile_cont(ARRAY[0.25, NULL, 0.9]) WITHIN GROUP (ORDER BY total), percentile_disc(ARRAY[0, 0.5]) WITHIN GROUP (ORDER BY total DESC), percentile_disc(ARRAY[0.5]) WITHIN GROUP (ORDER BY shipped) FILTER (WHERE id < 0) FROM orders GROUP BY 1
SELECT width_bucket(id, 10, 500, 7), width_bucket(total::float8, 600, 3, 4), count(*) FROM orders GROUP BY 1, 2
SELECT var_pop(x), var_samp(x), stddev_pop(x), covar_pop(x, x), covar_samp(x, 1), corr(x, x), regr_slope(x, x) FROM (VALUES ('NaN'::float8)) v(x)
SELECT stddev(x), covar_pop(y, x), corr(x, y), corr(x, 1), regr_slope(x, 1), regr_slope(1, x), regr_intercept(x, y), regr_slope(1, y) FROM (VALUES ('inf'::float8, 1), (2, 3), (NULL, 4)) v(x, y)
SELECT var_pop(x) OVER (ORDER BY n ROWS 1 PRECEDING) FROM (VALUES (1, 'NaN'::float8), (2, 1), (3, 2)) v(n, x)
SELECT array_agg(DISTINCT loose), json_agg(DISTINCT loose ORDER BY loose DESC) FROM orders WHERE id < 30
