package queries

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	generatorSeed  = flag.Uint64("seed", 1, "seed of the generated expressions")
	generatorCount = flag.Int("expressions", 2000, "number of generated expressions")
)

// kinds has the forms of each kind of expression, separated by semicolons. In a form, <kind> stands for an
// operand and <same> for one of the form's own kind. No divisor is zero, since either engine may skip an
// operand that does not matter.
var kinds = map[string]struct{ leaves, forms string }{
	"int": {"s; i; l; id; 0; 1; 2; (-3); 100; 7::int2; 9::int8; NULL::int",
		`<int> + <int>; <int> - <int>; <int> * <int>; <int> / nullif(<int>, 0); <int> % nullif(<int>, 0);
		- <int>; abs(<int>); <int> & <int>; <int> # <int>; <num>::int8; <float>::int8; <bool>::int; length(<text>);
		strpos(<text>, <text>);
		ascii(<text>); <date> - <date>; cardinality(<ints>); (<ints>)[<small>]; array_position(<ints>, <small>);
		<small>`},
	"small": {"id; s; 0; 1; 2; 3; (-1); (-2); NULL::int", `(<int> % 5)::int`},
	"num": {"n; loose; 0.0; 1.5; (-2.25); 0.001; 12345.6789; 1e10; NULL::numeric",
		`<num> + <num>; <num> - <int>; <num> * <num>; <int> * <num>;
		<num> / nullif(<num>, 0); <int> / nullif(<num>, 0); <num> % nullif(<num>, 0); - <num>; abs(<num>);
		round(<num>); round(<num>, <small>); trunc(<num>, <small>); ceil(<num>);
		floor(<num>); sign(<num>); sqrt(abs(<num>)); <num> ^ <small>; ln(abs(<num>) + 0.01); log(abs(<num>) + 0.5);
		exp(<num> % 50);
		abs(<num>) ^ abs(<num> % 3); <int>::numeric; <float>::numeric; <num>::numeric(30,2); <num>::text::numeric;
		coalesce(<num>, <int>); extract(<unit> FROM <ts>); extract(<unit> FROM <tz>); extract(<unit> FROM <span>);
		extract(epoch FROM <span>)`},
	"float": {"f; d; 0.5::float8; (-3)::real; 1e5::float8; NULL::float8",
		`<float> + <float>; <float> - <int>; <float> * <num>; <float> * <float>;
		<float> / nullif(<float>, 0); - <float>; abs(<float>); round(<float>); floor(<float>); trunc(<float>);
		sqrt(abs(<float>)); <num>::float8; <int>::real;
		<num>::real; <float>::real; date_part('<unit>', <ts>); <float> ^ <small>`},
	"text": {"x; vc; c; ''::text; 'l'::text; 'ab'::char(3); 'o W'::varchar; 'é '::text; NULL::text",
		`<text> || <text>; <text> || <num>; lower(<text>);
		upper(<text>); initcap(<text>); substr(<text>, <small>); substr(<text>, <small>, abs(<small>));
		left(<text>, <small>); right(<text>, <small>);
		lpad(<text>, <small> + 4, <text>); btrim(<text>, <text>); rtrim(<text>); replace(<text>, <text>, <text>);
		translate(<text>, <text>, <text>);
		split_part(<text>, <text>, 2); reverse(<text>); concat(<any>, <any>); <any>::text; <text>::char(3);
		<text>::varchar(2); <json> ->> <small>;
		<json> ->> 'b'; array_to_string(<ints>, <text>); to_json(<any>)::text; to_char(<num>, '99,990.099');
		to_char(<num>, 'FM9,999.99'); to_char(<num>, 'FM00.90'); to_char(<num>, '999')`},
	"bool": {"b; true; false; NULL::bool",
		`<bool> AND <bool>; <bool> OR <bool>; NOT <bool>; <bool> IS NOT TRUE; <any> IS NULL; <int> <op> <int>;
		<int> <op> <num>; <num> <op> <num>; <float> <op> <float>; <float> <op> <num>; <text> <op> <text>;
		<date> <op> <ts>; <ts> <op> <tz>;
		<date> <op> <tz>; <span> <op> <span>; <ints> <op> <ints>; <json> = <json>; <num> BETWEEN <int> AND <num>;
		<num> IN (<num>, <int>, 1.5);
		<text> NOT IN (<text>, 'ab', ''); <text> IS DISTINCT FROM <text>; <num> IS NOT DISTINCT FROM <num>;
		<text> LIKE '%' || replace(<text>, '\', '_');
		<text> ILIKE '_b%'; <text> ~ '^\w+$'; <int> <op> ANY (<ints>); <num> <op> ALL (<ints>); <ints> @> <ints>;
		<json> @> <json>;
		(<int>, <text>) <op> (<int>, <text>); <num> <op> ANY (SELECT loose FROM vals)`},
	"date": {"day; date '2020-02-29'; date '1999-12-31'; NULL::date",
		`<date> + <small>; <date> - <small>; <ts>::date; <tz>::date`},
	"ts": {"ts; timestamp '2025-03-09 02:30'; timestamp '2000-01-01'; NULL::timestamp",
		`<ts> + <span>; <date> - <span>; <date> + tm;
		date_trunc('<unit>', <ts>); <tz>::timestamp; <tz> AT TIME ZONE 'Europe/London'; <ts>::timestamp(1)`},
	"tz": {"tz; timestamptz '2026-03-07 07:30Z'; NULL::timestamptz",
		`<tz> + <span>; <tz> - <span>; date_trunc('<unit>', <tz>); <ts>::timestamptz;
		<date>::timestamptz; <ts> AT TIME ZONE 'Australia/Lord_Howe'`},
	"span": {"span; interval '1 day'; interval '-1 mon 36 h'; interval '0.5 s'; NULL::interval",
		`<span> + <span>; <span> - <span>; - <span>;
		<span> * <small>; <span> * 0.37; <span> / 7; <ts> - <ts>; <tz> - <tz>; age(<ts>, <ts>); age(<tz>, <tz>);
		justify_days(<span>);
		justify_hours(<span>); justify_interval(<span>); date_trunc('day', <span>)`},
	"ints": {"ints; '{1,2}'::int[]; '{}'::int[]; NULL::int[]",
		`ARRAY[<small>, <small>]::int[]; <ints> || <ints>; <ints> || <small>;
		array_remove(<ints>, <small>); (<ints>)[<small>:<small>]`},
	"json": {`jb; j::jsonb; '[1, {"b": 2}]'::jsonb; NULL::jsonb`,
		`<json> -> 'a'; <json> -> <small>; <json> || <json>; to_jsonb(<any>);
		jsonb_build_object('b', <any>); jsonb_build_array(<any>, <any>)`},
}

// formsOfAllKinds return one of their operands.
const formsOfAllKinds = `coalesce(<same>, <same>); nullif(<same>, <same>); CASE WHEN <bool> THEN <same> ELSE <same> END;
	CASE <num> WHEN <num> THEN <same> WHEN 0 THEN <same> END`

var (
	hole  = regexp.MustCompile(`<[a-z]+>`)
	words = map[string]string{
		"op": "=; <>; <; <=; >; >=", "unit": "year; quarter; month; week; day; hour; minute; second; century",
		"any": "int; num; float; text; bool; date; ts; tz; span; ints; json",
	}
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices string) string {
	all := strings.Split(choices, ";")
	return strings.TrimSpace(all[g.IntN(len(all))])
}

func (g generator) expression(kind string, depth int) string {
	if kind == "any" {
		kind = g.pick(words[kind])
	}
	form := g.pick(kinds[kind].forms)
	switch roll := g.IntN(20); {
	case depth == 0 || roll < 3:
		return g.pick(kinds[kind].leaves)
	case roll < 6:
		form = g.pick(formsOfAllKinds)
	case roll < 7 && kind != "json":
		form = g.pick("greatest(<same>, <same>); least(<same>, <same>)")
	}
	return "(" + hole.ReplaceAllStringFunc(form, func(name string) string {
		switch name = strings.Trim(name, "<>"); name {
		case "op", "unit":
			return g.pick(words[name])
		case "same":
			name = kind
		}
		return g.expression(name, depth-1)
	}) + ")"
}

func (g generator) query() string {
	e := g.expression("any", 1+g.IntN(4))
	return strings.ReplaceAll(g.pick(`SELECT id, @ FROM vals; SELECT id, @ FROM vals; SELECT id, @ FROM vals;
		SELECT id, @ FROM vals;
		SELECT count(*), count( @), min(id) FROM vals GROUP BY @;
		SELECT id, count(*) OVER (PARTITION BY @) FROM vals`), " @", " "+e)
}

func (o *oracle) compareGenerated(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*generatorSeed, 0))}
	answered := 0
	defer o.setZone(t, "UTC")
	for i := range *generatorCount {
		if i == *generatorCount/2 {
			o.setZone(t, "America/New_York")
		}
		if code, _, difference := o.compare(t, request{sql: g.query()}); difference != "" {
			t.Errorf("in zone %s: %s", o.zone, difference)
		} else if code == "" {
			answered++
		}
	}
	assert.Greater(t, answered, *generatorCount*9/10, "too many queries end in an error")
}
