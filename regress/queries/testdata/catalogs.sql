-- One query on each line. Postgres and Serac must give the same names, types and rows, or the same error.
SELECT n.nspname, relname, relkind, relnatts, relhasindex, relpersistence FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid >= 16384 AND nspname <> 'pg_toast' ORDER BY 1, 2
SELECT attrelid::regclass, attname, atttypid, atttypid::regtype, attnum, attlen, atttypmod, attnotnull, atthasdef, attbyval, attalign, attstorage, attcollation, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid IN ('shop.orders'::regclass, '"Order Lines"'::regclass, 'public.NOTES'::regclass, 'shop.totals'::regclass) AND attnum > 0 ORDER BY attrelid::regclass::text, attnum
SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typdelim, typelem, typarray, typinput, typreceive, typalign, typstorage, typcollation, format_type(oid, NULL), format_type(oid, -1) FROM pg_type WHERE oid < 10000 AND typtype IN ('b', 'r', 'm') AND (typarray <> 0 OR typelem IN (SELECT oid FROM pg_type WHERE typtype <> 'c')) AND typname !~ 'gtsvector' ORDER BY 1
SELECT t.typname, p.proname FROM pg_type t JOIN pg_proc p ON p.oid = t.typreceive WHERE t.typname IN ('int4', '_int4') ORDER BY 1
SELECT rngtypid, rngsubtype, rngmultitypid FROM pg_range ORDER BY 1
SELECT format_type(1560, 3), format_type(1562, 3), format_type(1266, 2), format_type(1015, 9), format_type(1700, 655366), format_type(1186, 470286338), format_type(1186, 458751), format_type(1083, 0), format_type(0, 0), format_type(7, NULL), format_type(NULL, 1)
SELECT conname, contype, conrelid::regclass, conindid::regclass, conkey, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid >= 16384 ORDER BY 1
SELECT indexrelid::regclass, indkey, indkey[0], indkey[1], indkey[2], indkey::int2[], indkey::int[], (indkey::int[])[0], indkey[0:0], indkey[:], indkey::text, array_lower(indkey, 1), array_upper(indkey, 1), array_position(indkey, 2::int2), 2 = ANY (indkey), indcollation, pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indrelid >= 16384 AND indrelid::regclass::text !~ 'toast' ORDER BY indexrelid::regclass::text
SELECT a.attname, k.n FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(attnum, n) JOIN pg_attribute a USING (attnum) WHERE a.attrelid = i.indrelid AND i.indexrelid = 'notes_author_stars_key'::regclass ORDER BY 2
SELECT adrelid::regclass, adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef
SELECT * FROM pg_tables WHERE schemaname IN ('public', 'shop') ORDER BY 1, 2
SELECT * FROM pg_indexes WHERE schemaname IN ('public', 'shop') ORDER BY 3
SELECT schemaname, viewname, viewowner FROM pg_views WHERE schemaname = 'shop'
SELECT * FROM pg_user
SELECT * FROM pg_roles WHERE rolname = current_user
SELECT name, setting FROM pg_settings WHERE name IN ('TimeZone', 'search_path', 'max_identifier_length') ORDER BY 1
SELECT word, catcode FROM pg_get_keywords() WHERE word IN ('abort', 'between', 'ilike', 'null', 'select', 'ident', 'param') ORDER BY 1
SELECT * FROM information_schema.columns WHERE table_schema IN ('public', 'shop') AND table_name <> 'totals' ORDER BY table_name, ordinal_position
SELECT * FROM information_schema.tables WHERE table_schema IN ('public', 'shop') AND table_type = 'BASE TABLE' ORDER BY table_name
SELECT * FROM information_schema.schemata WHERE schema_name = 'shop'
SELECT * FROM information_schema.table_constraints WHERE table_schema IN ('public', 'shop') ORDER BY constraint_name
SELECT * FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY constraint_name, ordinal_position
SELECT * FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY constraint_name, column_name
SELECT 'pg_class'::regclass::oid, 1259::regclass, 0::regclass, 7::regclass, ' "Order Lines" '::regclass, 'shop.shop.orders'::regclass, 'notes'::text::regclass || '!', format('%s', 'notes'::regclass), '{notes,shop.orders}'::regclass[]
SELECT 'int'::regtype, 'double precision[]'::regtype, 'varchar(3)'::regtype::oid, '"char"'::regtype, 'shop'::regnamespace, 'postgres'::regrole::int, 'array_in'::regproc, pg_typeof(1.5) = 'numeric'::regtype
SELECT to_regclass('notes'), to_regclass('orders'), to_regclass('a b'), to_regtype('nothing'), to_regnamespace('shop'), to_regrole('nobody'), to_regclass(NULL)
SELECT 'orders'::regclass
SELECT 'a b'::regclass
SELECT 'nothing'::regtype
SELECT to_regtype('int; SELECT 1')
SELECT 'notes'::regclass = 'notes'::text
SELECT current_schemas(true), current_schemas(false), pg_table_is_visible('shop.orders'::regclass), pg_table_is_visible(7), pg_get_userbyid(7), pg_relation_size('shop.totals')
SET search_path = shop, information_schema; SELECT 'shop.orders'::regclass, 'public.notes'::regclass, current_schemas(false), count(*) FROM tables WHERE table_name = 'orders'; RESET search_path
BEGIN; CREATE TABLE fresh (n int); CREATE VIEW listing AS SELECT tablename FROM pg_tables WHERE schemaname = 'public'; SELECT * FROM listing ORDER BY 1; ROLLBACK; SELECT to_regclass('fresh')
DROP TABLE pg_class
SELECT current_setting('TimeZone'), set_config('TimeZone', 'asia/' || 'tokyo', true), timestamptz '2020-01-01Z', pg_catalog.set_config('my.own', '', false); SHOW TimeZone
SELECT current_setting('TimeZone'), current_setting('my.own'), set_config('application_name', NULL, false)
SELECT set_config('nothing', 'x', false)
SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL; DISCARD TEMP
