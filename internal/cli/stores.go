package cli

// The stores beside S3, which is built in.
import (
	_ "serac/iceberg/store/azure"
	_ "serac/iceberg/store/gcs"
)
