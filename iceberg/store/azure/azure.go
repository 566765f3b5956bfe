// Package azure registers Azure's Blob Storage and Data Lake Storage with package store, as azblob:// and abfss://.
// Locations are always abfss://container@account.dfs.core.windows.net/path, and requests go to the blob endpoint.
package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"serac/iceberg/store"
	"serac/internal/outage"
)

func init() {
	store.Register(&store.Driver{
		New:     newCloud,
		Escaped: `\"#%?`,
		CredentialsAdvice: "set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING, " +
			"or sign in with Microsoft Entra",
		AddressAdvice: "check the storage account's name, and that Azure can be reached",
	}, "azblob", "abfss")
}

const publicDomain = "core.windows.net"

// cloud may have a key, a signature or a connection string for the warehouse's account. For all other access it
// signs in with Microsoft Entra.
type cloud struct {
	// service has no signature.
	service azureblob.ServiceURLOptions
	// home is the host of the warehouse's account as locations spell it, or empty.
	home                       string
	key, signature, connection string
	identity                   func() (*azidentity.DefaultAzureCredential, error)
}

func newCloud(parameters url.Values) (store.Cloud, error) {
	c := &cloud{
		service: *azureblob.NewDefaultServiceURLOptions(), key: os.Getenv("AZURE_STORAGE_KEY"),
		identity: sync.OnceValues(func() (*azidentity.DefaultAzureCredential, error) {
			return azidentity.NewDefaultAzureCredential(nil)
		}),
	}
	c.signature = strings.TrimPrefix(c.service.SASToken, "?")
	c.service.SASToken = ""
	if c.key == "" && c.signature == "" {
		c.connection = os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	}
	if err := c.readConnection(); err != nil {
		return nil, fmt.Errorf("AZURE_STORAGE_CONNECTION_STRING: %w", err)
	}
	for name := range parameters {
		var err error
		value := parameters.Get(name)
		switch name {
		case "storage_account":
			c.service.AccountName = value
		case "domain":
			c.service.StorageDomain = value
		case "protocol":
			c.service.Protocol = value
		case "localemu":
			c.service.IsLocalEmulator, err = strconv.ParseBool(value)
		default:
			err = errors.New("there are only storage_account, domain, protocol and localemu; " +
				"a signature belongs in AZURE_STORAGE_SAS_TOKEN")
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", name, err)
		}
	}
	c.home = cmp.Or(c.home, c.namedHost())
	return c, nil
}

// readConnection sets the account and the host from the connection string, if there is one. It finds the account in the
// endpoint, since a connection string need not name it otherwise.
func (c *cloud) readConnection() error {
	if c.connection == "" {
		return nil
	}
	client, err := container.NewClientFromConnectionString(c.connection, "c", nil)
	if err != nil {
		return err
	}
	endpoint, err := url.Parse(client.URL())
	if err != nil {
		return errors.New("its endpoint is not a valid URL")
	}
	if account, domain, isAzure := strings.Cut(endpoint.Host, ".blob."); isAzure {
		c.service.AccountName = account
		c.service.StorageDomain = "blob." + strings.TrimPrefix(domain, "privatelink.")
	} else if path := strings.Trim(strings.TrimSuffix(endpoint.Path, "c"), "/"); path != "" {
		c.service.AccountName = path
		c.service.StorageDomain = endpoint.Host
		c.service.Protocol = endpoint.Scheme
		c.service.IsLocalEmulator = true
	}
	c.home = c.namedHost()
	return nil
}

func (c *cloud) namedHost() string {
	if c.service.AccountName == "" {
		return ""
	}
	if domain := strings.ToLower(c.service.StorageDomain); azureblob.AllowedStorageDomains[domain] {
		return c.service.AccountName + ".dfs." + strings.TrimPrefix(domain, "blob.")
	}
	return c.service.AccountName + ".dfs." + publicDomain
}

func (c *cloud) Origin(warehouse *url.URL) (*url.URL, error) {
	if warehouse.Scheme == "abfss" {
		c.home = cmp.Or(c.home, warehouse.Host)
		return &url.URL{Scheme: "abfss", User: warehouse.User, Host: warehouse.Host}, nil
	}
	if c.home == "" {
		return nil, errors.New(
			"name the storage account, with azblob://container/prefix?storage_account=name or AZURE_STORAGE_ACCOUNT")
	}
	if c.namedHost() != c.home {
		return nil, errors.New(
			"AZURE_STORAGE_CONNECTION_STRING is for another account than the URL names; drop one of them")
	}
	return &url.URL{Scheme: "abfss", User: url.User(warehouse.Host), Host: c.home}, nil
}

// address returns a container's URL. Gocloud accepts only Azure's domains and loopback, so a catalog cannot lead a
// token astray.
func (c *cloud) address(origin *url.URL) (string, error) {
	account, domain, found := strings.Cut(origin.Host, ".dfs.")
	if !found || origin.User.Username() == "" {
		return "", fmt.Errorf("%s is not of the form abfss://container@account.dfs.%s", origin, publicDomain)
	}
	service := c.service
	service.AccountName = account
	if !service.IsLocalEmulator && (service.StorageDomain == "" || origin.Host != c.home) {
		service.StorageDomain = "blob." + domain
	}
	endpoint, err := azureblob.NewServiceURL(&service)
	return string(endpoint) + "/" + url.PathEscape(origin.User.Username()), err
}

func (c *cloud) client(origin *url.URL, lease *store.Lease) (*container.Client, error) {
	options := &container.ClientOptions{}
	// Serac has retries of its own, and the SDK's would take ten seconds.
	options.Retry.RetryDelay = 100 * time.Millisecond
	atHome := origin.Host == c.home
	if lease == nil && atHome && c.connection != "" {
		return container.NewClientFromConnectionString(c.connection, origin.User.Username(), options)
	}
	address, err := c.address(origin)
	switch {
	case err != nil:
		return nil, err
	case lease != nil:
		options.PerRetryPolicies = []policy.Policy{leased{lease, origin}}
		return container.NewClientWithNoCredential(address, options)
	case atHome && c.key != "":
		key, err := container.NewSharedKeyCredential(accountOf(origin), c.key)
		if err != nil {
			return nil, fmt.Errorf("AZURE_STORAGE_KEY: %w", err)
		}
		return container.NewClientWithSharedKeyCredential(address, key, options)
	case atHome && c.signature != "":
		return container.NewClientWithNoCredential(address+"?"+c.signature, options)
	}
	identity, err := c.identity()
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, identity, options)
}

func (c *cloud) Open(
	ctx context.Context, origin *url.URL, _ store.Properties, lease *store.Lease,
) (*blob.Bucket, error) {
	client, err := c.client(origin, lease)
	if err != nil {
		return nil, err
	}
	return azureblob.OpenBucket(ctx, client, nil)
}

func accountOf(origin *url.URL) string {
	account, _, _ := strings.Cut(origin.Host, ".")
	return account
}

func denies(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func (c *cloud) Classify(err error) (string, error) {
	refusal, found := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if found && refusal.RawResponse != nil {
		if status := refusal.RawResponse.StatusCode; denies(status) || status == http.StatusBadRequest {
			return "", fs.ErrPermission
		}
	}
	reply, found := errors.AsType[*azcore.ResponseError](err)
	if !found {
		return "", nil
	}
	// The SDK's text has the whole reply, which may repeat parts of a signature.
	brief := fmt.Sprintf("Azure answers %d %s",
		reply.StatusCode, cmp.Or(reply.ErrorCode, http.StatusText(reply.StatusCode)))
	switch {
	case bloberror.HasCode(err, bloberror.BlobNotFound, bloberror.ContainerNotFound):
		return brief, fs.ErrNotExist
	// A request without valid credentials is not told whether the container exists.
	case denies(reply.StatusCode), bloberror.HasCode(err, bloberror.ResourceNotFound, "PublicAccessNotPermitted"):
		return brief, fs.ErrPermission
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return brief, store.ErrTooShort
	case outage.IsStatus(reply.StatusCode):
		return brief, outage.ErrUnavailable
	default:
		return brief, nil
	}
}

func (c *cloud) ReaderProperties(origin *url.URL) store.Properties {
	properties := store.Properties{"adls.account-name": accountOf(origin)}
	if !strings.HasSuffix(origin.Host, publicDomain) {
		properties["adls.account-host"] = strings.Replace(origin.Host, ".dfs.", ".blob.", 1)
	}
	return properties
}
