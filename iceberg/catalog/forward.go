// Package catalog forwards to package iceberg until its code has moved here.
package catalog

import "serac/iceberg"

// Catalog is moving here.
type Catalog = iceberg.Catalog

// State is moving here.
type State = iceberg.View

// Revision is moving here.
type Revision = iceberg.Revision

// PendingCommit is moving here.
type PendingCommit = iceberg.PendingCommit

// PendingRevision is moving here.
type PendingRevision = iceberg.PendingRevision

// New is moving here.
var New = iceberg.NewCatalog

// IsRefusal is moving here.
var IsRefusal = iceberg.IsCatalogRefusal
