package iceberg

import (
	"cmp"
	"strings"
)

const (
	changeLogSuffix = "__changes"
	// ChangeLogProperty marks a change log. It has the id of the table whose changes it holds, and whose grants it
	// shares.
	ChangeLogProperty = "serac.change-log-of"
)

// Name names a table in the catalog.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// Compare orders names by namespace, and then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Table, other.Table))
}

// ChangeLog names the table's change log.
func (n Name) ChangeLog() Name { return Name{n.Namespace, n.Table + changeLogSuffix} }

// Logged undoes ChangeLog, if the name has that form.
func (n Name) Logged() (_ Name, ok bool) {
	n.Table, ok = strings.CutSuffix(n.Table, changeLogSuffix)
	return n, ok
}
