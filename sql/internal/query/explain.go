package query

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/duck"
)

// ExplainOptions choose what a plan shows.
type ExplainOptions struct {
	// Estimates adds the rows that each step is expected to give.
	Estimates bool
	// Run also runs the query, and adds its rows and time.
	Run bool
}

// step is a node of DuckDB's plan.
type step struct {
	Name     string         `json:"name"`
	Children []step         `json:"children"`
	Details  map[string]any `json:"extra_info"`
}

// Explain returns the lines of a query's plan, and then how many files it reads of each table.
func (e *Engine) Explain(
	ctx context.Context,
	scope Scope,
	statement *pg_query.SelectStmt,
	parameterOIDs []uint32,
	arguments []Argument,
	options ExplainOptions,
) (lines []string, err error) {
	defer duck.Recover(&err)
	p, err := e.prepare(ctx, scope, statement, parameterOIDs, arguments)
	if err != nil {
		return nil, err
	}
	defer p.scans.release()
	plans, err := e.texts(ctx, "EXPLAIN (FORMAT json) "+p.sql, p.builder.Functions, 1)
	if err != nil {
		return nil, err
	}
	var steps []step
	if err := json.Unmarshal([]byte(plans[0]), &steps); err != nil {
		return nil, err
	}
	for _, root := range steps {
		lines = root.appendLines(lines, 0, options.Estimates)
	}
	for _, note := range p.scans.notes {
		lines = append(lines, note())
	}
	if !options.Run {
		return lines, nil
	}
	began := time.Now()
	count := 0
	err = e.forEachRow(ctx, p.sql, p.builder.Functions, 0, func([]any) { count++ })
	return append(lines, fmt.Sprint("Rows: ", count),
		fmt.Sprintf("Execution Time: %.3f ms", time.Since(began).Seconds()*1000)), err
}

// appendLines leaves out expressions, whose names are generated, and the steps that only compute them.
func (s step) appendLines(lines []string, depth int, estimates bool) []string {
	line := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(s.Name), "_", " "))
	if line != "projection" && line != "" {
		line = strings.ToUpper(line[:1]) + line[1:]
		if kind, isJoin := s.Details["Join Type"].(string); isJoin {
			line += " (" + strings.ToLower(kind) + ")"
		}
		if rows, has := s.Details["Estimated Cardinality"].(string); has && estimates {
			line += "  (rows=" + rows + ")"
		}
		if depth > 0 {
			line = strings.Repeat(" ", 6*depth-4) + "->  " + line
		}
		lines = append(lines, line)
		depth++
	}
	for _, child := range s.Children {
		lines = child.appendLines(lines, depth, estimates)
	}
	return lines
}
