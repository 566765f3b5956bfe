package wal

import "slices"

// Precedes reports whether a transaction id is older than another. Ids wrap around at 32 bits.
func Precedes(xid, other uint32) bool { return int32(xid-other) < 0 }

// Visibility is an MVCC snapshot: it says which transactions had ended when a query ran.
type Visibility struct {
	Next    uint32
	Running []uint32
}

// VisibilityQuery returns the Visibility of its own transaction.
const VisibilityQuery = `SELECT json_build_object('next', pg_snapshot_xmax(s)::text::numeric % 4294967296,
	'running', (SELECT json_agg(x::text::numeric % 4294967296) FROM pg_snapshot_xip(s) x)) FROM pg_current_snapshot() s`

// Sees reports whether a transaction had ended.
func (v Visibility) Sees(xid uint32) bool {
	return Precedes(xid, v.Next) && !slices.Contains(v.Running, xid)
}
