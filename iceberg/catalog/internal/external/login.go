package external

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google"

	"serac/internal/outage"
)

// login proves to a catalog who is asking.
type login interface {
	authorize(request *http.Request, body []byte) error
	// forget drops a token that the catalog has turned down.
	forget()
}

// newLogin returns nil if the options ask for none. Base is the catalog's URL up to /v1.
func newLogin(ctx context.Context, base string, o options) (login, error) {
	kind := strings.ToLower(o["rest.auth.type"])
	if strings.EqualFold(o["rest.sigv4-enabled"], "true") {
		kind = "sigv4"
	}
	hasSecret := o["token"] != "" || o["credential"] != ""
	// Token sources keep their context for each renewal.
	lasting := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, httpClient)
	switch {
	case o["token"] != "" && o["credential"] != "", hasSecret && kind != "" && kind != "oauth2":
		return nil, errors.New(
			"the catalog's URL has two ways to log in; keep one of token, credential and rest.auth.type")
	case o["token"] != "":
		return &bearer{start: func() (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: strings.TrimPrefix(o["token"], "Bearer ")}), nil
		}}, nil
	case o["credential"] != "":
		grant := clientcredentials.Config{
			TokenURL:  cmp.Or(o["oauth2-server-uri"], base+"/oauth/tokens"),
			Scopes:    []string{cmp.Or(o["scope"], "catalog")},
			AuthStyle: oauth2.AuthStyleInParams,
		}
		if id, secret, hasID := strings.Cut(o["credential"], ":"); hasID {
			grant.ClientID = id
			grant.ClientSecret = secret
		} else {
			grant.ClientSecret = id
		}
		return &bearer{start: func() (oauth2.TokenSource, error) { return grant.TokenSource(lasting), nil }}, nil
	case kind == "google":
		return &bearer{start: func() (oauth2.TokenSource, error) {
			return google.DefaultTokenSource(lasting,
				cmp.Or(o["scope"], "https://www.googleapis.com/auth/cloud-platform"))
		}}, nil
	case kind == "sigv4":
		return newSignature(ctx, o["rest.signing-region"], cmp.Or(o["rest.signing-name"], "execute-api"))
	case kind == "" || kind == "none":
		return nil, nil
	default:
		return nil, errors.New(
			"the catalog's rest.auth.type must be none, sigv4, google, or oauth2 with a credential or a token")
	}
}

// bearer sends an OAuth2 token.
type bearer struct {
	start func() (oauth2.TokenSource, error)

	mu     sync.Mutex
	tokens oauth2.TokenSource
}

func (b *bearer) authorize(request *http.Request, _ []byte) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tokens == nil {
		if b.tokens, err = b.start(); err != nil {
			return err
		}
	}
	token, err := b.tokens.Token()
	// The error has the whole reply, which may repeat the secret.
	if denial, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		reply := denial.Response
		if !outage.IsStatus(reply.StatusCode) {
			return fmt.Errorf("%w the credentials: %s %s", ErrRefused, reply.Status, denial.ErrorCode)
		}
		got := response{status: reply.StatusCode, header: reply.Header}
		return newUnavailable(got, "its token service answers "+reply.Status)
	}
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	return nil
}

func (b *bearer) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens = nil
}

// signature signs requests with AWS Signature Version 4.
type signature struct {
	config  aws.Config
	service string
}

func newSignature(ctx context.Context, region, service string) (*signature, error) {
	loaded, err := loadAWSConfig(ctx, region)
	return &signature{config: loaded, service: service}, err
}

// loadAWSConfig finds the usual credentials, and the usual region unless it is given one.
func loadAWSConfig(ctx context.Context, region string) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return aws.Config{}, err
	}
	if loaded.Region == "" {
		return aws.Config{}, errors.New("the catalog needs an AWS region; set AWS_REGION")
	}
	return loaded, nil
}

func (s *signature) authorize(request *http.Request, body []byte) error {
	credentials, err := s.config.Credentials.Retrieve(request.Context())
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return v4.NewSigner().SignHTTP(request.Context(), credentials, request, hash, s.service,
		s.config.Region, time.Now())
}

// forget has nothing to do, since the SDK renews credentials before they end.
func (*signature) forget() {}
