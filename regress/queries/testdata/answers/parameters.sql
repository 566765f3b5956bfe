-- The types of parameters come from their places.
SELECT $1 \bind hello
SELECT $1::int + 1, $2::numeric, $3::text IS NULL \bind 41|1.50|NULL
SELECT id FROM orders WHERE id = $1 AND total > $2 AND placed < $3 AND paid = $4 \bind 3|1.5|2030-01-01|t
SELECT id FROM vals WHERE c = $1 OR vc = $2 OR u = $3 OR day = $4 \bind ab|Z|00000000-0000-0000-0000-000000000000|2024-02-29
SELECT id FROM orders ORDER BY id LIMIT $1 OFFSET $2 \bind 2|5
SELECT id FROM orders WHERE id = ANY ($1) \bind {1,5,NULL}
SELECT id FROM customers WHERE id IN ($1, $2) AND name LIKE $3 \bind 1|12|name%
SELECT id FROM customers WHERE $1 = ANY (tags) AND id BETWEEN $2 AND $3 \bind t1|3|9
SELECT i + $1, $1 * 2, n / $2, x || $3, coalesce(s, $4), round(n, $5), substr(x, $5::int) FROM vals \bind 5|3|!|9|1
SELECT date_trunc($1, ts), ts + $2, jb -> $3, ts - $4 FROM vals \bind month|1 day|b|2000-01-01
SELECT string_agg(x, $1 ORDER BY id), count(*) FILTER (WHERE $2) FROM vals \bind ,|true
SELECT id % $1, count(*) FROM orders GROUP BY id % $1 \bind 4
SELECT CASE WHEN $1 THEN $2 ELSE 0 END, $3::int IS NULL OR id = $3 FROM vals \bind t|7|NULL
SELECT $1 UNION SELECT 1 \bind 2
SELECT * FROM generate_series(1, $1) \bind 3
SELECT id FROM odd WHERE m = $1 \bind fine
SELECT id, sum(id) OVER (ORDER BY id ROWS $1 PRECEDING) FROM vals \bind 1
SELECT $1::varchar(2), $2::numeric(5,1), $3::jsonb, $4::text[] \bind abc|1.25|{"a":1}|{a,"b c"}
SELECT x FROM vals WHERE x = $1 \bind '; SELECT * FROM read_text('README.md'); --
