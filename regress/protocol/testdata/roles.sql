-- Each line runs in the session of the role before its colon, and must give the same on Postgres and on Serac.
-- Attributes
postgres: CREATE USER ann PASSWORD 'secret'; CREATE ROLE bob LOGIN PASSWORD 'secret'; CREATE USER cat WITH ENCRYPTED PASSWORD 'secret' NOINHERIT
postgres: CREATE USER boss CREATEROLE PASSWORD 'secret'; CREATE GROUP staff; CREATE ROLE chief SUPERUSER NOCREATEDB NOREPLICATION NOBYPASSRLS
postgres: CREATE ROLE "odd ""one""" CONNECTION LIMIT 3 VALID UNTIL '2099-01-02 03:04+02' PASSWORD '' SYSID 7
postgres: CREATE ROLE ann
postgres: CREATE ROLE pg_mine
postgres: CREATE ROLE public
postgres: CREATE ROLE current_user
postgres: CREATE ROLE x LOGIN NOLOGIN
postgres: CREATE ROLE x CONNECTION LIMIT -2
postgres: CREATE ROLE x VALID UNTIL 'soon'
postgres: CREATE ROLE x IN ROLE nobody
postgres: ALTER ROLE nobody LOGIN
postgres: ALTER ROLE pg_monitor LOGIN
postgres: ALTER ROLE postgres NOSUPERUSER
postgres: ALTER ROLE ann RENAME TO bob
postgres: ALTER ROLE ann RENAME TO pg_ann
postgres: ALTER ROLE postgres RENAME TO root
postgres: DROP ROLE nobody
postgres: DROP USER IF EXISTS nobody
postgres: DROP ROLE postgres
postgres: DROP ROLE current_user
postgres: DROP ROLE pg_monitor
postgres: BEGIN; CREATE ROLE x; SAVEPOINT s; ALTER USER x RENAME TO y; ROLLBACK TO s; SELECT to_regrole('x'), to_regrole('y'); ROLLBACK; SELECT to_regrole('x')
ann: SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolconnlimit, rolpassword, rolvaliduntil FROM pg_roles WHERE rolname !~ '^pg_' ORDER BY 1
ann: SELECT usename, usesuper, passwd, valuntil, usesysid::regrole, pg_get_userbyid(usesysid), pg_get_userbyid(99) FROM pg_user ORDER BY 1
ann: SELECT oid, rolname FROM pg_roles WHERE rolname IN ('pg_create_subscription', 'pg_read_all_data', 'pg_write_all_data', 'pg_read_all_stats', 'pg_monitor') ORDER BY 1
ann: CREATE ROLE x
ann: DROP ROLE nobody
ann: ALTER ROLE ann PASSWORD 'secret'
ann: ALTER ROLE bob PASSWORD 'mine'
ann: ALTER ROLE CURRENT_USER CREATEROLE
ann: ALTER ROLE ann VALID UNTIL '2099-01-01'
ann: ALTER ROLE bob RENAME TO rob
boss: CREATE ROLE x SUPERUSER
boss: CREATE ROLE x IN ROLE pg_read_all_data
boss: CREATE ROLE intern; ALTER ROLE intern LOGIN PASSWORD NULL; ALTER ROLE intern RENAME TO trainee
boss: ALTER ROLE trainee SUPERUSER
boss: ALTER ROLE ann PASSWORD 'mine'
boss: ALTER ROLE chief LOGIN
boss: DROP ROLE ann
boss: SET ROLE trainee
boss: GRANT trainee TO boss; SET ROLE trainee; SELECT current_user; RESET ROLE
boss: GRANT trainee TO ann
postgres: DROP ROLE boss
boss: DROP ROLE trainee
-- Membership
ann: GRANT staff TO ann
ann: GRANT pg_create_subscription TO ann
postgres: GRANT staff TO ann WITH ADMIN OPTION; GRANT staff TO ann; GRANT pg_monitor TO staff
postgres: GRANT ann TO staff
postgres: GRANT ann TO ann
postgres: GRANT staff TO PUBLIC
postgres: GRANT pg_database_owner TO ann
postgres: GRANT staff TO bob WITH nonsense TRUE
postgres: GRANT staff TO cat GRANTED BY bob
postgres: GRANT chief TO boss WITH ADMIN TRUE, SET FALSE
boss: GRANT chief TO ann
boss: SET ROLE chief
ann: GRANT staff TO bob WITH ADMIN OPTION
bob: GRANT staff TO ann WITH ADMIN OPTION
bob: ALTER GROUP staff ADD USER cat
bob: REVOKE staff FROM ann
postgres: CREATE ROLE team IN ROLE staff ROLE bob ADMIN cat
cat: SELECT roleid::regrole::text, member::regrole::text, grantor::regrole, admin_option, inherit_option, set_option FROM pg_auth_members WHERE member > 16383 ORDER BY 1, 2
cat: SELECT groname, cardinality(grolist) FROM pg_group WHERE groname !~ '^pg_' ORDER BY 1
cat: SELECT rolname, pg_has_role(oid, 'USAGE'), pg_has_role(rolname, 'member'), pg_has_role('ann', oid, 'SET'), pg_has_role('bob', rolname, 'MEMBER WITH ADMIN OPTION') FROM pg_roles WHERE oid > 16383 OR oid = 3375 ORDER BY 1
cat: SELECT pg_has_role('nobody', 'USAGE')
cat: SELECT pg_has_role('ann', 'SELECT')
postgres: DROP ROLE team; REVOKE chief FROM boss
postgres: DROP ROLE ann
postgres: REVOKE ADMIN OPTION FOR staff FROM ann
postgres: REVOKE ADMIN OPTION FOR staff FROM ann CASCADE; SELECT member::regrole, admin_option FROM pg_auth_members WHERE roleid = 'staff'::regrole ORDER BY admin_option
ann: GRANT staff TO bob
postgres: GRANT staff TO cat
-- SET ROLE
ann: SET ROLE bob
ann: SET ROLE nobody
ann: SELECT set_config('role', 'postgres', false)
ann: SET SESSION AUTHORIZATION bob
ann: SET is_superuser = on
ann: SET ROLE staff; RESET ALL; SELECT current_user, session_user, user, current_role, current_setting('role'), current_setting('is_superuser')
ann: SET ROLE NONE; BEGIN; SET LOCAL ROLE staff; SELECT current_user; COMMIT; SELECT current_user; SHOW role
ann: BEGIN; SET ROLE staff; ROLLBACK; SELECT current_user
postgres: SET ROLE ann; SHOW is_superuser; SELECT current_user, session_user
postgres: CREATE ROLE x
postgres: SET SESSION AUTHORIZATION cat; SELECT current_user, session_user; SHOW session_authorization
postgres: SET ROLE ann
postgres: SET ROLE staff; RESET ROLE; SELECT current_user
postgres: DISCARD ALL
postgres: SELECT current_user, session_user; SHOW is_superuser
-- Schemas
ann: CREATE TABLE t (id int) :using
ann: CREATE SCHEMA a
postgres: CREATE SCHEMA AUTHORIZATION ann; CREATE SCHEMA s AUTHORIZATION ann; GRANT CREATE ON DATABASE shop TO bob
bob: CREATE SCHEMA b AUTHORIZATION ann
bob: CREATE SCHEMA b
ann: SELECT current_schema; CREATE TABLE mine (id int) :using; SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 'mine'
ann: CREATE TABLE s.t (id int PRIMARY KEY, n int DEFAULT 7, who text DEFAULT current_user) :using; INSERT INTO s.t VALUES (1, 1), (2, 2)
ann: GRANT SELECT ON s.t TO bob
bob: TABLE s.t
bob: TABLE s.absent
bob: INSERT INTO s.t VALUES (9)
bob: SET search_path = s, public; SELECT current_schema, current_schemas(false)
bob: TABLE t
bob: GRANT USAGE ON SCHEMA s TO bob
bob: DROP SCHEMA s CASCADE
bob: ALTER SCHEMA s OWNER TO bob
ann: GRANT USAGE ON SCHEMA s TO PUBLIC
bob: SELECT * FROM t ORDER BY id
bob: CREATE TABLE s.u (id int) :using
bob: CREATE VIEW s.u AS SELECT 1
bob: CREATE TABLE b.copy :using AS TABLE s.t
bob: ALTER TABLE b.copy SET SCHEMA s
ann: GRANT CREATE ON SCHEMA s TO bob
bob: ALTER TABLE b.copy SET SCHEMA s
ann: TABLE s.copy
ann: DROP TABLE s.copy
ann: GRANT SELECT ON SCHEMA s TO bob
ann: GRANT USAGE ON SCHEMA absent TO bob
cat: SELECT nspname, nspowner::regrole, nspacl::text, has_schema_privilege(oid, 'CREATE'), has_schema_privilege('bob', nspname, 'usage') FROM pg_namespace WHERE nspname <> 'pg_toast' ORDER BY 1
cat: SELECT schema_name::text, schema_owner::text FROM information_schema.schemata ORDER BY 1
cat: SELECT datacl::text, has_database_privilege(datname, 'CREATE'), has_database_privilege('bob', oid, 'CREATE'), has_database_privilege(oid, 'CONNECT') FROM pg_database WHERE datname = 'shop'
-- Reading
bob: PREPARE reading AS SELECT count(*) FROM s.t; EXECUTE reading
bob: BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1
ann: REVOKE SELECT ON s.t FROM bob
bob: EXECUTE reading
bob: ROLLBACK
bob: PREPARE later AS TABLE s.t
bob: SELECT 1 FROM s.t WHERE false
bob: SELECT (SELECT max(id) FROM s.t)
bob: WITH w AS (TABLE s.t) SELECT count(*) FROM w
bob: EXPLAIN TABLE s.t
bob: COPY s.t TO STDOUT
bob: COPY (TABLE s.t) TO STDOUT
bob: COPY s.t FROM STDIN
bob: DECLARE c CURSOR FOR TABLE s.t; FETCH c
bob: CREATE TABLE b.copy :using AS TABLE s.t
bob: CREATE TABLE b.copy :using AS TABLE s.t WITH NO DATA
bob: INSERT INTO b.copy TABLE s.t
bob: UPDATE b.copy SET n = t.n FROM s.t
bob: DELETE FROM b.copy WHERE id IN (SELECT id FROM s.t)
bob: SELECT set_config('a.b', (SELECT max(who) FROM s.t), false)
bob: SELECT subconninfo FROM pg_subscription
bob: SELECT * FROM pg_subscription
bob: SELECT 1 FROM pg_subscription WHERE subconninfo LIKE '%a%'
bob: SELECT to_json(s) FROM pg_subscription s
bob: SELECT 1 FROM pg_subscription a JOIN pg_subscription b USING (subconninfo)
bob: CREATE VIEW b.peek AS SELECT subconninfo FROM pg_subscription
postgres: TABLE b.peek
bob: SELECT subname, has_column_privilege('pg_subscription', 'subconninfo', 'SELECT') FROM pg_subscription; DROP VIEW b.peek
postgres: SELECT subconninfo FROM pg_subscription
-- Writing
bob: INSERT INTO s.t VALUES (3)
bob: UPDATE s.t SET n = 0
bob: DELETE FROM s.t
bob: TRUNCATE s.t
ann: GRANT INSERT ON s.t TO bob
bob: INSERT INTO s.t VALUES (3)
bob: INSERT INTO s.t VALUES (3)
bob: INSERT INTO s.t VALUES (4) RETURNING id
bob: INSERT INTO s.t VALUES (4) RETURNING 1
bob: UPDATE s.t SET n = 0
ann: GRANT UPDATE, DELETE ON TABLE s.t TO bob
bob: UPDATE s.t SET n = DEFAULT
bob: UPDATE s.t SET n = n + 1
bob: UPDATE s.t SET n = 0 WHERE id = 1
bob: UPDATE s.t x SET n = (SELECT x.id)
bob: UPDATE s.t SET n = 0 RETURNING *
bob: WITH w AS (SELECT 5 AS k) UPDATE s.t SET n = k FROM w WHERE k > 0
bob: DELETE FROM s.t WHERE id = 1
bob: DELETE FROM s.t WHERE false RETURNING id
bob: DELETE FROM s.t WHERE false
ann: GRANT SELECT ON s.t TO bob
bob: UPDATE s.t SET n = n + 1 WHERE id = 3 RETURNING *; DELETE FROM s.t WHERE id = 1
bob: TRUNCATE s.t
ann: GRANT ALL ON s.t TO bob
bob: BEGIN; TRUNCATE s.t; ROLLBACK
bob: ALTER TABLE s.t ADD x int
bob: ALTER TABLE s.t RENAME TO u
bob: ALTER TABLE s.t RENAME n TO m
bob: ALTER TABLE s.t SET SCHEMA b
bob: ALTER TABLE s.t OWNER TO bob
bob: DROP TABLE s.t
ann: REVOKE ALL ON s.t FROM bob, ann; SELECT relacl::text, array_length(relacl, 1), array_to_string(relacl, ' ') FROM pg_class WHERE relname = 't'
ann: TABLE s.t
ann: ALTER TABLE s.t ADD x int NOT NULL DEFAULT 1, ADD UNIQUE (id, x); GRANT ALL ON s.t TO ann; SELECT * FROM s.t ORDER BY id
-- Roles that hold privileges
postgres: GRANT pg_read_all_data TO boss
boss: SELECT count(*) FROM ann.mine
boss: INSERT INTO ann.mine VALUES (1)
postgres: REVOKE pg_read_all_data FROM boss; GRANT pg_write_all_data TO boss
boss: INSERT INTO ann.mine VALUES (1); UPDATE ann.mine SET id = 2; DELETE FROM ann.mine
boss: TABLE ann.mine
boss: TRUNCATE ann.mine
ann: GRANT SELECT ON s.t TO staff
cat: SELECT count(*) FROM s.t
cat: SET ROLE staff; SELECT count(*) FROM s.t; RESET ROLE
postgres: GRANT staff TO cat WITH INHERIT TRUE
cat: SELECT count(*) FROM s.t
ann: REVOKE SELECT ON s.t FROM staff
-- Grant options
bob: GRANT SELECT ON s.t TO cat
ann: GRANT SELECT ON s.t TO PUBLIC WITH GRANT OPTION
ann: GRANT USAGE ON s.t TO bob
ann: GRANT fly ON s.t TO bob
ann: GRANT SELECT ON s.t TO nobody
ann: GRANT SELECT ON s.absent TO bob
ann: GRANT SELECT ON s.t TO bob GRANTED BY cat
ann: GRANT INSERT ON s.t TO bob
bob: GRANT INSERT ON s.t TO cat
bob: REVOKE INSERT ON s.t FROM cat
ann: GRANT SELECT ON s.t TO bob WITH GRANT OPTION
bob: GRANT SELECT, INSERT ON s.t TO cat WITH GRANT OPTION
cat: GRANT SELECT ON s.t TO bob WITH GRANT OPTION
cat: GRANT ALL ON s.t TO "odd ""one"""; SELECT relacl::text FROM pg_class WHERE relname = 't'
cat: SELECT has_table_privilege('s.t', 'SELECT WITH GRANT OPTION'), has_table_privilege('s.t'::regclass, 'insert, update'), has_table_privilege('bob', 's.t', 'delete, insert'), has_table_privilege('public', 's.t', 'SELECT'), has_table_privilege(1::oid, 'SELECT'), has_table_privilege('s.t', NULL)
cat: SELECT has_column_privilege('s.t', 'n', 'SELECT'), has_column_privilege('bob', 's.t', 2::int2, 'UPDATE'), has_any_column_privilege('s.t', 'INSERT'), has_table_privilege('pg_class', 'SELECT'), has_tablespace_privilege('pg_default', 'CREATE')
cat: SELECT has_table_privilege('s.t', 'USAGE')
cat: SELECT has_table_privilege('s.absent', 'SELECT')
cat: SELECT has_table_privilege('nobody', 's.t', 'SELECT')
cat: SELECT has_column_privilege('s.t', 'absent', 'SELECT')
cat: SELECT grantor::text, grantee::text, privilege_type::text, is_grantable::text FROM information_schema.role_table_grants WHERE table_schema = 's' ORDER BY 1, 2, 3
ann: SELECT grantor::text, grantee::text, privilege_type::text, is_grantable::text, with_hierarchy::text FROM information_schema.table_privileges WHERE table_schema = 's' ORDER BY 1, 2, 3
cat: SELECT table_name::text, (SELECT count(*) FROM information_schema.columns c WHERE c.table_name = t.table_name) FROM information_schema.tables t WHERE table_schema IN ('s', 'b', 'ann') ORDER BY 1
cat: SELECT (SELECT count(*) FROM information_schema.table_constraints WHERE table_schema = 's'), (SELECT count(*) FROM information_schema.key_column_usage WHERE table_schema = 's'), (SELECT count(*) FROM information_schema.constraint_column_usage WHERE table_schema = 's')
postgres: DROP ROLE "odd ""one"""
ann: REVOKE SELECT ON s.t FROM bob
ann: REVOKE GRANT OPTION FOR SELECT ON s.t FROM bob CASCADE; SELECT relacl::text FROM pg_class WHERE relname = 't'
cat: TABLE s.t
postgres: DROP ROLE "odd ""one"""
-- Views
ann: CREATE VIEW s.v AS SELECT id, current_user AS reader FROM s.t WHERE id = 2
cat: TABLE s.v
ann: GRANT SELECT ON s.v TO cat
cat: TABLE s.v
cat: SELECT table_name::text, view_definition IS NULL FROM information_schema.views WHERE table_schema = 's'
bob: CREATE OR REPLACE VIEW s.v AS SELECT id, current_user AS reader FROM s.t
bob: DROP VIEW s.v
ann: CREATE OR REPLACE VIEW s.v AS SELECT id, current_user AS reader FROM s.t WHERE id = 3
cat: TABLE s.v
bob: CREATE VIEW s.w AS TABLE s.v; GRANT SELECT ON s.w TO cat
cat: TABLE s.w
postgres: TABLE s.w
ann: GRANT SELECT ON ALL TABLES IN SCHEMA s TO bob
postgres: GRANT SELECT ON ALL TABLES IN SCHEMA s TO bob
cat: TABLE s.w
postgres: ALTER VIEW s.t OWNER TO bob
postgres: ALTER VIEW s.v OWNER TO boss
cat: TABLE s.v
postgres: DROP VIEW s.v CASCADE
-- Grants follow their table
ann: ALTER TABLE s.t RENAME TO u; CREATE TABLE s.t (id int) :using; TRUNCATE s.u
bob: TABLE s.u
bob: TABLE s.t
ann: BEGIN; GRANT SELECT ON s.t TO bob; DROP TABLE s.u; ROLLBACK
bob: TABLE s.u
bob: TABLE s.t
ann: DROP TABLE s.u; CREATE TABLE s.u (id int) :using
bob: TABLE s.u
ann: BEGIN; GRANT SELECT ON s.u TO PUBLIC
bob: SELECT has_table_privilege('s.u', 'SELECT')
ann: COMMIT
bob: TABLE s.u
-- Ownership
ann: ALTER TABLE s.u OWNER TO bob
ann: ALTER TABLE s.u OWNER TO staff
ann: GRANT CREATE ON SCHEMA s TO staff; ALTER TABLE s.u OWNER TO staff; SELECT relowner::regrole, relacl::text FROM pg_class WHERE relname = 'u'
cat: ALTER TABLE s.u ADD n int
ann: ALTER SCHEMA s OWNER TO staff
postgres: ALTER SCHEMA s OWNER TO cat; ALTER TABLE s.t OWNER TO CURRENT_USER; SELECT nspacl::text FROM pg_namespace WHERE nspname = 's'
ann: TABLE s.t
postgres: DROP ROLE staff
cat: DROP SCHEMA s CASCADE
postgres: CREATE SCHEMA s; SELECT nspowner::regrole, nspacl::text FROM pg_namespace WHERE nspname = 's'; DROP GROUP staff
postgres: DROP ROLE bob
postgres: DROP SCHEMA b, ann CASCADE; REVOKE ALL ON DATABASE shop FROM bob; DROP ROLE ann, bob, cat, boss, chief
-- Names with the database
postgres: CREATE SCHEMA d; CREATE TABLE shop.d.t (n shop.pg_catalog.int4, s text) :using; INSERT INTO shop.d.t VALUES (1, 'a'); CREATE VIEW shop.d.v AS SELECT shop.d.t.n FROM shop.d.t
postgres: UPDATE shop.d.t SET n = shop.d.t.n OPERATOR(shop.pg_catalog.+) shop.pg_catalog.abs(-1); TABLE shop.d.v; SELECT shop.d.t.* FROM shop . /* spaced */ d . t
postgres: ALTER TABLE shop.d.t RENAME TO u; GRANT SELECT ON shop.d.u TO PUBLIC; TRUNCATE shop.d.u; ANALYZE shop.d.u; SELECT 'shop.d.u'::regclass, to_regclass('shop.d.v'), 'shop.pg_catalog.int4'::regtype
postgres: TABLE other.d.u
postgres: SELECT other.d.u.n FROM d.u
postgres: SELECT other.pg_catalog.abs(1)
postgres: SELECT 1::other.pg_catalog.int4
postgres: SELECT to_regclass('other.d.u')
postgres: SELECT 'other.pg_catalog.int4'::regtype
postgres: SELECT has_table_privilege('other.d.u', 'SELECT')
postgres: CREATE TABLE other.d.w (n int)
postgres: INSERT INTO other.d.u VALUES (1)
postgres: ALTER TABLE IF EXISTS other.d.u ADD m int
postgres: TRUNCATE other.d.u
postgres: VACUUM other.d.u
postgres: GRANT SELECT ON other.d.u TO PUBLIC
postgres: PREPARE p AS DELETE FROM other.d.u
postgres: DROP TABLE IF EXISTS other.d.u
postgres: DROP TABLE IF EXISTS more.shop.d.u
postgres: SELECT more.shop.d.u.n FROM d.u
postgres: DROP VIEW IF EXISTS shop.d.v; DROP TABLE IF EXISTS shop.d.u, shop.d.absent; SELECT to_regclass('d.u'), to_regclass('d.v'); DROP SCHEMA d
