-- JSON.
SELECT '{"b":1, "a":[1.0e2, -0, "\u00e9\n\/"], "aa": {}, "b": 2}'::jsonb, ' {"b":1} '::json, '1e-2'::jsonb, j::jsonb, jb::json, j::text FROM vals
SELECT j -> 'a', j ->> 'b', j -> 1, j ->> -1, j -> 0, jb -> 'a' -> 1 ->> 'c', jb ->> 'long', jb -> 0, jb ->> 1, jb -> 'a' ->> 0, jb -> 'none', jb -> -9 FROM vals
SELECT j #> '{a,1}', jb #>> '{a,1,c}', jb #> '{}', jb #>> '{}', jb #> '{2,-1}', jb #> '{a,NULL}', jsonb_extract_path(jb, 'a', '0'), json_extract_path_text(j, 'b'), jb['a'][1], jb[0] FROM vals
SELECT json_typeof(j), jsonb_typeof(jb), jsonb_array_length('[1,[2,3]]'), json_array_length('[]') FROM vals
SELECT jb @> '{"b": 1}', jb @> '1', jb @> '[[3]]', jb @> '[3]', jb @> '{"a": [{}]}', '{}' <@ jb, jb @> '""', jb ? 'b', jb ? 'two', jb ? '', jb ?| ARRAY['x', 'a'], jb ?& ARRAY['a', 'b'], jb = '{"b": 1}', jb <> '""' FROM vals
SELECT jb || '{"b": 5}', jb || '[1]', jb || '2', jsonb_strip_nulls('{"a": null, "b": [null, {"c": null}]}') FROM vals
SELECT jb - 'b', jb - 'two', jb - ARRAY['a', 'long'], '[1,2,3]'::jsonb - -1, '[1]'::jsonb - 5 FROM vals WHERE id <> 2
SELECT (jb -> 'b')::int, (jb -> 'b')::numeric, (jb -> 'b')::float8, 'true'::jsonb::bool, 'null'::jsonb::int, (jb ->> 'b')::numeric + 1 FROM vals
SELECT to_json(x), to_jsonb(n), to_json(b), to_json(ints), to_jsonb(tags), to_json(c), to_json(bytes), to_json(u), to_json(j), to_jsonb(j), to_json(d), to_jsonb(d), array_to_json(tags) FROM vals
SELECT to_json(f), to_jsonb(loose), to_json(day), to_json(ts) FROM edges
SELECT json_build_object('a', i, 'b', x, id, ints), jsonb_build_object('zz', n, 'a', jb), json_build_array(i, NULL, 'x', j), jsonb_build_array(), json_build_object() FROM vals
SELECT json_agg(i ORDER BY id), jsonb_agg(n ORDER BY id), json_agg(ints ORDER BY id), json_object_agg(id, x ORDER BY id), jsonb_object_agg(id, jb), json_agg(DISTINCT b), json_agg(id) FILTER (WHERE false) FROM vals
SELECT row_to_json(v), to_jsonb(v.*), to_json(ROW(id, 'a')), json_build_object('row', v) FROM vals v
SELECT json_agg(t ORDER BY id), jsonb_agg(t ORDER BY id) FROM (SELECT id, name FROM customers WHERE id < 4) t
SELECT c.id, jsonb_agg(o ORDER BY o.id) FROM customers c LEFT JOIN orders o ON o.id = c.id AND o.id < 3 WHERE c.id < 5 GROUP BY c.id
SELECT * FROM jsonb_array_elements('[1, "a", null]') WITH ORDINALITY
SELECT e, e.value, json_array_elements_text('["x", null]') FROM json_array_elements('[ {"a" : 1} ]') e
SELECT id, e.* FROM vals, jsonb_each(jb) e WHERE id IN (1, 3, 5) AND jsonb_typeof(jb) = 'object' AND id = 1
SELECT key, value, jsonb_object_keys('{"b": 1, "a": 2}') FROM json_each_text('{"a": "x", "a": null}')
SELECT to_json(m), to_json(ms), to_json(ip), to_json(o), to_json(docs) FROM odd
SELECT jsonb_set(jb, '{b}', '[1]'), jsonb_set(jb, '{a,1,c}', '2'), jsonb_set(jb, '{new}', '3', false), jsonb_set(jb, '{a,-9}', '4'), jsonb_set(jb, '{x,y}', '5'), jb #- '{a,0}', jb #- '{b}' FROM vals WHERE id IN (1, 3, 5)
SELECT jsonb_set(v, '{9}', '"x"'), jsonb_set(v, '{-1}', 'null'), jsonb_set(v, '{}', '1'), v #- '{-2}', v #- '{7}' FROM (VALUES ('[1, [2], 3]'::jsonb), ('[]'), ('{}')) t(v)
SELECT jsonb_pretty(jb), jsonb_pretty('[[], {}, {"a": []}]') FROM vals
