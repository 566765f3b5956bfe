package review

import (
	"cmp"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/setup"
)

// comparison matches a subscription's tables with those of one reading of the catalogs.
type comparison struct {
	config source.Config
	server client.Server
	now    catalog.Catalog
}

type tableName struct{ schema, name string }

// run gives each replica the published table that has its name. Only if there is none does a replica stay with its
// own table under a new name.
func (c comparison) run(tables []source.Table, before []*fingerprint.Table) (Result, error) {
	byOID := map[uint32]*catalog.Relation{}
	byName := map[tableName]*catalog.Relation{}
	for i := range c.now.Relations {
		r := &c.now.Relations[i]
		byOID[r.OID] = r
		if r.IsPublished() {
			byName[tableName{r.Schema, r.Name}] = r
		}
	}
	taken := map[*catalog.Relation]bool{}
	for _, table := range tables {
		taken[byName[tableName{table.Schema, table.Name}]] = true
	}

	result := Result{Visibility: c.now.Visibility}
	for i, table := range tables {
		diff := &Diff{
			TableDiff:  source.TableDiff{Table: table},
			Transition: fingerprint.Transition{Before: before[i], Now: before[i]},
			Former:     before[i],
		}
		named := byName[tableName{table.Schema, table.Name}]
		own := byOID[before[i].OID]
		var err error
		switch {
		case named != nil:
			diff, err = c.diff(before[i], *named)
		case own == nil:
			diff.Outcome = source.Dropped
		case !own.IsPublished():
			diff.Outcome = source.Unpublished
			diff.Unproved = c.mayHaveOtherValues(before[i], *own)
		case taken[own]:
			diff.Outcome = source.Superseding
		default:
			taken[own] = true
			diff, err = c.diff(before[i], *own)
		}
		if err != nil {
			return Result{}, err
		}
		result.Tables = append(result.Tables, diff)
	}
	for _, r := range c.now.Relations {
		if taken[byOID[r.OID]] || !r.IsPublished() {
			continue
		}
		diff, err := c.diff(nil, r)
		if err != nil {
			return Result{}, err
		}
		result.Joined = append(result.Joined, diff)
	}
	return result, nil
}

// mayHaveOtherValues looks at a table that is no longer published as its former routes would show it.
func (c comparison) mayHaveOtherValues(before *fingerprint.Table, r catalog.Relation) bool {
	r.Routes = before.Routes
	return fingerprint.MayHaveOtherValues(before, fingerprint.New(r, c.now.Types))
}

// diff compares a published table with a fingerprint, which is nil for a table that has joined.
func (c comparison) diff(before *fingerprint.Table, r catalog.Relation) (*Diff, error) {
	now := fingerprint.New(r, c.now.Types)
	d := &Diff{Transition: fingerprint.Transition{Before: before, Now: now}, Former: cmp.Or(before, now)}
	difference := fingerprint.Difference{Outcome: source.Rewritten}
	switch {
	case before == nil || before.OID != r.OID:
		difference.Alteration = "Another table has taken its name."
	case len(now.Columns) == 0:
		difference.Alteration = "It has lost its last column."
	default:
		now.OpenWriters = slices.DeleteFunc(slices.Clone(before.OpenWriters), c.now.Visibility.Sees)
		difference = fingerprint.Compare(before, now)
	}
	d.take(difference)
	if c.config.KeepDropped {
		d.Retired = fingerprint.Transition{Before: d.Former, Now: now}.Lost()
	}
	check := setup.Table{Relation: r, Fingerprint: now, Config: c.config, Server: c.server}
	for _, finding := range check.Findings() {
		switch {
		case !finding.Refuses && !finding.LeavesOut:
		case finding.Report.Code == pgerror.InsufficientPrivilege:
			d.Unreadable = finding.Report
		default:
			d.Unfit = finding.Report
		}
	}
	var err error
	d.Table, err = now.Describe(d.Retired)
	return d, err
}

func (d *Diff) take(difference fingerprint.Difference) {
	d.Outcome = difference.Outcome
	d.Alteration = difference.Alteration
	d.Migration = difference.Migration
	d.Rewrote = difference.Rewrote
	d.Suspicion = difference.Suspicion.Event
	d.Truncate = difference.Truncate
	d.Derived = difference.Derived
	if difference.Suspicion.Alone {
		d.SameIfTruncatedBy = difference.Suspicion.ClearedBy
	}
	if d.Outcome == source.Rewritten {
		d.Before = d.Now
	}
}
