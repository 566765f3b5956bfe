package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"regexp"
	"strings"

	"gocloud.dev/blob"
)

// ErrTooShort is a read that begins past the end of a file.
var ErrTooShort = errors.New("it is too short")

// Bucket is a bucket of a Cloud or, with nothing but the exported field, a local folder.
type Bucket struct {
	*blob.Bucket
	driver *Driver
	cloud  Cloud
	origin *url.URL
	// onDenial may be nil.
	onDenial func()
}

// Origin returns how the locations of a cloud's bucket begin.
func (b *Bucket) Origin() string { return b.origin.String() }

// ReaderProperties tell another engine what locations leave out. They hold no credential.
func (b *Bucket) ReaderProperties() Properties {
	if b.cloud == nil {
		return Properties{}
	}
	return b.cloud.ReaderProperties(b.origin)
}

// Gocloud rewrites these in every store.
var escaped = regexp.MustCompile(`[\x00-\x1f\x7f]|__0x[[:xdigit:]]+__`)

// CheckKey refuses a key that would be stored under another name, where no other engine would find the file.
func (b *Bucket) CheckKey(key string) error {
	part := escaped.FindString(key)
	if b.driver != nil {
		if i := strings.IndexAny(key, b.driver.Escaped); i >= 0 {
			part = key[i : i+1]
		}
	}
	if part != "" {
		return fmt.Errorf("the path %q has %q, which Iceberg readers would misread; choose another name", key, part)
	}
	return nil
}

// PartBytes returns the part size for a file of at most fileBytes. GCS's client allocates a whole part for any file.
func (b *Bucket) PartBytes(usual, fileBytes int) int {
	if b.driver != nil && b.driver.SmallParts && fileBytes < usual {
		return fileBytes + 1
	}
	return usual
}

// Explain must see every error of the bucket, its readers and its writers, except for the io.EOF at an end. The result
// holds no secret, and is fs.ErrNotExist only if the store has said so.
func (b *Bucket) Explain(err error) error {
	if err == nil || b.cloud == nil {
		return err
	}
	if ofLease, found := errors.AsType[*failure](err); found {
		return ofLease
	}
	brief, kind := b.cloud.Classify(err)
	if errors.Is(kind, fs.ErrPermission) && b.onDenial != nil {
		b.onDenial()
	}
	return &failure{kind: kind, brief: brief, cause: err}
}

// Advice returns the way out of an explained error that concerns the whole bucket.
func (b *Bucket) Advice(err error) string {
	switch {
	case b.cloud == nil:
		return "let Serac read and write that folder, or choose another with --warehouse"
	case errors.Is(err, fs.ErrNotExist):
		return "create the bucket or container, or correct --warehouse"
	case errors.Is(err, fs.ErrPermission):
		return "give Serac credentials that may read, write, list and delete there: " + b.driver.CredentialsAdvice
	default:
		return b.driver.AddressAdvice + "; for credentials, " + b.driver.CredentialsAdvice
	}
}

type failure struct {
	kind, cause error
	brief       string
}

// A URL's query may be a shared access signature, or the key to an upload.
var queries = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*[^\s":]`)

func (f *failure) Error() string {
	return queries.ReplaceAllString(strings.Join(strings.Fields(cmp.Or(f.brief, f.cause.Error())), " "), "$1")
}

// Is keeps a missing credentials file from passing for a lost file, and a broken connection for the end of one.
func (f *failure) Is(target error) bool {
	return target == f.kind || target != fs.ErrNotExist && target != io.EOF && errors.Is(f.cause, target)
}

func (f *failure) As(target any) bool { return errors.As(f.cause, target) }
