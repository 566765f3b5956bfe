-- Strings, patterns and bytes.
SELECT length(x), char_length(c), octet_length(x), octet_length(c), bit_length(vc), length(bytes), lower(x), upper(x), initcap(x), reverse(x), ascii(x), md5(x), md5(bytes) FROM vals
SELECT x || vc, c || '|', 'n' || i, n || 'n', x || b, x || NULL, day || '', bytes || bytes, concat(c, i, NULL, b, n), concat_ws('-', vc, c, i), concat_ws(NULL, 1) FROM vals
SELECT substr(x, 3), substr(x, 0, 3), substr(x, -5, 2), substring(x FROM 2 FOR 4), substring(x FOR 2), substr(x, s), substr(c, 2, 9), overlay(x PLACING '__' FROM 2 FOR 3), overlay(vc PLACING 'z' FROM 1) FROM vals
SELECT left(x, 2), left(x, -2), right(x, 2), right(x, -2), left(x, 0), right(x, 99), left(x, -99), lpad(vc, 5), rpad(vc, 6, 'éx'), lpad(x, 3, ''), rpad(x, -1), repeat(vc, 2), repeat(vc, -1) FROM vals
SELECT trim(vc), trim(BOTH 'Hd🧊' FROM x), ltrim(x, 'tab'), rtrim(vc), btrim(E' \ta\u00a0 '), trim(LEADING FROM '  a '), btrim(x, '') FROM vals
SELECT position('o' IN x), strpos(x, ''), strpos(x, '京'), starts_with(x, 'He'), x ^@ '', replace(x, 'l', 'LL'), replace(x, '', 'a'), replace(x, 'o', ''), translate(x, 'loé', '1'), split_part(x, ' ', 2), split_part(x, ' ', -1), split_part(x, '', 1), split_part(x, ' ', 9) FROM vals
SELECT c = 'ab', c = 'ab      ', c = vc, c = vc::text, c < 'ab c', c <> '', c = 'abcde', vc = 'ab', c::text, c::varchar, c::char(2), c::char(6), x::varchar(3), x::char, vc::bpchar = 'ab', i::char(3), x::name FROM vals
SELECT x LIKE 'H%', x LIKE '%\%%', x LIKE '\%\_%', x NOT LIKE '_ello%', x ILIKE '%ZOË%', c LIKE 'ab', c LIKE 'ab%', c LIKE 'ab  ', x LIKE '#%%' ESCAPE '#', x LIKE '%\N%' ESCAPE '', x LIKE vc || '%', x LIKE '%_%l%_%', x NOT ILIKE 'hello%', x LIKE NULL FROM vals
SELECT count(*) FROM customers WHERE name ~ '1$'
SELECT x ~ 'l+o', x ~* '^hello', x !~ '\d', x !~* 'W.RLD', x ~ '^\w+\s\w+$', x ~ '[[:upper:]]o[^a-z]', x ~ '[\]%]', c ~ 'b$', x ~ vc, x ~ '(?i)zoë', E'a\nb' ~ 'a.b', E'a\nb' ~ 'a$', regexp_like(x, 'HELLO', 'i'), x ~ 'l{2}', x ~ 'a{' FROM vals
SELECT x SIMILAR TO '(H|J)e%', x NOT SIMILAR TO '%[0-9]%', vc SIMILAR TO 'a_', vc SIMILAR TO 'a.', x SIMILAR TO '!%%' ESCAPE '!' FROM vals
SELECT regexp_replace(x, '[aeiou]', '*'), regexp_replace(x, '(\w)(\w+)', '\2\1$1\&', 'g'), regexp_replace(x, 'L', '', 'gi'), regexp_replace(x, '\s*', '-', 'g'), regexp_replace(x, '^\s+|\s+$', '', 'g'), regexp_replace(x, 'l.*?', '_') FROM vals
SELECT substring(x FROM 'l+'), substring(x FROM '(\w+) '), regexp_match(x, '(H)(x)?(e)'), regexp_match(x, 'o.'), regexp_match('abcd', 'a|ab|abc'), regexp_substr(x, '\w+'), regexp_count(x, 'l'), regexp_count(x, 'l*'), regexp_split_to_array(x, '\s+'), regexp_split_to_array(vc, '') FROM vals
SELECT id, w FROM vals, regexp_split_to_table(x, ' +') w
SELECT string_to_table('a,b,,c', ',', '')
SELECT format('%s|%I|%L|%%|%5s|%-5s|%1$s', b, 'select', x, vc, i), format('%I %I', 'name', 'A b'), format(NULL), quote_ident(vc), quote_literal(x), quote_nullable(i), quote_literal(b) FROM vals
SELECT encode(bytes, 'hex'), encode(bytes, 'base64'), decode('00 ff', 'hex'), decode('YWJj', 'base64'), sha256(bytes), convert_to(x, 'UTF8'), convert_from('\x61', 'utf-8'), chr(233), to_hex(i), to_hex(l), 'a\\b\001'::bytea FROM vals
SELECT encode(convert_to(repeat('abc', 38), 'UTF8'), 'base64'), '{123E4567E89B12D3A456426614174000}'::uuid
SELECT 'a' < 'B', 'é' > 'z', '' < ' ', nm = 'a name', nm || '!', length(nm) FROM odd
SELECT repeat('a', 200 + id) LIKE '%a%a%a%a%a%a%a%a%a%a%a%a%a%a%_b', repeat('a', 200 + id) ~ '^.*a.*a.*a.*a.*a.*a.*a.*a.*a.*a.*a.*a.*.b$' FROM vals ORDER BY id
SELECT regexp_match('https://example.com/a', '(http|https)://([^/]*)(/a|/b)'), regexp_replace('one two', '(one|two)', '<\1>', 'g')
SELECT translate('abcabd', 'abad', 'xyz')
