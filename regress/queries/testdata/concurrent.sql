-- Each line is "session: statements", and "=> rows or SQLSTATE" unless they only have to succeed. After "=> waits",
-- the session's next line has no statement and takes the outcome. The superusers a and b may be on different servers.
a: CREATE USER ann PASSWORD 'secret'; CREATE ROLE bob; CREATE ROLE cat; GRANT CREATE ON SCHEMA public TO ann
a: CREATE TABLE t (n int); CREATE TABLE u (n int); INSERT INTO t VALUES (0); INSERT INTO u VALUES (0); GRANT SELECT ON t TO ann
-- An idle transaction holds up no administration, not even that of its own role.
ann: BEGIN; CREATE TABLE mine (n int); INSERT INTO mine VALUES (1); ALTER ROLE ann PASSWORD 'secret'
b: ALTER ROLE ann NOLOGIN; CREATE SCHEMA s; CREATE TABLE s.x AS SELECT 1 AS n; CREATE VIEW s.v AS TABLE s.x; GRANT SELECT ON s.v TO ann
b: VACUUM
b: DROP SCHEMA s CASCADE
ann: INSERT INTO mine VALUES (2); COMMIT
b: SELECT sum(n), (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'ann') FROM mine => 3|f
-- A role holds nothing that it may not change.
ann: BEGIN; CREATE VIEW peek AS SELECT n FROM t; GRANT SELECT ON t TO bob; CREATE TABLE IF NOT EXISTS t (n int); SAVEPOINT p
ann: UPDATE t SET n = 1 => 42501
b: UPDATE t SET n = 0; ALTER TABLE t ADD extra int; GRANT INSERT ON t TO bob
ann: ROLLBACK TO p; COMMIT
b: DROP VIEW peek; ALTER TABLE t DROP extra; REVOKE ALL ON t FROM bob
-- Writers of one table take turns, and the second sees the first's rows.
a: BEGIN; UPDATE t SET n = n + 1
b: UPDATE u SET n = n + 1
b: SET LOCAL lock_timeout = 20; UPDATE t SET n = 9 => 55P03
b: SET statement_timeout = 50; TRUNCATE t => 57014
b: VACUUM
b: UPDATE t SET n = n + 10 RETURNING n => waits
a: COMMIT
b: => 11
-- Who has waited meets the names and privileges of afterwards.
a: BEGIN; ALTER TABLE t RENAME TO old; CREATE TABLE t (n int)
b: INSERT INTO t VALUES (5); SELECT sum(n) FROM t => waits
a: COMMIT
b: => 5
a: GRANT INSERT ON old TO ann
b: BEGIN; DELETE FROM old; REVOKE INSERT ON old FROM ann
ann: INSERT INTO old VALUES (1) => waits
b: COMMIT
ann: => 42501
a: BEGIN; CREATE SCHEMA twice; CREATE TABLE twice.t (n int)
b: BEGIN; CREATE SCHEMA IF NOT EXISTS twice; CREATE TABLE IF NOT EXISTS twice.t (n int) => waits
a: COMMIT
b:
a: DROP SCHEMA twice CASCADE; DROP TABLE old
b: COMMIT
-- An error, or a rollback to a savepoint, frees the later locks.
a: BEGIN; UPDATE u SET n = 0; SAVEPOINT p; UPDATE t SET n = -1; ROLLBACK TO p
b: UPDATE t SET n = 0
b: UPDATE u SET n = 0 => waits
a: ROLLBACK
b:
-- A deadlock costs one of them.
a: BEGIN; UPDATE t SET n = n + 1
b: BEGIN; UPDATE u SET n = n + 10
a: UPDATE u SET n = n + 1 => waits
b: UPDATE t SET n = n + 10 => 40P01
a:
a: COMMIT
b: ROLLBACK; SELECT t.n, u.n FROM t, u => 1|1
-- A snapshot conflicts only on the table that is written, unless it is serializable. A routine compaction would count as
-- a change, so VACUUM leaves none due.
a: VACUUM t, u
a: BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u => 1
b: UPDATE u SET n = 2
a: UPDATE t SET n = 2; COMMIT
a: BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u => 2
b: UPDATE u SET n = 3
a: UPDATE u SET n = n + 1 => 40001
a: ROLLBACK
a: VACUUM t, u
a: BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE u; UPDATE t SET n = 0
b: BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE t; UPDATE u SET n = 0
a: COMMIT
b: COMMIT => 40001
a: VACUUM t, u
a: BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE t SET n = n + 1
b: UPDATE u SET n = 0
a: COMMIT
-- Edits of the same role or the same grants are all kept.
a: BEGIN; ALTER ROLE bob LOGIN; GRANT SELECT ON u TO bob; CREATE ROLE first; GRANT first TO bob
b: ALTER ROLE bob CONNECTION LIMIT 7; GRANT INSERT ON u TO bob; CREATE ROLE second; GRANT second TO bob
a: COMMIT
b: SELECT rolcanlogin, rolconnlimit, has_table_privilege(oid, 'u', 'SELECT'), has_table_privilege(oid, 'u', 'INSERT') FROM pg_roles WHERE rolname = 'bob' => t|7|t|t
b: SELECT string_agg(roleid::regrole::text, ',' ORDER BY roleid) FROM pg_auth_members WHERE member = 'bob'::regrole => first,second
a: BEGIN; GRANT first TO second
b: GRANT second TO first
a: COMMIT => 40001
a: BEGIN; CREATE ROLE third
b: CREATE ROLE third
a: COMMIT => 40001
a: CREATE TABLE passing (n int)
a: BEGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO third
b: DROP TABLE passing
a: COMMIT; REVOKE ALL ON ALL TABLES IN SCHEMA public FROM third
-- A grant does not outlive the right to give it.
a: GRANT SELECT ON u TO ann WITH GRANT OPTION
ann: BEGIN; GRANT SELECT ON u TO cat
b: REVOKE GRANT OPTION FOR SELECT ON u FROM ann
ann: COMMIT => 40001
-- Nothing is left to a role that is dropped, whichever commits first.
a: BEGIN; ALTER TABLE u OWNER TO cat
b: DROP ROLE cat; CREATE ROLE cat
a: COMMIT => 40001
a: BEGIN; DROP ROLE cat
b: GRANT SELECT ON u TO cat
a: COMMIT => 40001
a: BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1
b: CREATE TABLE new (n int); ALTER TABLE new OWNER TO third
a: DROP ROLE third => 40001
a: ROLLBACK; SELECT tableowner FROM pg_tables WHERE tablename = 'new' => third
-- No view is left without its table or column.
ann: BEGIN; CREATE VIEW v AS SELECT n FROM new
b: DROP TABLE new; CREATE TABLE new (n int)
ann: COMMIT => 40001
a: BEGIN; DROP TABLE new
b: CREATE VIEW v AS TABLE new
a: COMMIT => 40001
a: DROP VIEW v
a: BEGIN; ALTER TABLE new RENAME n TO m
b: CREATE VIEW v AS SELECT n FROM new
a: COMMIT => 40001
a: CREATE VIEW w AS SELECT 1 AS n
a: BEGIN; CREATE OR REPLACE VIEW v AS SELECT n FROM w
b: CREATE OR REPLACE VIEW w AS SELECT n FROM v
a: COMMIT => 40001
a: DROP TABLE new CASCADE
-- A new owner answers only for the text that it saw.
ann: CREATE VIEW v AS SELECT 1 AS n
ann: BEGIN; CREATE OR REPLACE VIEW v AS SELECT 2 AS n
b: SET LOCAL lock_timeout = 20; ALTER VIEW v OWNER TO postgres => 55P03
ann: ROLLBACK; DROP VIEW v
-- A view follows the renames of both its tables, and goes with either, as under dbt's threads.
a: CREATE VIEW pair AS SELECT t.n AS x, u.n AS y FROM t, u
a: BEGIN; ALTER TABLE t RENAME TO t2
b: ALTER TABLE u RENAME TO u2; CREATE VIEW late AS TABLE t
a: COMMIT
b: SELECT * FROM pair, late => 1|0|1
a: BEGIN; DROP TABLE t2 CASCADE
b: DROP TABLE u2 CASCADE
a: COMMIT
-- No table is left without its schema, or slipped into another of that name.
a: CREATE SCHEMA s; GRANT ALL ON SCHEMA s TO ann
ann: BEGIN; CREATE TABLE s.t (n int)
b: DROP SCHEMA s; CREATE SCHEMA s
ann: COMMIT => 40001
a: BEGIN; CREATE TABLE s.t (n int)
b: DROP SCHEMA s
a: COMMIT => 40001
a: CREATE SCHEMA s
a: BEGIN; DROP SCHEMA s
b: CREATE TABLE s.t (n int)
a: COMMIT => 40001
b: SELECT string_agg(table_schema || '.' || table_name, ',' ORDER BY table_name) FROM information_schema.tables WHERE table_schema IN ('public', 's') => public.mine,s.t
