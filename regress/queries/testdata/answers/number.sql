-- Integers, floats, numerics, and the casts between them.
SELECT id / 7, id % 7, -id / 7, -id % 7, id / -7, id % -7 FROM orders WHERE id = 100
SELECT s + s, s + i, s * l, i - l, -s, @ i, abs(l), s / 2::int2, mod(i, 5), + i FROM vals
SELECT i / nullif(s, 0), l % nullif(i, 0), i / s FROM vals WHERE id <> 2
SELECT NULL::int / 0, i % -1, l % -1 FROM edges
SELECT i & 5, i | s, l # 3, ~ s, i << 30, s << 14, l >> 1, 1 << 33, gcd(i, 18), lcm(l, 4) FROM vals
SELECT 1 + '2', '2' * 1.5, 2 ^ 10, 2 ^ 0.5::float8, |/ 16, 7 / 2.0, 1 / 3.0, 10 / 4::float8, 1e-20 / 3, 1e20 / 3
SELECT f + f, f * 2, f + d, f / 3, f * 1.5, d - 1, d * i, -f, -d, abs(f), f / 2::real FROM vals
SELECT f + 1, d - d, f * 0, -f, f = 'NaN', d < f, d / 'Infinity' FROM edges
SELECT round(d), round(f), trunc(d), ceil(d), floor(f), sign(d), round(i), sqrt(abs(i)), cbrt(27), exp(s), ln(id), log(id), power(id, 2), pi() FROM vals
SELECT sin(id), cos(id), tan(id), atan(d), atan2(id, 2), asin(0.5), acos(-1), degrees(id), radians(id) FROM vals
SELECT 1e15::float8, 123456789012345::float8, 1e-4::float8, 1e-5::float8, 100000::real, 1000000::real, 1234567::real, '-0'::float8, 'inf'::real, ' nan '::float8
SELECT n + 1, n - 0.00001, n * n, n * 1.5, n * l, n / 7, n % 2, -n, abs(n), n + loose, loose * loose, loose / 3, loose % 0.4, div(n, 0.3) FROM vals
SELECT wide + wide, wide * wide, wide * 10, -wide, wide - tiny, tiny * tiny, tiny + tiny, tiny::text, l * 1.0 * l, round(wide), round(tiny, 3), ceil(tiny), wide > tiny, wide = l FROM edges
SELECT loose + 1, loose * 0, loose - loose, loose / 2, 2 / loose, 5 % loose, round(loose, 2), sign(loose), abs(loose), loose > 1e100, loose = 'NaN', scale(loose), loose::float8 FROM edges
SELECT round(n), round(n, 2), round(n, 5), round(n, -2), trunc(n), trunc(n, 1), ceil(n), floor(n), round(loose, 1), ceil(loose), floor(loose), trunc(loose, -1), round(n, s), round(i, 1) FROM vals
SELECT sign(n), scale(n), trim_scale(n), trim_scale(loose), sqrt(abs(n)), sqrt(abs(loose)), n ^ 2, power(1.5, s), 10.0 ^ -3, 0.0 ^ 0, width_bucket(n, -5, 5, 4) FROM vals
SELECT sqrt(2.0), sqrt(1e40), sqrt(0.00001), sqrt(99999999.0), 1.1 ^ 100, 0.001 ^ 3, 10.0 ^ 20
SELECT n::int, n::int8, n::float8, n::real, loose::int, loose::float8, d::int8, f::int, f::numeric, d::numeric, f::float8, d::real, l::real, i::numeric, i::bool, b::int FROM vals
SELECT n::numeric(8,1), n::numeric(20,5), n::numeric(9), n::numeric(4,-3), loose::numeric(10,2), i::numeric(5,2), d::numeric(20,2), n::numeric FROM vals
SELECT 2.5::int, 3.5::int, (-2.5)::int, 2.5::float8::int, 3.5::float8::int, 0.5::numeric(1), 'NaN'::numeric(3,1), (-0.001)::numeric(3,1), 1e-5::float8::numeric
SELECT ' 12 '::int, '+5'::int2, '0b101'::int, '1e2'::numeric, '.5'::numeric, '5.'::numeric, '1.50e1'::numeric, '-0.0'::numeric, 't'::bool, 'OFF'::bool, int4('7'), float8(1)
SELECT n = loose, n > i, loose = 1.5, loose < n, f = 1.1, f = 1.1::real, d > n, l > 4999999999.5, s = l, n <> 2.5, 1.0 = 1.00 FROM vals
SELECT s::text, f::text, d::varchar, n::text, loose::text, b::text, u::text, bytes::text, ints::text, day::text, span::text FROM vals
SELECT coarse + fine, fine * fine, huge + 1, huge / 7, o::int8, o > 5, fine::text, coarse::numeric(7,1) FROM odd
SELECT random() BETWEEN 0 AND 1, random() * 0, gen_random_uuid() <> gen_random_uuid(), nullif(floor(random()), 0) FROM vals
SELECT ln(abs(n)), log(abs(loose)), log(2, abs(n)), exp(n / 1000), abs(loose) ^ 0.5, power(1.05, n / 365), 2 ^ 0.5 FROM vals WHERE n <> 0
SELECT ln(1.0), ln(1.00001), ln(0.9), ln(1e300), ln(1e-300), log(1000.0), log(1.001, 5), exp(0.0), exp(-100.0), exp(230.5), 0 ^ 0.5, 1.000001 ^ 1000000, (-1.00001) ^ 100001
SELECT to_char(n, '999,999.99'), to_char(n, 'FM999,990.00'), to_char(n, '9.9'), to_char(n, 'FM999999.999'), to_char(i, '0000'), to_char(l, 'FM$9,999,999,999'), to_char(loose, '990.9%'), to_char(i, '99,099') FROM vals
