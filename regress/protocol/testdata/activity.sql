-- Each line is "role: statements", and must give the same on Postgres and on Serac.
postgres: CREATE USER ann PASSWORD 'secret'; CREATE USER bob PASSWORD 'secret'; CREATE USER cat PASSWORD 'secret'; CREATE USER dan PASSWORD 'secret'
postgres: SELECT * FROM pg_stat_activity WHERE false
postgres: CREATE VIEW seen AS SELECT usename, datname, application_name, client_addr::text, client_port > 0 AS port, backend_start <= query_start AS started, xact_start IS NULL AS outside, state, wait_event_type, wait_event, query, backend_type FROM pg_stat_activity WHERE usename IN ('ann', 'bob', 'cat', 'dan', 'eve') AND pid <> pg_backend_pid(); GRANT SELECT ON seen TO PUBLIC
ann: SET application_name = 'report'; BEGIN; SELECT 1
bob: BEGIN; SELECT 1 / 0
cat: SELECT 2
-- Who sees what
postgres: SELECT * FROM seen ORDER BY 1
dan: SELECT * FROM seen ORDER BY 1
dan: SELECT state, query, xact_start IS NULL, wait_event FROM pg_stat_activity WHERE pid = pg_backend_pid()
postgres: GRANT ann TO dan
dan: SELECT * FROM seen ORDER BY 1
postgres: GRANT pg_monitor TO cat
cat: SELECT * FROM seen ORDER BY 1
-- Who may signal whom
dan: SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE usename = 'ann'
dan: SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE usename = 'bob'
cat: SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'bob'
postgres: GRANT pg_signal_backend TO cat
cat: SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'postgres' AND datname = current_database()
cat: SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE usename = 'postgres' AND datname = current_database()
cat: SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5)
cat: SELECT pg_cancel_backend(-1), pg_terminate_backend(2147483647), pg_terminate_backend(NULL), pg_terminate_backend(1, NULL), pg_blocking_pids(-1)
cat: SELECT pg_terminate_backend(pg_backend_pid(), -1)
-- Only the rows that are chosen are signalled, and only when the statement runs.
cat: PREPARE p AS SELECT pg_terminate_backend(pg_backend_pid())
cat: SELECT CASE WHEN pid = 0 THEN pg_terminate_backend(pg_backend_pid()) END FROM pg_stat_activity WHERE usename = 'cat'
cat: SELECT usename, pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename IN ('ann', 'bob') ORDER BY backend_start DESC LIMIT 1
postgres: CREATE USER eve PASSWORD 'secret'
eve: SELECT 4
cat: SELECT count(*) FROM (SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'eve') ended
dan: SET application_name = 'doomed'
cat: SELECT usename FROM pg_stat_activity WHERE application_name LIKE 'doom%' AND pg_terminate_backend(pid, 60000)
cat: SELECT usename FROM seen ORDER BY 1
ann: SELECT 3
-- Settings
cat: SET idle_in_transaction_session_timeout = 60000; SET idle_session_timeout = '1h'; SET transaction_timeout = '90s'; SHOW idle_in_transaction_session_timeout; SHOW idle_session_timeout; SHOW transaction_timeout
cat: SET idle_in_transaction_session_timeout = -1
cat: SHOW superuser_reserved_connections
cat: SET max_connections = 5
