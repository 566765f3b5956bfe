-- Collations
SELECT id FROM words ORDER BY w, id
SELECT id FROM words ORDER BY v, id
SELECT id FROM words ORDER BY c, id
SELECT id FROM words ORDER BY bytes, id
SELECT id FROM words ORDER BY ci, id
SELECT id FROM words ORDER BY cic, id
SELECT id FROM words ORDER BY loose, id
SELECT id FROM words ORDER BY nat, id
SELECT id FROM words ORDER BY de, id
SELECT id FROM words ORDER BY sv, id
SELECT id FROM words ORDER BY nb, id
SELECT id FROM words ORDER BY tr, id
SELECT id FROM words ORDER BY z, id
SELECT id FROM words ORDER BY nm, id
SELECT id FROM words ORDER BY ws, id
SELECT id FROM words ORDER BY cis, id
SELECT w FROM words ORDER BY 1 DESC LIMIT 9
SELECT w FROM words ORDER BY w COLLATE "C"
SELECT bytes FROM words ORDER BY bytes COLLATE "default"
SELECT bytes FROM words ORDER BY bytes COLLATE "sv-x-icu"
SELECT bytes FROM words ORDER BY bytes COLLATE unicode
SELECT w, w COLLATE "C" FROM words GROUP BY w ORDER BY 2
SELECT id FROM words ORDER BY w COLLATE public.natural_order, id
SELECT id FROM words ORDER BY doc->>'w', id
SELECT id FROM words ORDER BY mail::text, id
SELECT id FROM words ORDER BY w || sv, id
SELECT id FROM words ORDER BY coalesce(bytes, w), id
SELECT id FROM words ORDER BY CASE WHEN id > 9 THEN nat ELSE 'm' END, id
SELECT id FROM words ORDER BY substring(sv::varchar(5), 1, 3), id
SELECT id FROM words ORDER BY (sv || de) COLLATE "C", id
SELECT id FROM words ORDER BY cis[1], id
SELECT id FROM words ORDER BY ARRAY[bytes]::varchar[], id
SELECT id FROM words ORDER BY nullif(w, bytes || 'x'), id
SELECT x FROM (SELECT sv FROM words) s (x) ORDER BY x
WITH s AS (SELECT w COLLATE "C" AS x FROM words) SELECT x, x < 'a' COLLATE "en-x-icu" FROM s ORDER BY x
SELECT bytes FROM words UNION SELECT w FROM words ORDER BY 1
SELECT x FROM words, unnest(ws) x ORDER BY x
SELECT unnest(ARRAY[sv]) FROM words ORDER BY 1
SELECT x FROM (VALUES ('a'), ('B'), ('A'), ('_')) t (x) ORDER BY x
SELECT 'a' < 'B', 'a' < 'B' COLLATE "C", 'a' = 'A' COLLATE nocase, upper('ß'), upper('é' COLLATE "C"), 'a' = 'á' COLLATE other.noaccent
SELECT min(w), max(w), min(c), max(v), min(bytes), max(sv), max(ws), min(nm), max(z), min(w COLLATE "C") FROM words WHERE id < 26
SELECT min(ci), max(ci), min(mail), max(mail), max(ci) FILTER (WHERE id < 4), max(DISTINCT ci) = 'bob' FROM words WHERE id IN (2, 3, 4, 38)
SELECT size, lower(max(ci)), (SELECT lower(min(mail)) FROM words i WHERE i.id > length(size::text) AND i.id < 12) FROM words JOIN orders USING (id) WHERE id < 9 GROUP BY 1
SELECT id, w < 'M', w >= 'bob', c <= 'bob', 'b' > v, w < bytes, w BETWEEN 'a' AND 'C', sv > 'z', ci < 'BOB', ci <= 'BOB' FROM words
SELECT id, greatest(w, 'M'), least(sv, 'z', w), least(bytes, 'a'), (w, id) > ('bob', 2), ws > '{M}' FROM words
SELECT id, w < ANY (ARRAY['b', 'C']), w > ALL (SELECT w FROM words WHERE id < 4), ci = ANY (ws), 'BOB' = ANY (cis) FROM words
SELECT id FROM words WHERE w < $1 \bind M
SELECT id FROM words WHERE w < $1 COLLATE "C" \bind M
SELECT id FROM words WHERE ci = $1 \bind bOb
SELECT id FROM words WHERE ci = ANY ($1) \bind {bOb,ZOE}
SELECT id, ci = 'bOb', cic = 'bOb', ci <> 'ÉMILE', loose = 'DE-VRIES', w = 'Émile', ci IN ('ZOE', 'soft'), ci IS DISTINCT FROM 'BoB' FROM words
SELECT id, CASE ci WHEN 'BoB' THEN 1 END, nullif(ci, 'BoB'), cis @> '{BoB}', array_position(cis, 'BoB'), cis = '{BoB}' FROM words
SELECT a.id, b.id FROM words a JOIN words b USING (ci)
SELECT a.id, b.id FROM words a LEFT JOIN words b ON a.loose = upper(b.w)
SELECT id FROM words WHERE ci NOT IN (SELECT upper(w) FROM words WHERE id < 9)
SELECT count(DISTINCT ci), count(DISTINCT cic), count(DISTINCT loose), count(DISTINCT w), count(DISTINCT cis), count(DISTINCT (ci, id > 3)) FROM words
SELECT min(id), count(*) FROM words GROUP BY ci
SELECT min(id), count(*) FROM words GROUP BY ROLLUP (w COLLATE nocase)
SELECT DISTINCT ON (ci) id FROM words ORDER BY ci, id DESC
SELECT count(*) FROM (SELECT DISTINCT loose FROM words) s
SELECT count(*) FROM (SELECT ci FROM words UNION SELECT 'ALICE') s
SELECT count(*) FROM (SELECT ci FROM words INTERSECT SELECT upper(w) FROM words) s
SELECT count(*) FROM (SELECT ci FROM words EXCEPT SELECT 'bOb') s
SELECT id, rank() OVER (ORDER BY ci), count(*) OVER (PARTITION BY loose), rank() OVER (ORDER BY w), max(w) OVER (ORDER BY id) FROM words WHERE id < 26
SELECT string_agg(w, ',' ORDER BY w), array_agg(id ORDER BY nat DESC), ARRAY(SELECT sv::text FROM words ORDER BY 1) FROM words
SELECT string_agg(DISTINCT w, ','), string_agg(DISTINCT v, ',' ORDER BY v DESC), array_agg(DISTINCT nat ORDER BY nat NULLS FIRST), json_agg(DISTINCT w) FROM words
SELECT cardinality(array_agg(DISTINCT ci)), string_agg(DISTINCT w, ',') FILTER (WHERE w IS NULL), array_agg(DISTINCT w) FILTER (WHERE false) FROM words
SELECT percentile_disc(0.3) WITHIN GROUP (ORDER BY w), mode() WITHIN GROUP (ORDER BY w), lower(mode() WITHIN GROUP (ORDER BY ci)) FROM words
SELECT array_sort(array_agg(w)), array_sort(array_agg(bytes)) FROM words
SELECT id, lower(w), upper(w), initcap(w), lower(bytes), upper(bytes), initcap(bytes), lower(tr), upper(tr), initcap(tr), upper(w COLLATE pg_c_utf8) FROM words
SELECT id, w ILIKE 'i%', w ILIKE 'é%', bytes ILIKE 'é%', tr ILIKE 'i%', w LIKE 'b%', w ~ '^b' FROM words
SELECT id, ci LIKE 'b%', ci LIKE '%MIL_', ci NOT LIKE '_O%', loose LIKE 'e%e', ci LIKE 'SOFT', ci LIKE '\_X', ci LIKE '%', ci LIKE '' FROM words
SELECT id, strpos(ci, 'OB'), replace(ci, 'E', '-'), split_part(ci, 'E', 2), string_to_array(ci, 'O', 'B'), position('' IN ci) FROM words
SELECT COLLATION FOR (w), COLLATION FOR (ci), COLLATION FOR (bytes || w), COLLATION FOR (sv || de), COLLATION FOR (sv) FROM words WHERE id = 1
SELECT w::name < 'a', current_user < 'Q', current_user::text < 'Q' FROM words
-- citext
SELECT id, mail FROM words ORDER BY mail, id
SELECT id, mail = 'bOb', home = 'bOb', mail = 'bob'::text, mail = w, mail < 'Bz', mail IN ('ZOE', 'x'), mail = ANY ('{ZOE}'), mail = 'ZOE'::citext FROM words
SELECT id, mail LIKE 'b%', mail !~ '^b', w LIKE mail, mail || '!', length(mail), upper(mail), coalesce(mail, 'x'), coalesce(mail, w), greatest(mail, 'M') FROM words
SELECT count(DISTINCT mail), count(DISTINCT home), cardinality(array_agg(DISTINCT mail)), max(mail), array_position(array_agg(mail ORDER BY id), 'BOB') FROM words
SELECT min(a.id), count(*) FROM words a JOIN words b USING (mail) GROUP BY mail
SELECT id FROM words WHERE mail = $1 \bind ZOE
-- Enums
SELECT id FROM orders ORDER BY s, id
SELECT id FROM orders ORDER BY history DESC, size, id
SELECT id FROM orders ORDER BY s::text, id
SELECT s, count(*) FROM orders GROUP BY 1 ORDER BY 1
SELECT min(s), max(s), max(size), max(history), percentile_disc(0.5) WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY size) FROM orders
SELECT id, s > 'new', s BETWEEN 'draft' AND 'paid', s IN ('', 'new'), s <= ALL (history), greatest(s, 'paid'), least(s, history[1]), (s, id) < ('paid', 9) FROM orders
SELECT id, rank() OVER (ORDER BY s), lag(s, 1, 'new') OVER (ORDER BY id), max(s) OVER (ORDER BY id) FROM orders
SELECT array_agg(DISTINCT s), array_agg(DISTINCT s ORDER BY s DESC), array_sort(array_agg(size)) FROM orders
SELECT x FROM orders, unnest(history) x ORDER BY x
SELECT coalesce(s, 'new') FROM orders UNION SELECT 'paid' ORDER BY 1
SELECT array_append(history, 'new'), history @> '{paid}', array_position(history, 'paid'), to_json(s), s::text::status >= 'paid' FROM orders
SELECT pg_typeof(s)::text, pg_typeof(history)::text, pg_typeof(fee)::text, pg_typeof(fee + 1)::text, pg_typeof(s) = 'status'::regtype FROM orders WHERE id = 1
SELECT pg_typeof(max(s))::text, pg_typeof(max(fee))::text FROM orders
SELECT 'paid'::status > 'draft', 'large'::other."Size" > 'small', '{paid,new}'::public.status[] < '{draft}'
SELECT enum_range(NULL::status), enum_first(NULL::status), enum_last(NULL::other."Size"), enum_range('new', 'paid'::status), enum_range(NULL, 'new'::status)
SELECT x, count(id) FROM unnest(enum_range(NULL::status)) x LEFT JOIN orders ON s = x GROUP BY x ORDER BY x
SELECT id FROM orders WHERE s >= $1 \bind paid
SELECT id, history FROM orders WHERE s = ANY ($1) \bind {paid,new}
SELECT enumlabel FROM pg_enum WHERE enumtypid = 'status'::regtype ORDER BY enumsortorder
SELECT data_type::text, udt_name::text FROM information_schema.columns WHERE table_name = 'orders' ORDER BY ordinal_position
-- Files are skipped by their bounds, which go by code point.
SELECT id FROM words WHERE w < 'a'
SELECT id FROM words WHERE w > 'Zack' AND w < 'zz'
SELECT id FROM words WHERE w IN ('Zack', 'alice', 'zoe')
SELECT id FROM words WHERE ci = 'ZOE'
SELECT id FROM words WHERE ci IN ('ZOE', 'ZACK')
SELECT id FROM words WHERE w COLLATE nocase = 'ZOE'
SELECT id FROM orders WHERE s < 'draft' OR s > 'shipped'
SELECT id, split_part(mail, 'O', 2), replace(mail, 'B', '.'), replace(mail, '.', 'x'), strpos(mail, 'E'), translate(mail, 'Ab', '12') FROM words ORDER BY id
SELECT id, regexp_replace(mail, 'B', '-'), regexp_replace(mail, 'B', '-', 'g'), regexp_replace(mail, 'B', '-', 'c'), regexp_match(mail, 'M(.)') FROM words ORDER BY id
SELECT id, regexp_split_to_table(mail, 'R'), regexp_matches(mail, 'b', 'g') FROM words ORDER BY id
SELECT id, strpos(mail, 'B'::text), position('B' IN mail), split_part(w, 'B', 1) FROM words ORDER BY id
SELECT id, bytes ~ '^\w+$', bytes ~ '^[[:upper:]]', bytes ~* '^é', bytes ~* '^[^a-c-]O', bytes ~* 'BOB|[[:upper:]]$', regexp_replace(bytes, '\W', '', 'g'), w ~* '^é' FROM words ORDER BY id
SELECT count(*) FROM (SELECT ci FROM words EXCEPT ALL VALUES ('bOB'), ('bob'), (NULL), ('none')) s
SELECT lower(ci COLLATE "C") FROM (SELECT ci FROM words INTERSECT ALL VALUES ('bOB'), ('bob'), (NULL), ('none')) s ORDER BY 1
SELECT column_name::text, collation_name::text FROM information_schema.columns WHERE table_name = 'words' AND column_name IN ('w', 'bytes', 'ci', 'mail') ORDER BY 1
SELECT array_agg(DISTINCT mail), string_agg(DISTINCT ci, ',') FROM words WHERE id IN (1, 2, 3, 4, 21, 22)
