-- Set-returning functions whose rows are arrays
SELECT id, regexp_matches(x, '(l+)(o)?', 'g') FROM vals ORDER BY id
SELECT id, regexp_matches(x, '\S+'), (regexp_matches(x, '\S*', 'g'))[1] FROM vals ORDER BY id
SELECT id, unnest(regexp_matches(name, '(N)(\w+)', 'gi')) FROM customers ORDER BY id
SELECT id, (SELECT array_agg(m[1]) FROM regexp_matches(name, '\d', 'g') m) FROM customers ORDER BY id
SELECT * FROM regexp_matches('NULL,{a},', '[^,]*', 'g') WITH ORDINALITY
SELECT (regexp_matches(name, '\d', 'g'))[1] digit, count(*) FROM customers GROUP BY 1 ORDER BY 1
-- Those whose rows are records
SELECT id, json_each(j), json_each_text(j), jsonb_each(jb), jsonb_each_text(jb) FROM vals WHERE id = 1
SELECT id, (jsonb_each(jb)).* FROM vals WHERE id IN (1, 3, 5) ORDER BY id
SELECT (jsonb_each_text(profile)).key, (jsonb_each_text(profile)).value, count(*) FROM customers GROUP BY 1, 2 ORDER BY 1, 2
SELECT (e).value, (e).* FROM (SELECT json_each_text('{"": "", "a\\\"b": null, "(,)": "\"\\", "c": "\"\""}') e) s
-- Several in FROM
SELECT * FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY['a', 'b', 'c'])) WITH ORDINALITY
SELECT id, r.* FROM customers, ROWS FROM (unnest(tags), jsonb_each(profile)) r(tag) ORDER BY id, tag
-- Rows in an array that becomes JSON
SELECT array_to_json(array_agg(s)), to_jsonb(array_agg(s)) FROM (SELECT id, name FROM customers ORDER BY name DESC LIMIT 3) s
SELECT json_build_object('rows', array_agg(c ORDER BY id)), array_to_json(array_agg(id ORDER BY id)) FROM customers c WHERE id < 3
