package worker

import (
	"serac/replication/apply"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// drain puts off the copy that a migration needs by one batch. In that batch the table takes its changes from before
// the migration, in its old shape, so that its change log has them. The same batch marks it for the copy. Until then
// nothing is stored, and a new worker finds the same again.
type drain struct {
	// reason is why the table needs a copy.
	reason string
	// until is the first transaction that is known to be in doubt.
	until source.Position
}

// planDrain reports whether it has given a table such a batch, if the table needs one.
func (p *planner) planDrain(session *apply.Session, t subscription.Table, diff source.TableDiff) bool {
	d, decided := p.drains[t.Target]
	switch {
	case decided:
	case diff.Unfit != nil:
		d = drain{diff.Unfit.Message + ".", source.Present}
	case diff.Outcome == source.Rewritten:
		d = drain{diff.Alteration, source.Present}
	default:
		return false
	}
	p.drains[t.Target] = d
	former := t.Source.WithoutRetired()
	former.Until = min(d.until, session.Plan.Reviewed)
	planLastBatch(session, t, former)
	return true
}

// drainFirst reports whether a stale table gets such a batch before its copy, or a shorter one than it has just tried.
func (p *planner) drainFirst(plan replica.Plan, stale *source.Stale) bool {
	switch {
	case plan.MayDrain && stale.Altered:
		p.drains[plan.Target] = drain{stale.Reason, source.Present}
	case stale.At != "":
		p.drains[plan.Target] = drain{p.drains[plan.Target].reason, stale.At}
	default:
		return false
	}
	p.drainsChanged = true
	return true
}
