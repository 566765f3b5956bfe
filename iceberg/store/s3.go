package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"serac/internal/outage"
)

func init() {
	Register(&Driver{
		New:               newS3,
		CredentialsAdvice: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or a role for the machine",
		AddressAdvice:     "check the region, endpoint and use_path_style in --warehouse, and that the store is up",
	}, "s3")
}

// s3Settings are Iceberg's names for gocloud's parameters.
var s3Settings = map[string]string{
	"endpoint":       "s3.endpoint",
	"use_path_style": "s3.path-style-access",
	"region":         "client.region",
}

type s3Cloud struct {
	parameters url.Values

	mu sync.Mutex
	// services has an entry for each query string, of which a catalog has few.
	services map[string]*s3Service
}

// s3Service is an endpoint, with Serac's own credentials.
type s3Service struct {
	client  *s3.Client
	options s3blob.Options
}

func newS3(given url.Values) (Cloud, error) {
	// Most reads are of ranges, which have no checksum, and the SDK would log that for each.
	parameters := url.Values{"response_checksum_validation": {"when_required"}}
	maps.Copy(parameters, given)
	return &s3Cloud{parameters: parameters, services: map[string]*s3Service{}}, nil
}

func (c *s3Cloud) Origin(warehouse *url.URL) (*url.URL, error) {
	return &url.URL{Scheme: "s3", Host: warehouse.Host}, nil
}

func (c *s3Cloud) service(ctx context.Context, origin *url.URL, vended Properties) (*s3Service, error) {
	parameters := maps.Clone(c.parameters)
	for parameter, property := range s3Settings {
		if value := cmp.Or(vended[property], vended["s3."+parameter]); value != "" {
			parameters.Set(parameter, value)
		}
	}
	query := parameters.Encode()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.services[query] == nil {
		var opener s3blob.URLOpener
		bucket, err := opener.OpenBucketURL(ctx, &url.URL{Scheme: "s3", Host: origin.Host, RawQuery: query})
		if err != nil {
			return nil, err
		}
		service := &s3Service{options: opener.Options}
		bucket.As(&service.client)
		// Gocloud's retryer hides AWS_MAX_ATTEMPTS from the SDK.
		environment, err := config.NewEnvConfig()
		if err != nil {
			return nil, err
		}
		service.client = s3.New(service.client.Options(), func(options *s3.Options) {
			options.RetryMaxAttempts = environment.RetryMaxAttempts
		})
		c.services[query] = service
	}
	return c.services[query], nil
}

func (c *s3Cloud) Open(ctx context.Context, origin *url.URL, vended Properties, lease *Lease) (*blob.Bucket, error) {
	service, err := c.service(ctx, origin, vended)
	if err != nil {
		return nil, err
	}
	client := service.client
	if lease != nil {
		options := client.Options()
		// The SDK would copy a client of its own type, and with it the pool of connections.
		options.HTTPClient = smithyhttp.ClientDoFunc(options.HTTPClient.Do)
		options.Credentials = aws.CredentialsProviderFunc(attemptsCredentials)
		options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
			return stack.Finalize.Insert(s3Lease{lease}, "Retry", middleware.After)
		})
		client = s3.New(options)
	}
	return s3blob.OpenBucket(ctx, client, origin.Host, &service.options)
}

// s3Lease comes before the signing of each attempt, and passes its properties on in the context.
type s3Lease struct{ lease *Lease }

func (s3Lease) ID() string { return "Lease" }

func (l s3Lease) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
) {
	unsigned, _ := in.Request.(*smithyhttp.Request)
	leaseErr := l.lease.Send(ctx, func(vended Properties) bool {
		request := unsigned.Clone()
		if err != nil && request.RewindStream() != nil {
			return false
		}
		out, metadata, err = next.HandleFinalize(context.WithValue(ctx, s3Lease{}, vended),
			middleware.FinalizeInput{Request: request})
		return s3Denies(err)
	})
	return out, metadata, cmp.Or(leaseErr, err)
}

func attemptsCredentials(ctx context.Context) (aws.Credentials, error) {
	vended, _ := ctx.Value(s3Lease{}).(Properties)
	return aws.Credentials{
		AccessKeyID:     vended["s3.access-key-id"],
		SecretAccessKey: vended["s3.secret-access-key"],
		SessionToken:    vended["s3.session-token"],
	}, nil
}

func (c *s3Cloud) Credentials(_ *url.URL, vended Properties) (time.Time, bool) {
	return Expiry(vended["s3.session-token-expires-at-ms"]), vended["s3.access-key-id"] != ""
}

func s3Reply(err error) (status int, code, message string) {
	if response, found := errors.AsType[*smithyhttp.ResponseError](err); found {
		status = response.HTTPStatusCode()
	}
	if reply, found := errors.AsType[smithy.APIError](err); found {
		code = reply.ErrorCode()
		message = reply.ErrorMessage()
	}
	return status, code, message
}

// S3 answers a stale session token with 400, and names no code in the reply to a HEAD.
func s3Denies(err error) bool {
	status, code, _ := s3Reply(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		code == "ExpiredToken" || code == "InvalidToken" || code == "TokenRefreshRequired" || code == "BadRequest"
}

func (c *s3Cloud) Classify(err error) (string, error) {
	status, code, message := s3Reply(err)
	brief := strings.TrimSuffix(code+": "+message, ": ")
	switch {
	case code == "NoSuchKey", code == "NoSuchBucket", code == "NotFound":
		return brief, fs.ErrNotExist
	case s3Denies(err):
		return brief, fs.ErrPermission
	case status == http.StatusRequestedRangeNotSatisfiable:
		return brief, ErrTooShort
	case outage.IsStatus(status):
		return "", outage.ErrUnavailable
	default:
		return "", nil
	}
}

func (c *s3Cloud) ReaderProperties(*url.URL) Properties {
	properties := Properties{}
	for parameter, property := range s3Settings {
		if value := c.parameters.Get(parameter); value != "" && !strings.ContainsAny(value, "@?") {
			properties[property] = value
		}
	}
	return properties
}
