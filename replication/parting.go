package replication

import (
	"log/slog"

	"serac/replication/apply"
	"serac/replication/source"
)

// parting is a copy that is put off for one batch, in which the table takes its changes from before a migration, for
// the sake of its change log. That batch marks it for the copy. Until then nothing is stored, and a new worker finds the same again.
type parting struct {
	reason string
	// until is the first transaction that is known to be in doubt.
	until source.Position
}

// planParting reports whether it has given a live table such a batch. It is told if the table could have one.
func (w *worker) planParting(session *apply.Session, t Table, reading source.TableDiff, mayPart bool) bool {
	p, decided := w.partings[t.Target]
	switch {
	case !mayPart:
		return false
	case decided:
	case reading.Unfit != nil:
		p = parting{reading.Unfit.Message + ".", source.Present}
	case reading.Outcome == source.Rewritten:
		p = parting{reading.Alteration, source.Present}
	default:
		return false
	}
	former := t.Source.WithoutRetired()
	w.partings[t.Target], former.Until = p, min(p.until, session.Reviewed)
	session.Plans, session.NotBefore = append(session.Plans, apply.Plan{Table: t, Now: former, Last: true}), session.Reviewed
	return true
}

// putOffCopy reports whether a stale table gets a last batch, or a shorter one than it has just tried.
func (w *worker) putOffCopy(plan apply.Plan, stale *source.Stale) bool {
	switch {
	case plan.MayPart && stale.Altered:
		w.partings[plan.Target] = parting{stale.Reason, source.Present}
	case stale.At != "":
		w.partings[plan.Target] = parting{w.partings[plan.Target].reason, stale.At}
	default:
		return false
	}
	w.putOff = true
	return true
}

func (w *worker) announceCopy(t Table, reason string) {
	slog.Warn("a table will be copied again", "subscription", w.name, "table", t.Target.String(), "reason", reason)
}
