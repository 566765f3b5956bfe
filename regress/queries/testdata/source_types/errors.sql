SELECT id FROM words WHERE sv < de
SELECT id FROM words WHERE sv = ci
SELECT max(sv || de) FROM words
SELECT id FROM words WHERE w COLLATE "C" < w COLLATE nocase
SELECT w COLLATE missing FROM words
SELECT id COLLATE "C" FROM words
SELECT id FROM words WHERE ci ILIKE 'a%'
SELECT id FROM words WHERE ci ~ 'a'
SELECT starts_with(ci, 'a') FROM words
SELECT id FROM orders WHERE s = 'lost'
SELECT id FROM orders WHERE s IN ('new', 'New')
SELECT id FROM orders WHERE s = ANY ('{new,lost}')
SELECT id FROM orders WHERE s = $1 \bind lost
SELECT coalesce(s, 'lost') FROM orders
SELECT w::status FROM words
SELECT 'lost'::status
SELECT id FROM orders WHERE s = size
SELECT id FROM orders WHERE s = id
SELECT s::int FROM orders
SELECT lower(s) FROM orders
SELECT coalesce(s, 1) FROM orders
SELECT d - '2020-01-01' FROM periods
SELECT ts - ts FROM periods
SELECT ts - interval 'infinity' FROM periods
SELECT (ts - '2020-01-01') * 0 FROM periods
SELECT extract(hour FROM d) FROM periods WHERE id = 1
SELECT interval 'PT2562047788.1H54.775807S'
SELECT id FROM orders WHERE s = 'new'::text
SELECT sum(ts - '2020-01-01') FROM periods
