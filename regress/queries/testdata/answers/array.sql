-- Arrays.
SELECT ARRAY[1, 2], ARRAY[1, 2.5], ARRAY['a', NULL, ''], ARRAY[]::int[], ARRAY[i, s], ARRAY[n, loose], ARRAY[c, c], ARRAY['1', '2']::int[], ARRAY[n, 1]::numeric(9,1)[], ARRAY[b], ARRAY[span], ARRAY[bytes], ARRAY[f], ARRAY[u] FROM vals
SELECT '{1, 2 ,NULL}'::int[], '{ a b , "c\"d", \N, null, "null"}'::text[], '{}'::date[], '{2020-01-01}'::date[], '{1.5,inf}'::float8[], '{abc}'::varchar(2)[], '{1 day}'::interval[], '{t}'::bool[], '{\\x00}'::bytea[]
SELECT ints[1], ints[0], ints[-1], ints[9], ints[s], ints[NULL], tags[3], ints[2:3], ints[:2], ints[3:], ints[0:1], ints[3:1], ints[1:s], (ARRAY[5, 6])[id] FROM vals
SELECT cardinality(ints), array_length(ints, 1), array_length(ints, 2), array_lower(tags, 1), array_upper(tags, 1), array_ndims(ints), ints::text[], ints::numeric[], ints::int8[] FROM vals
SELECT ints || 5, 5 || ints, ints || ints, ints || '{7}', ints || NULL::int[], tags || 'z'::text, array_append(ints, NULL), array_prepend(1.5, ints), array_cat(tags, ARRAY['q']) FROM vals
SELECT ints @> '{3}', ints <@ ARRAY[1, 2, 3], ints && ARRAY[1, -1], ints @> ARRAY[NULL::int], tags @> ARRAY['a'], ints = '{1,NULL,3}', ints < '{1,2}', ints <> '{}', ARRAY[loose] = ARRAY[1.5] FROM vals
SELECT array_position(ints, 3), array_position(ints, NULL), array_positions(ints, 3), array_remove(ints, 3), array_remove(tags, NULL), array_replace(ints, NULL, 0), array_position(tags, '') FROM vals
SELECT array_to_string(ints, ','), array_to_string(tags, '|', '*'), string_to_array(x, ' '), string_to_array(vc, NULL), string_to_array(x, ''), string_to_array('a,b', ',', 'b') FROM vals
SELECT 3 = ANY (ints), 2 = ANY (ints), i = ANY ('{0,NULL}'), i <> ALL ('{3,12}'), 0 < ALL (ints), i > ANY (ints), i = ANY ('{}'), i = ALL ('{}'), 'a' = ANY (tags), x LIKE ANY (ARRAY['H%', 't%']), x !~ ALL (ARRAY['l', 'ß']), loose = ANY (ARRAY[1.5, n]), i = ANY (NULL::int[]), c = ANY ('{ab}') FROM vals
SELECT profile ->> 'tier', count(*) FROM customers WHERE 't1' = ANY (tags) AND name ILIKE 'NAME%' GROUP BY 1 ORDER BY 1
SELECT id, generate_subscripts(ints, 1) FROM vals
SELECT unnest(cents), unnest(spans), unnest(smalls), unnest(ids), 1.5 = ANY (cents) FROM odd
SELECT array_sort(ints), array_sort(tags), array_reverse(ints), array_dims(tags), array_sort(ARRAY[loose, n, 2]) FROM vals
