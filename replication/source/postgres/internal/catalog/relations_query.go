package catalog

// relationsQuery returns each Relation as JSON. It takes a query of OIDs, the publications' names, schemaRoutes, and a
// last condition.
//
// It works out the routes itself: pg_publication_tables locks each table, so a long ALTER or VACUUM FULL of one would
// hold up the batches of all.
//
// From Postgres 19 on, a row of pg_publication_rel with prexcept takes a table and its partitions out of FOR ALL
// TABLES.
//
// A partition that was created as one still has a column whose row was written by the same command as those of
// its system columns. Attaching a table rewrites them all.
//
// Given no table, pg_get_expr takes no lock.
const relationsQuery = `
WITH RECURSIVE wanted AS MATERIALIZED (
	SELECT ARRAY(%[1]s) AS oids
), lineage (relid, ancestor, path) AS (
	SELECT relid, relid, '' FROM wanted, unnest(oids) relid
	UNION ALL
	SELECT relid, inhparent, path || ' under ' || i.xmin
	FROM lineage JOIN pg_inherits i ON inhrelid = ancestor JOIN pg_class c ON c.oid = ancestor AND relispartition
), descent (root, relid, tie, parent, detaching) AS (
	SELECT oid, oid, '', 0::oid, false FROM wanted, pg_class WHERE oid = ANY (oids) AND relkind = 'p'
	UNION ALL
	SELECT root, inhrelid, i.xmin::text, relid, detaching OR inhdetachpending
	FROM descent JOIN pg_inherits i ON inhparent = relid
), family AS (
	SELECT root, json_object_agg(relid, json_build_object(
		'tie', tie, 'leaf', relkind <> 'p', 'silent', relkind = 'f' OR relkind = 'r' AND relpersistence <> 'p',
		'file', relfilenode::int8, 'toast', reltoastrelid::int8, 'version', c.xmin::text::int8,
		'full', relreplident = 'f',
		'column_versions', (SELECT string_agg(a.xmin::text, ' ' ORDER BY attnum)
			FROM pg_attribute a WHERE attrelid = relid AND attnum > 0),
		'filled', (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = relid AND atthasmissing),
		'born', EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute s USING (attrelid)
			WHERE attrelid = relid AND s.attnum = -1 AND a.attnum > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin),
		'key', (SELECT json_agg(attname)
			FROM pg_index
			JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
			WHERE indrelid = relid AND indimmediate
				AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'd' THEN indisprimary END))) AS partitions,
		json_object_agg(relid, json_build_object(
			'parent', parent::int8, 'detaching', detaching, 'bound', pg_get_expr(relpartbound, 0),
			'column', (SELECT attname FROM pg_partitioned_table
				JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
				JOIN pg_opclass o ON o.oid = partclass[0] AND opcdefault
				LEFT JOIN pg_collation l ON l.oid = partcollation[0]
				WHERE partrelid = parent AND partnatts = 1 AND collisdeterministic IS NOT FALSE))) AS places
	FROM descent JOIN pg_class c ON c.oid = relid WHERE relid <> root GROUP BY root
), publication AS (
	SELECT *, xmin::text AS version, to_jsonb(p)->>'pubgencols' = 's' AS generated
	FROM pg_publication p WHERE pubname IN (%[2]s)
), listed AS (
	SELECT relid, ancestor, path, prpubid, r.oid, entry, entry @> '{"prexcept": true}' AS excepted
	FROM lineage JOIN pg_publication_rel r ON prrelid = ancestor, to_jsonb(r) entry
), route (relid, pubid, through, path, entry) AS (
	SELECT relid, p.oid, 'all ' || p.oid, path, NULL::jsonb FROM lineage, publication p
	WHERE puballtables AND (relid = ancestor OR pubviaroot)
		AND (relid, p.oid) NOT IN (SELECT relid, prpubid FROM listed WHERE excepted)
	UNION ALL
	SELECT relid, prpubid, 'table ' || oid, path, CASE WHEN relid = ancestor THEN entry END
	FROM listed WHERE NOT excepted
	%[3]s
), routed AS (
	SELECT relid, json_agg(json_build_object(
		'publication', pubname, 'through', through || path, 'inherited', path <> '', 'version', version,
		'owner', pubowner::int8, 'via_root', pubviaroot,
		'actions', concat(left('i', pubinsert::int), left('u', pubupdate::int), left('d', pubdelete::int),
			left('t', pubtruncate::int)),
		'removals', CASE WHEN puballtables AND current_setting('server_version_num')::int >= 190000
			THEN pg_stat_get_tuples_deleted('pg_publication_rel'::regclass) END,
		'generated', generated, 'entry', (entry->>'oid')::int8, 'columns', entry->'prattrs',
		'filter', entry->>'prqual') ORDER BY pubname, through, path) AS routes
	FROM route JOIN publication p ON p.oid = pubid GROUP BY relid
)
SELECT json_agg(json_build_object(
	'oid', c.oid::int8, 'schema', nspname, 'name', relname, 'partitioned', relkind = 'p',
	'logged', relpersistence = 'p',
	'hasPrimaryKey', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
	'fullIdentity', relreplident = 'f', 'file', relfilenode::int8, 'toast', reltoastrelid::int8,
	'freshToast', EXISTS (SELECT FROM pg_class t WHERE t.oid = c.reltoastrelid AND t.relfilenode = t.oid),
	'lastNumber', relnatts, 'version', c.xmin::text::int8,
	'writable', row_security_active(c.oid) AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE'),
	'rowSecurity', row_security_active(c.oid), 'schemaUsable', has_schema_privilege(n.oid, 'USAGE') IS NOT FALSE,
	'attributes', (
		SELECT json_agg(json_build_object(
			'number', attnum, 'name', attname, 'type', atttypid::int8, 'modifier', atttypmod, 'dimensions', attndims,
			'collation', attcollation::int8, 'typeName', format_type(atttypid, atttypmod),
			'generated', attgenerated::text, 'version', a.xmin::text::int8, 'hasMissing', atthasmissing,
			'hasDefault', atthasdef OR attidentity <> '',
			'readable', has_column_privilege(c.oid, attnum, 'SELECT') IS NOT FALSE) ORDER BY attnum)
		FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'key', (indkey::int2[])[0:indnkeyatts - 1], 'deferrable', NOT indimmediate,
	'constraint', (SELECT oid::int8 FROM pg_constraint
		WHERE conrelid = c.oid AND conindid = indexrelid AND contype IN ('p', 'u')),
	'routes', routes, 'partitions', partitions, 'places', places) ORDER BY nspname, relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN routed ON relid = c.oid
LEFT JOIN family ON root = c.oid
LEFT JOIN pg_index ON indrelid = c.oid
	AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
WHERE c.oid = ANY ((SELECT oids FROM wanted)::oid[]) AND relkind IN ('r', 'p') %[4]s`

// askedOrCovered leaves out the candidates that no publication has, and those whose changes arrive under the name of a
// root. It takes the OIDs that are wanted anyway.
const askedOrCovered = `AND (c.oid = ANY (%s) OR routes IS NOT NULL
	AND NOT routes::jsonb @> '[{"via_root": true, "inherited": true}]')`

// schemaRoutes adds FOR TABLES IN SCHEMA. A table's row in pg_depend is rewritten when it moves to another schema.
const schemaRoutes = `UNION ALL
	SELECT relid, pnpubid, 'schema ' || s.oid || ' since ' || d.xmin, path, NULL
	FROM lineage
	JOIN pg_depend d ON classid = 'pg_class'::regclass AND objid = ancestor AND refclassid = 'pg_namespace'::regclass
	JOIN pg_publication_namespace s ON pnnspid = refobjid`

// candidatesQuery selects the tables that the publications name, and all partitions. It takes the publications' names,
// and schemaCandidates.
const candidatesQuery = `SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence = 'p'
	AND (relispartition
		OR EXISTS (SELECT FROM pg_publication WHERE pubname IN (%[1]s) AND puballtables)
		OR oid IN (SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
			WHERE pubname IN (%[1]s)) %[2]s)`

const schemaCandidates = `OR relnamespace IN (SELECT pnnspid
	FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid WHERE pubname IN (%s))`
