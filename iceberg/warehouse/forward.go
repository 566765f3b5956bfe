// Package warehouse forwards to package iceberg until its code has moved here.
package warehouse

import "serac/iceberg"

// Warehouse is moving here.
type Warehouse = iceberg.Warehouse

// Open is moving here.
var Open = iceberg.OpenWarehouse

// IsLost is moving here.
var IsLost = iceberg.IsLost

// IsForbidden is moving here.
var IsForbidden = iceberg.IsForbidden
