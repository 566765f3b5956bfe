package postgres_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres"
)

// migrated follows the table t of a real server through a migration.
type migrated struct {
	*testing.T
	run        func(sql string)
	url        string
	publisher  source.Source
	checkpoint source.Checkpoint
	// table is as it was last saved.
	table source.Table

	link     source.Link
	reviewed source.Position
	diff     source.TableDiff
}

var migratedSlots atomic.Int32

// subscribe runs statements in an emptied database, and starts to follow the publication pub there.
func subscribe(t *testing.T, server *testbed.Postgres, schema string) *migrated {
	url := server.URL("postgres")
	m := &migrated{T: t, url: url, run: connect(t, url)}
	m.run("DROP PUBLICATION IF EXISTS pub; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	m.run(schema)
	publisher, err := postgres.New(source.Config{
		Connection:   m.url,
		Publications: []string{"pub"},
		Slot:         fmt.Sprint("migrated_", migratedSlots.Add(1)),
		Binary:       true,
		Streaming:    true,
		WholeRows:    true,
		KeepDropped:  true,
		ChangeLog:    true,
	})
	require.NoError(t, err)
	checkpoint, listing, err := publisher.Start(t.Context(), func(pgerror.Severity, *pgerror.Error) {},
		func(source.Checkpoint) error { return nil })
	require.NoError(t, err)
	m.publisher = publisher
	m.checkpoint = checkpoint
	m.table = listing.Tables[slices.IndexFunc(listing.Tables, func(t source.Table) bool { return t.Name == "t" })]
	m.table.Since = ""
	t.Cleanup(m.disconnect)
	return m
}

func (m *migrated) disconnect() {
	if m.link != nil {
		m.link.Close()
		m.link = nil
	}
}

// review runs each statement in a transaction of its own, and then reviews the table on a new link.
func (m *migrated) review(statements ...string) source.TableDiff {
	m.disconnect()
	for _, statement := range statements {
		m.run(statement)
	}
	link, err := m.publisher.Connect(m.Context(), m.checkpoint)
	require.NoError(m, err)
	m.link = link
	review, err := link.Review(m.Context(), []source.Table{m.table})
	require.NoError(m, err)
	m.reviewed = review.Position
	m.diff = review.Tables[0]
	return m.diff
}

// stream follows the reviewed table, runs some more statements, and spells the changes up to the present.
func (m *migrated) stream(inDoubt bool, statements ...string) ([]string, error) {
	table := m.diff.Table
	table.InDoubt = inDoubt
	m.link.Follow([]source.Table{table})
	for _, statement := range statements {
		m.run(statement)
	}
	until, err := m.link.Position(m.Context())
	require.NoError(m, err)
	ctx, cancel := context.WithTimeout(m.Context(), testbed.Patience)
	defer cancel()
	sink := &spellingSink{table: table, key: table.Key, until: until, done: cancel}
	source.FeedbackOf(m.link).RequestPosition()
	err = m.link.Stream(ctx, sink)
	if sink.reached < until {
		return sink.changes, err
	}
	return sink.changes, nil
}

// commit rechecks the table at the review's position, and saves it.
func (m *migrated) commit() error {
	m.table = m.diff.Table
	m.checkpoint = source.Checkpoint{Origin: m.link.Origin(m.reviewed), Position: m.reviewed}
	return m.recheck(m.reviewed)
}

func (m *migrated) recheck(upTo source.Position) error {
	updated, err := source.Recheck(m.Context(), m.link, upTo)
	if updated[0] != nil {
		m.table.Fingerprint = updated[0]
	}
	return err
}

// spell prints cells of some of the table's columns as JSON does, without the quotes.
func spell(table source.Table, columns []int, cells row.Row) string {
	var words []string
	for i, cell := range cells.Cells(nil) {
		if cell.IsUnchanged() {
			words = append(words, "unchanged")
			continue
		}
		object, err := row.Row(cell).JSON([]row.Column{{Name: "v", Type: table.Columns[columns[i]].Type}}, []int{0})
		if err != nil {
			return err.Error()
		}
		words = append(words, strings.ReplaceAll(string(object[len(`{"v":`):len(object)-1]), `"`, ""))
	}
	return strings.Join(words, "|")
}

// migration spells the reviewed table's migration.
func (m *migrated) migration() []string {
	table := m.diff.Table
	value := func(id int, cell row.Cell) string {
		return spell(table, []int{slices.Index(table.ColumnIDs, id)}, row.Row(cell))
	}
	var lines []string
	migration := m.diff.Migration
	for _, id := range slices.Sorted(maps.Keys(migration.Defaults)) {
		lines = append(lines, fmt.Sprintf("default %d %s", id, value(id, migration.Defaults[id])))
	}
	if migration.Labels != nil {
		lines = append(lines, fmt.Sprint("labels ", migration.Labels))
	}
	for i, region := range slices.Concat(migration.Emptied, migration.Refilled) {
		line := "refilled"
		if i < len(migration.Emptied) {
			line = "emptied"
		}
		for _, c := range region {
			line += fmt.Sprintf(" %d:", c.Column)
			for _, cell := range c.In {
				line += "=" + value(c.Column, cell)
			}
			if c.In == nil {
				line += value(c.Column, c.From) + ".." + value(c.Column, c.To)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// spellingSink spells each change, and calls done at a position.
type spellingSink struct {
	table          source.Table
	key            []int
	changes        []string
	reached, until source.Position
	done           func()
}

func (*spellingSink) Begin(context.Context, source.Transaction) error { return nil }

func (s *spellingSink) Change(change source.Change) error {
	if change.Operation == source.Rekey {
		var identity source.Identity
		err := json.Unmarshal(change.New, &identity)
		s.key = identity.Key
		s.changes = append(s.changes, fmt.Sprint("rekey ", s.key))
		return err
	}
	var all []int
	for i := range s.table.Columns {
		all = append(all, i)
	}
	line := []string{"insert", "update", "delete", "truncate"}[change.Operation]
	if len(change.OldKey) > 0 {
		line += " (" + spell(s.table, s.key, change.OldKey) + ")"
	}
	s.changes = append(s.changes, strings.TrimSpace(line+" "+spell(s.table, all, change.New)))
	return nil
}

func (s *spellingSink) Reach(position source.Position) {
	s.reached = position
	if position >= s.until {
		s.done()
	}
}

func (*spellingSink) NewSpool() source.Spool { return &bufferSpool{} }

type bufferSpool struct{ bytes.Buffer }

func (*bufferSpool) Spill() error { return nil }

func (*bufferSpool) Close() error { return nil }
