package gcs

import (
	"io/fs"
	"testing"

	"cloud.google.com/go/storage"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"

	"serac/iceberg/store"
	"serac/internal/outage"
)

func TestFailuresAreClassified(t *testing.T) {
	for status, wanted := range map[int]error{
		403: fs.ErrPermission, 404: nil, 416: store.ErrTooShort, 503: outage.ErrUnavailable,
	} {
		_, kind := new(cloud).Classify(&googleapi.Error{Code: status})
		require.Equal(t, wanted, kind, status)
	}
	_, kind := new(cloud).Classify(storage.ErrObjectNotExist)
	require.Equal(t, fs.ErrNotExist, kind)
}

func TestAnEmulatorsSecretIsNotPassedToReaders(t *testing.T) {
	require.NotEmpty(t, (&cloud{emulator: "http://127.0.0.1:1"}).ReaderProperties(nil))
	require.Empty(t, (&cloud{emulator: "http://user:secret@127.0.0.1:1"}).ReaderProperties(nil))
}
