package fake

import (
	"maps"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
)

func anyRow(uint32) bool { return true }

// alter commits a migration. What edit writes is not in the stream.
func (d *Database) alter(table string, edit func(*relation, *transaction) []Write) {
	d.change(func() {
		d.flush()
		d.reveal(table, anyRow)
		t := &transaction{unlogged: true, alters: table}
		d.commit(t, edit(d.tables[table], t))
		t.defined = d.tables[table].definition
	})
}

func (d *Database) redefine(table string, edit func(*definition)) {
	d.alter(table, func(r *relation, _ *transaction) []Write {
		edit(&r.definition)
		return nil
	})
}

// Create makes a table.
func (d *Database) Create(table string) {
	d.change(func() {
		d.tables[table] = &relation{rows: records{}}
		d.commit(&transaction{}, nil)
	})
}

// AddColumn leaves a table Evolved. The column is NULL in all rows.
func (d *Database) AddColumn(table string) { d.addColumn(table, nullColumn) }

// AddDefault leaves a table Migrated. The column has a constant in the present rows, and other values in later ones.
func (d *Database) AddDefault(table string) { d.addColumn(table, defaultColumn) }

// AddEnum is AddDefault for a column of labels.
func (d *Database) AddEnum(table string) { d.addColumn(table, enumColumn) }

func (d *Database) addColumn(table string, kind rune) {
	d.redefine(table, func(t *definition) { t.Added += string(kind) })
}

// Relabel renames all labels of a table's enums, which leaves it Migrated if it has any.
func (d *Database) Relabel(table string) { d.redefine(table, func(t *definition) { t.Relabels++ }) }

// Suspect has the next review report a suspicion.
func (d *Database) Suspect(table string) { d.redefine(table, func(t *definition) { t.Suspicions++ }) }

// Repack gives all rows new places, which outdates the ranges that go by those. A review finds no change.
func (d *Database) Repack(table string) {
	d.alter(table, func(r *relation, _ *transaction) []Write { return r.rewrite(table, nil) })
}

// Rewrite is Repack for a table that a review then finds Rewritten.
func (d *Database) Rewrite(table string) {
	d.alter(table, func(r *relation, t *transaction) []Write {
		r.Rewrites++
		t.spoils = table
		return r.rewrite(table, nil)
	})
}

// Recompute is Rewrite with a new n for each row. A review names that column.
func (d *Database) Recompute(table string, using func(id, n uint32) uint32) {
	d.alter(table, func(r *relation, t *transaction) []Write {
		r.Recomputations++
		t.spoils = table
		return r.rewrite(table, using)
	})
}

func (r *relation) rewrite(table string, using func(id, n uint32) uint32) (writes []Write) {
	r.layout++
	for _, id := range slices.Sorted(maps.Keys(r.rows)) {
		write := Write{Table: table, ID: id, N: r.rows[id].n}
		if using != nil {
			write.N = using(id, write.N)
		}
		writes = append(writes, write)
	}
	return writes
}

// refill is the exchange of the partition of some ids, by a transaction of the log.
type refill struct {
	from, to    uint32
	transaction int
}

func (r refill) holds(id uint32) bool { return r.from <= id && id < r.to }

// Refill exchanges the partition of the ids from one up to another, which leaves the table Migrated. Without rows it
// drops the partition. Rows outside of it are left out.
func (d *Database) Refill(table string, from, to uint32, rows Rows) {
	d.alter(table, func(r *relation, _ *transaction) (writes []Write) {
		region := refill{from, to, len(d.log)}
		r.Refills++
		r.refills = append(r.refills, region)
		for _, id := range slices.Sorted(maps.Keys(r.rows)) {
			writes = append(writes, Delete(table, id))
		}
		for _, id := range slices.Sorted(maps.Keys(rows)) {
			writes = append(writes, Set(table, id, rows[id]))
		}
		return slices.DeleteFunc(writes, func(w Write) bool { return !region.holds(w.ID) })
	})
}

// diff tells what has become of a table since it had a definition. The caller has the lock.
func (d *Database) diff(before definition, now schema) source.TableDiff {
	diff := source.TableDiff{Table: now.describe()}
	migration := d.migration(before, now)
	migrated := len(migration.Defaults)+len(migration.Labels)+len(migration.Emptied)+len(migration.Refilled) > 0
	switch {
	case now.rewrites() != before.rewrites():
		diff.Outcome = source.Rewritten
		diff.Alteration = "It was rewritten."
		if now.Rewrites == before.Rewrites && !migrated {
			diff.Rewrote = []int{nColumn}
		}
	case migrated:
		diff.Outcome = source.Migrated
		diff.Alteration = "It was migrated."
		diff.Migration = migration
	case now.Added != before.Added:
		diff.Outcome = source.Evolved
		diff.Alteration = "A column was added."
	}
	if now.Suspicions != before.Suspicions {
		diff.Suspicion = "Something has happened."
	}
	return diff
}

func (d *Database) migration(before definition, now schema) source.Migration {
	m := source.Migration{Defaults: map[int]row.Cell{}, Labels: map[int]map[string]string{}}
	defaults := now.pack(&record{}).Cells(nil)
	for i, kind := range now.Added {
		number := firstAdded + i
		id := number + 1
		switch {
		case i >= len(before.Added) && kind != nullColumn:
			m.Defaults[id] = defaults[number]
		case kind == enumColumn && now.Relabels != before.Relabels:
			m.Labels[id] = map[string]string{}
			for value := range uint32(enumValues) {
				m.Labels[id][before.label(value)] = now.label(value)
			}
		}
	}
	for _, r := range d.tables[now.name].refills[before.Refills:] {
		region := source.Region{{Column: idColumn, From: row.Cell(Pack(r.from)), To: row.Cell(Pack(r.to))}}
		if d.hasHadRows(now.name, r) {
			m.Refilled = append(m.Refilled, region)
		} else {
			m.Emptied = append(m.Emptied, region)
		}
	}
	return m
}

// hasHadRows reports whether a partition has had any since it was exchanged.
func (d *Database) hasHadRows(table string, r refill) bool {
	fills := func(e effect) bool { return e.table == table && e.new != nil && r.holds(e.new.id) }
	return slices.ContainsFunc(d.log[r.transaction:], func(t *transaction) bool {
		return slices.ContainsFunc(t.effects, fills)
	})
}
