package iceberg

import (
	"serac/iceberg/layout"
	"serac/iceberg/schema"
)

// Filter has moved.
type Filter = layout.Filter

// NumberFields has moved.
var NumberFields = schema.NumberFields
