-- One statement a line. :using is the access method, and Postgres always uses heap.
CREATE SCHEMA shop
CREATE SCHEMA shop
CREATE SCHEMA IF NOT EXISTS shop
CREATE SCHEMA pg_mine
CREATE TABLE nowhere.t (a int) :using
CREATE TABLE t (a int, a int) :using
CREATE TABLE t (a nonsense) :using
CREATE TABLE t (a int) USING nonsense
CREATE TABLE t (a int DEFAULT 'x') :using
CREATE TABLE t (a int DEFAULT true) :using
CREATE TABLE t (a int PRIMARY KEY, b int PRIMARY KEY) :using
CREATE TABLE t (a int, PRIMARY KEY (b)) :using
SELECT * FROM t
CREATE TABLE shop.items (id int PRIMARY KEY, name varchar(5) NOT NULL, code char(3) UNIQUE, price numeric(5, 2) DEFAULT 1.005 * 2, tags text[] DEFAULT '{}') :using
CREATE TABLE shop.items (id int) :using
CREATE TABLE IF NOT EXISTS shop.items (id int) :using
SET search_path = shop, public
-- INSERT
INSERT INTO items VALUES (1, 'one', 'a', 1.999, '{x,NULL}'), ('2', 22, NULL, 3, ARRAY['y'])
INSERT INTO items (name, id) VALUES ('three', 3), ('four   ', 3.6)
INSERT INTO items VALUES (5, 'five', DEFAULT, DEFAULT) RETURNING *, price * 2 AS twice
INSERT INTO items AS i SELECT id + 10, name, NULL, '0.5' FROM items WHERE id < 3 RETURNING i.id
WITH more AS (SELECT 20 AS id) INSERT INTO items SELECT *, 'cte', 'c' FROM more
INSERT INTO items (id, name) SELECT 21, 'left' UNION ALL SELECT 22, 'right'
INSERT INTO items (id, name) VALUES (24, 'b'), (23, 'a') ORDER BY 1 LIMIT 1
INSERT INTO items SELECT * FROM items WHERE false
INSERT INTO items DEFAULT VALUES
INSERT INTO items VALUES (1, 'again')
INSERT INTO items VALUES (30, 'x'), (30, 'y')
INSERT INTO items VALUES (30, 'x', 'a  ')
INSERT INTO items VALUES (30, 'too long')
INSERT INTO items VALUES (30, NULL)
INSERT INTO items VALUES (30, 'x', NULL, 1000)
INSERT INTO items VALUES (3000000000, 'x')
INSERT INTO items VALUES ('thirty', 'x')
INSERT INTO items VALUES (true, 'x')
INSERT INTO items SELECT '30'::text, 'x'
INSERT INTO items (id) VALUES (30, 'x')
INSERT INTO items (id, name) VALUES (30)
INSERT INTO items (id, id) VALUES (30, 30)
INSERT INTO items (colour) VALUES (30)
INSERT INTO items VALUES (30, 'x'), (31)
INSERT INTO items SELECT 30 + i, (1 / (5000 - i))::text FROM generate_series(1, 5000) i
INSERT INTO missing VALUES (1)
SELECT * FROM items ORDER BY id
-- UPDATE and DELETE
UPDATE items SET price = price * 2, name = upper(name) WHERE id <= 2
UPDATE shop.items SET (name, code) = ('pair', 'p'), price = DEFAULT WHERE shop.items.id = 3
UPDATE items i SET id = i.id + 100 WHERE i.id > 20 AND i.id < 22 RETURNING i.id, name
UPDATE items SET price = n FROM (VALUES (4, 44), (4, 44), (5, 55)) v (id, n) WHERE v.id = items.id
UPDATE items SET price = (SELECT max(price) FROM items other WHERE other.id < items.id) WHERE id = 11
UPDATE items SET name = 'none' WHERE false RETURNING id
UPDATE items SET id = 1 WHERE id = 2
UPDATE items SET name = NULL
UPDATE items SET name = name || 'long'
UPDATE items SET colour = 1
UPDATE items SET id = 1, id = 2
UPDATE items SET price = now()
DELETE FROM items WHERE id = 12 RETURNING *
DELETE FROM items USING (VALUES (22), (22), (23)) v (id) WHERE v.id = items.id
WITH doomed AS (SELECT 20 AS id) DELETE FROM items WHERE id IN (TABLE doomed)
DELETE FROM items WHERE 1 / (id - 5) = 0
SELECT * FROM items ORDER BY id
-- Every type
CREATE TABLE every (a bool, b int2, c int8, d oid, e real, f float8, g numeric, h numeric(38, 38), i numeric(50, 1), j date, k time(0), l timestamp(3), m timestamptz, n interval, o uuid, p bytea, q json, r jsonb, s int2[], t numeric(3, 1)[], u varchar(2)[], v interval[], w numeric(3, -2)) :using
INSERT INTO every VALUES ('yes', -32768, -9223372036854775808, 4294967295, 0.1, 'NaN', 1.50, -0.5, 1e40, '0044-03-15 BC', '01:02:03.6', '2031-03-01 01:02:03.4567', '2031-03-01 01:02+05:30', '1 year -2 days 3.5 s', '00000000-0000-0000-0000-0000000000ff', '\x00ff', '{"a": 1,  "a": 2}', '{"b": 1, "a": 2}', '{1,NULL}', '{1.25}', '{ab,""}', '{1 day}', 12345)
INSERT INTO every (g, j, m, n, e) VALUES (2, timestamp '2031-03-01 23:00', date '2031-03-01', time '01:00', 1e-3), (1e-30, NULL, NULL, NULL, 7)
INSERT INTO every DEFAULT VALUES
INSERT INTO every (u) VALUES ('{abc}')
INSERT INTO every (t) VALUES ('{100}')
UPDATE every SET c = 1 WHERE b IS NULL
SELECT * FROM every ORDER BY g
CREATE TABLE copied :using AS TABLE every
SELECT * FROM copied ORDER BY g
-- CREATE TABLE AS, and a join of both kinds
CREATE TABLE public.totals (label) :using AS SELECT name, count(*), sum(price), 'text' AS literal FROM items GROUP BY name
CREATE TABLE totals AS SELECT label, sum FROM totals
SELECT * FROM shop.totals JOIN public.totals USING (label) ORDER BY label
CREATE TABLE nothing :using AS SELECT id, price FROM items WITH NO DATA
CREATE TABLE IF NOT EXISTS nothing :using AS SELECT 1
CREATE TABLE twice :using AS SELECT 1 AS a, 2 AS a
CREATE TABLE failed :using AS SELECT 1 / (id - 5) FROM items
TABLE nothing
TABLE failed
-- ALTER TABLE
CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7, s text) :using
INSERT INTO t VALUES (1, 10, '100'), (2, NULL, '200')
ALTER TABLE t ADD plain int, ADD filled text NOT NULL DEFAULT 'x', ADD list int[] DEFAULT '{1}'
ALTER TABLE t ADD n int
ALTER TABLE t ADD IF NOT EXISTS n int
ALTER TABLE t ADD never int NOT NULL
ALTER TABLE t ALTER n SET NOT NULL
ALTER TABLE t ALTER id DROP NOT NULL
ALTER TABLE t ADD UNIQUE (filled)
ALTER TABLE t ALTER s TYPE int
ALTER TABLE t ALTER s TYPE bigint USING s::bigint + id, ALTER n TYPE numeric(5, 1), ALTER id TYPE bigint
ALTER TABLE t ALTER id TYPE int USING 1
ALTER TABLE t DROP plain, DROP IF EXISTS absent
ALTER TABLE t DROP absent
ALTER TABLE t ADD plain text
ALTER TABLE t RENAME s TO big
ALTER TABLE t RENAME big TO id
INSERT INTO t (id) VALUES (3)
INSERT INTO t (id) VALUES (3)
ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER n DROP DEFAULT, ALTER filled SET DEFAULT upper('y'), ALTER filled DROP NOT NULL
INSERT INTO t (id) VALUES (3)
ALTER TABLE t DROP CONSTRAINT t_pkey
SELECT * FROM t ORDER BY id, n
ALTER TABLE t RENAME TO items
ALTER TABLE t RENAME TO u
ALTER TABLE u SET SCHEMA public
ALTER TABLE IF EXISTS t ADD a int
SELECT count(*) FROM public.u
-- Views
CREATE VIEW cheap (number) AS SELECT id, name, price FROM items WHERE price < 10
CREATE VIEW public.counted AS SELECT count(*) AS n FROM cheap
CREATE VIEW cheap AS SELECT 1
CREATE VIEW broken AS SELECT absent FROM items
CREATE OR REPLACE VIEW cheap AS SELECT 1 AS other
CREATE OR REPLACE VIEW items AS SELECT 1
CREATE OR REPLACE VIEW cheap AS SELECT id AS number, name, price, code FROM items WHERE price < 5
SELECT c.*, n FROM cheap c, counted ORDER BY number
SET search_path = public
CREATE TABLE items (id int) :using
ALTER TABLE shop.items RENAME TO goods
ALTER TABLE shop.goods ADD weight int
WITH cheap AS (SELECT 1) SELECT * FROM counted
DROP TABLE shop.goods
DROP TABLE counted
DROP VIEW items
DROP SCHEMA shop
-- Transactions
BEGIN
INSERT INTO items VALUES (1), (2)
CREATE TABLE fleeting (a int) :using
INSERT INTO fleeting SELECT * FROM items
SAVEPOINT s
DELETE FROM items WHERE id = 1
ALTER TABLE items ADD note text DEFAULT 'undone'
TRUNCATE fleeting
DROP TABLE u
SELECT * FROM items
SELECT 1 / 0
ROLLBACK TO s
ALTER TABLE items ADD note int
UPDATE items SET id = id * 10
SELECT *, (SELECT count(*) FROM fleeting) AS fleeting, (SELECT count(*) FROM u) AS u FROM items ORDER BY id
ROLLBACK
TABLE items
TABLE fleeting
INSERT INTO items VALUES (5); SELECT 1 / 0
INSERT INTO items VALUES (6); UPDATE items SET id = 7
BEGIN
DROP TABLE items
CREATE TABLE items (word text) :using
INSERT INTO items VALUES ('new')
ROLLBACK
TABLE items
BEGIN
CREATE TABLE next :using AS SELECT id + 1 AS id FROM items
ALTER TABLE items RENAME TO previous
ALTER TABLE next RENAME TO items
DELETE FROM previous
DROP TABLE previous
COMMIT
TABLE items
TABLE previous
BEGIN READ ONLY
INSERT INTO items VALUES (1)
ROLLBACK
TRUNCATE items, u
SELECT (SELECT count(*) FROM items) + (SELECT count(*) FROM u) AS remaining
-- Prepared statements and cursors
PREPARE add AS INSERT INTO items VALUES ($1) RETURNING id
PREPARE find (int, text[]) AS SELECT id, $2 AS words FROM items WHERE id > $1 ORDER BY id
PREPARE find AS SELECT 1
EXECUTE add (1 + 1)
EXECUTE add ('3')
EXECUTE add (4.4)
EXECUTE add
EXECUTE find (2, '{a}')
EXECUTE find (NULL, NULL)
DEALLOCATE add
EXECUTE add (1)
DECLARE c CURSOR FOR TABLE items
BEGIN
DECLARE c NO SCROLL CURSOR FOR SELECT id FROM items ORDER BY id
FETCH c
DELETE FROM items
MOVE 1 IN c
FETCH ALL FROM c
FETCH 2 FROM c
CLOSE c
FETCH c
ROLLBACK
DROP SCHEMA shop CASCADE
TABLE counted
DROP SCHEMA IF EXISTS shop
DROP TABLE IF EXISTS items, absent, u, totals
SELECT 1 AS n, 'a'::varchar(2) AS s INTO made; TABLE made; DROP TABLE made
-- A savepoint takes its cursors with it
BEGIN; DECLARE outer_one CURSOR FOR SELECT 1 AS n; SAVEPOINT a; DECLARE inner_one CURSOR FOR SELECT 2 AS n; ROLLBACK TO a
FETCH inner_one
ROLLBACK TO a; FETCH outer_one
SAVEPOINT b; DECLARE released CURSOR FOR SELECT 3 AS n; RELEASE b; SAVEPOINT c; ROLLBACK TO c; FETCH released
ROLLBACK
-- RETURNING sees the table as it was
CREATE TABLE seen (n int) :using; INSERT INTO seen VALUES (1), (2)
INSERT INTO seen VALUES (3) RETURNING n, (SELECT count(*) FROM seen)
WITH total AS (SELECT sum(n) FROM seen) UPDATE seen SET n = 10 WHERE n = 1 RETURNING (TABLE total), (SELECT max(n) FROM seen)
BEGIN; DELETE FROM seen WHERE n = 2; DELETE FROM seen WHERE n = 3 RETURNING (SELECT count(*) FROM seen); COMMIT
-- Literals in views and defaults are read once
SET TimeZone = 'Asia/Tokyo'; SET work_mem = '64MB'; SET enable_seqscan = off
CREATE TABLE moments (n int, at timestamptz DEFAULT '2030-01-01', made timestamp DEFAULT 'now') :using
CREATE VIEW fixed AS SELECT timestamptz '2030-01-01' AS at, date '2030-01-01'::timestamptz AS moving, 'now'::timestamptz < now() AS is_past
RESET TimeZone; INSERT INTO moments VALUES (1); SELECT at, made < localtimestamp + '9h' AS is_past FROM moments
TABLE fixed
DROP TABLE seen, moments
