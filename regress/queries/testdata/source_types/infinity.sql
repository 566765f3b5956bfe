SELECT * FROM periods
SELECT * FROM versions
SELECT * FROM keyless
SELECT id FROM periods ORDER BY d, id
SELECT min(d), max(d), min(ts), max(ts), min(tz), max(tz), count(DISTINCT d), max(tm), max(never) FROM periods
SELECT id, d = 'infinity', ts < 'infinity', tz > '-infinity', d = ts, tz >= d, isfinite(d), isfinite(tz), 'infinity' = ANY (ds) FROM periods
SELECT id FROM periods WHERE d = 'infinity'
SELECT id FROM periods WHERE ts > '20000-01-01'
SELECT id FROM periods WHERE tz < '1000-01-01 BC'
SELECT id FROM periods WHERE d IN ('-infinity', 'infinity')
SELECT id FROM periods WHERE d > 'infinity' OR ts < '-infinity' OR tm = '24:00'
SELECT id FROM periods WHERE tz::date = 'infinity'
SELECT id FROM periods WHERE date_trunc('month', ts) >= '15000-01-01'
SELECT code FROM versions WHERE until = 'infinity'
SELECT d::timestamp, d::timestamptz, ts::date, ts::timestamptz, tz::date, tz::timestamp, tz::time, ts::timestamp(0), d::text, tz::text::timestamptz FROM periods
SELECT d + 1, 1 + d, d - 1, d + interval '1 day', ts - interval '1 month', tz + interval '1 h', d + time '10:00' FROM periods
SELECT ts - '2020-01-01', '2020-01-01Z' - tz, age(ts, '2020-01-01'), justify_interval(ts - '2020-01-01') FROM periods
SELECT (ts - '2020-01-01') * -2, (ts - '2020-01-01') / 2, -(ts - '2020-01-01') + '1 day', ts + (ts - '2020-01-01'), date_trunc('day', ts - '2020-01-01') FROM periods WHERE id < 4
SELECT extract(year FROM d), extract(month FROM d), extract(epoch FROM ts), extract(hour FROM tz), extract(century FROM tz), extract(second FROM ts), extract(dow FROM ts), extract(week FROM d) FROM periods
SELECT date_part('year', d), date_part('day', tz), extract(day FROM ts - '2020-01-01'), extract(month FROM ts - '2020-01-01'), extract(year FROM never) FROM periods
SELECT date_trunc('month', d), date_trunc('year', ts), date_trunc('day', tz), date_trunc('second', tz), date_trunc('day', tz, 'Asia/Tokyo') FROM periods
SELECT date_bin('1 h', ts, '2020-01-01'), tz AT TIME ZONE 'Asia/Tokyo', ts AT TIME ZONE 'UTC', to_char(tz, 'YYYY-MM-DD'), to_json(d), to_jsonb(ts), row_to_json(p) FROM periods p WHERE id < 4
SELECT least(d, '2030-01-01'), greatest(tz, '2030-01-01'), coalesce(ts, 'infinity'), nullif(d, 'infinity'), (d, d) OVERLAPS ('2020-01-01'::date, 'infinity'::date) FROM periods
SELECT id, count(*) OVER (ORDER BY ts RANGE BETWEEN '1 day' PRECEDING AND '1 day' FOLLOWING), unnest(ds) FROM periods
SELECT d - '2020-01-01' FROM periods WHERE isfinite(d)
SELECT 'infinity'::date, '-INFINITY'::timestamp, '+infinity'::timestamptz, to_timestamp('infinity'), '{infinity}'::date[], now() < 'infinity', interval '1 day' * 'infinity'
SELECT id FROM periods WHERE tz < $1 \bind infinity
SELECT sum(ts - '2020-01-01'), avg(ts - '2020-01-01') FROM periods WHERE id <> 1
SELECT d, extract(year FROM d), s > 'draft', during, during::text FROM parts ORDER BY w
