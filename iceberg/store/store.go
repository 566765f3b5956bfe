// Package store opens the buckets of object stores, with Serac's own credentials or those that a catalog vends.
//
// S3 is built in. The other drivers register when they are imported, so that only the server links their large SDKs.
package store

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"
)

// Properties are settings and credentials under the names of Iceberg's FileIO.
type Properties = map[string]string

// Cloud is one kind of object store. An origin is how a bucket's locations begin, such as s3://lake.
type Cloud interface {
	// Origin returns the origin of the bucket in a warehouse's URL.
	Origin(warehouse *url.URL) (*url.URL, error)
	// Open sends each request through the lease, or with Serac's own credentials if that is nil. It is called for
	// each table and each renewal, so the buckets share their connections, and need no closing.
	Open(ctx context.Context, origin *url.URL, vended Properties, lease *Lease) (*blob.Bucket, error)
	// Credentials reports whether the properties have credentials for the origin, and their expiry if that is known.
	Credentials(origin *url.URL, vended Properties) (expires time.Time, found bool)
	// Classify returns a shorter text for a failure, or "", and its kind. That is fs.ErrNotExist, fs.ErrPermission,
	// ErrTooShort, outage.ErrUnavailable or nil. The codes of gocloud will not do: they take GCS's denials, Azure's DNS
	// failures and S3's redirects for missing files.
	Classify(err error) (brief string, kind error)
	// ReaderProperties tell another engine what locations leave out. They hold no credential.
	ReaderProperties(origin *url.URL) Properties
}

// Driver describes a Cloud.
type Driver struct {
	// New creates the driver's Cloud. The parameters are those of the warehouse's URL, or none if the warehouse is
	// elsewhere.
	New func(parameters url.Values) (Cloud, error)
	// Escaped are the characters that gocloud would rewrite in a key of this store alone.
	Escaped string
	// SmallParts is whether an upload's parts may have any size.
	SmallParts bool
	// CredentialsAdvice and AddressAdvice complete an error.
	CredentialsAdvice, AddressAdvice string
}

var drivers = map[string]*Driver{}

// Register makes a driver serve the URLs of these schemes. Call it from the driver's init function.
func Register(driver *Driver, schemes ...string) {
	for _, scheme := range schemes {
		drivers[scheme] = driver
	}
}

// Serves reports whether a driver has the scheme.
func Serves(scheme string) bool { return drivers[scheme] != nil }

// Clouds has one client for each kind of store. The zero value is ready for use.
type Clouds struct {
	mu     sync.Mutex
	clouds map[*Driver]Cloud
	home   *Bucket
}

func (c *Clouds) cloud(driver *Driver, parameters url.Values) (Cloud, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clouds == nil {
		c.clouds = map[*Driver]Cloud{}
	}
	if c.clouds[driver] == nil {
		cloud, err := driver.New(parameters)
		if err != nil {
			return nil, err
		}
		c.clouds[driver] = cloud
	}
	return c.clouds[driver], nil
}

// OpenHome opens the warehouse's bucket, before any other use. Its parameters hold for all buckets of that kind.
func (c *Clouds) OpenHome(ctx context.Context, warehouse *url.URL) (*Bucket, error) {
	home := &Bucket{driver: drivers[warehouse.Scheme]}
	// Azure's locations have the container where others would have a user.
	_, hasPassword := warehouse.User.Password()
	if hasPassword || warehouse.User != nil && !strings.HasPrefix(warehouse.Scheme, "abfs") {
		return nil, fmt.Errorf("its URL must not hold credentials; %s", home.driver.CredentialsAdvice)
	}
	if err := c.open(ctx, home, warehouse); err != nil {
		return nil, &failure{cause: err}
	}
	c.home = home
	return home, nil
}

func (c *Clouds) open(ctx context.Context, home *Bucket, warehouse *url.URL) error {
	parameters, err := url.ParseQuery(warehouse.RawQuery)
	if err != nil {
		return err
	}
	home.cloud, err = c.cloud(home.driver, parameters)
	if err != nil {
		return err
	}
	home.origin, err = home.cloud.Origin(warehouse)
	if err != nil {
		return err
	}
	home.Bucket, err = home.cloud.Open(ctx, home.origin, nil, nil)
	return err
}

// Split cuts a location after its origin.
func Split(location string) (origin, key string) {
	scheme, rest, _ := strings.Cut(location, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket, key
}
