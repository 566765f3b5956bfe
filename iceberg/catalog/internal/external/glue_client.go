package external

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var errNotGlue = errors.New("the reply is not that of Glue")

func openGlue(ctx context.Context, address *url.URL, o options) (Connection, error) {
	if err := o.allow("region", "endpoint"); err != nil {
		return Connection{}, err
	}
	if !isGlueAddress(address) {
		return Connection{}, errors.New("write the catalog as glue://?region=eu-west-1, " +
			"or with an account's number as glue://123456789012?region=eu-west-1")
	}
	endpoint := cmp.Or(o["endpoint"], os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"))
	// The SDK's own complaint would repeat the URL, which may hold a secret.
	if endpoint != "" && !isHTTPAddress(endpoint) {
		return Connection{}, errors.New("the endpoint of Glue must be an http:// or https:// URL")
	}
	settings, err := loadAWSConfig(ctx, o["region"])
	if err != nil {
		return Connection{}, err
	}
	g := &glue{
		region:    settings.Region,
		catalogID: nilIfEmpty(address.Host),
		api: awsglue.New(awsglue.Options{
			Region:       settings.Region,
			Credentials:  markedCredentials{settings.Credentials},
			BaseEndpoint: nilIfEmpty(endpoint),
			HTTPClient:   bufferingClient{},
			// The SDK would repeat a write whose reply was lost, and report the conflict with its own first try.
			Retryer: aws.NopRetryer{},
		}),
	}
	return Connection{Catalog: g, Identity: strings.TrimSpace("glue " + g.region + " " + address.Host)}, nil
}

// isGlueAddress reports whether a URL has nothing between its scheme and its options but, at most, an account number.
func isGlueAddress(address *url.URL) bool {
	_, err := strconv.ParseUint(cmp.Or(address.Host, "0"), 10, 64)
	return err == nil && address.User == nil && address.Opaque == "" && strings.Trim(address.Path, "/") == ""
}

func isHTTPAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
}

func nilIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// bufferingClient gives the SDK the limits that requests to any catalog have. Since it reads each reply whole,
// one that breaks off is a failure of the connection, and not a malformed reply.
type bufferingClient struct{}

func (bufferingClient) Do(request *http.Request) (*http.Response, error) {
	got, err := fetch(request)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    got.status,
		Header:        got.header,
		Body:          io.NopCloser(bytes.NewReader(got.content)),
		ContentLength: int64(len(got.content)),
	}, nil
}

// markedCredentials marks its errors. They may hold the reply of a service such as STS, which must not pass for Glue's.
type markedCredentials struct{ provider aws.CredentialsProvider }

type credentialsError struct{ error }

func (m markedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := m.provider.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, credentialsError{err}
	}
	return credentials, nil
}

// glueAction is a method of the SDK's client.
type glueAction[In, Out any] func(context.Context, *In, ...func(*awsglue.Options)) (*Out, error)

// readGlue calls a Glue action with retries, so the action must be safe to repeat.
func readGlue[In, Out any](ctx context.Context, g *glue, action glueAction[In, Out], input *In) (*Out, error) {
	var output *Out
	err := g.retrier.retry(ctx, true, func() (err error) {
		output, err = action(ctx, input)
		return glueError(err)
	})
	return output, err
}

// writeGlue repeats an action only if Glue has said that it had no effect.
func writeGlue[In, Out any](ctx context.Context, g *glue, action glueAction[In, Out], input *In) error {
	return g.retrier.retry(ctx, false, func() error {
		_, err := action(ctx, input)
		return glueError(err)
	})
}

// glueError turns an error of the SDK into one of this package's classes.
func glueError(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[credentialsError](err); ok {
		return fmt.Errorf("ask the catalog: %w", failure.error)
	}
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return fmt.Errorf("ask the catalog: %w", unsent.Err)
	}
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || reply.HTTPStatusCode() == 0 {
		return fmt.Errorf("ask the catalog: %w", err)
	}
	got := response{status: reply.HTTPStatusCode(), header: reply.Response.Header}
	if got.status < http.StatusMultipleChoices {
		return errNotGlue
	}
	// A proxy's reply has no exception. The SDK then has either no code for it, or this one.
	const unknown = "UnknownError"
	exception, ok := errors.AsType[smithy.APIError](err)
	if !ok || exception.ErrorCode() == unknown {
		return classify(got, "", "")
	}
	return classify(got, exception.ErrorCode(), exception.ErrorMessage())
}
