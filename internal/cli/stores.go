package cli

// These register the object stores other than S3, which is built in.
import (
	_ "serac/iceberg/store/azure"
	_ "serac/iceberg/store/gcs"
)
