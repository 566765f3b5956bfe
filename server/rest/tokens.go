package rest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"serac/sql"
)

const (
	tokenLife = time.Hour
	// tokenPurpose keeps anything else that the key has sealed from passing for a token.
	tokenPurpose = "REST token"
	maxFormBytes = 16 << 10

	credentialsGrant = "client_credentials"
	// Iceberg's Java client renews a token by exchanging it.
	exchangeGrant = "urn:ietf:params:oauth:grant-type:token-exchange"
)

// token is sealed with the key, so the server keeps no state for it.
type token struct {
	Visitor sql.Visitor
	Expires time.Time
}

func (c *catalog) seal(t token) (string, error) {
	encoded, err := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(c.key.Seal(string(encoded), tokenPurpose)), err
}

func (c *catalog) unseal(text string) (sql.Visitor, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return sql.Visitor{}, sql.ErrNotAdmitted
	}
	var t token
	encoded, err := c.key.Open(sealed, tokenPurpose)
	if err != nil || json.Unmarshal([]byte(encoded), &t) != nil || time.Now().After(t.Expires) {
		return sql.Visitor{}, sql.ErrNotAdmitted
	}
	return t.Visitor, nil
}

func (c *catalog) bearer(r *http.Request) (sql.Visitor, error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return sql.Visitor{}, sql.ErrNotAdmitted
	}
	return c.unseal(text)
}

func (c *catalog) issueToken(w http.ResponseWriter, r *http.Request) {
	reject := func(status int, code, description string) {
		respond(w, status, map[string]string{"error": code, "error_description": description})
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if r.ParseForm() != nil {
		reject(http.StatusBadRequest, "invalid_request", "The body must be a URL-encoded form of at most 16 kB.")
		return
	}
	if grant := r.PostForm.Get("grant_type"); grant != credentialsGrant && grant != exchangeGrant {
		reject(http.StatusBadRequest, "unsupported_grant_type", "Use client_credentials, with a role and its password.")
		return
	}
	sealed, err := c.newToken(r)
	switch {
	case errors.Is(err, sql.ErrNotAdmitted):
		reject(http.StatusUnauthorized, "invalid_client",
			"The credential must be role:password, of a role that may log in to Serac.")
	case err != nil:
		fail(w, r, err)
	default:
		respond(w, http.StatusOK, map[string]any{
			"access_token": sealed, "token_type": "bearer", "expires_in": int(tokenLife.Seconds()),
			"issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
		})
	}
}

func (c *catalog) newToken(r *http.Request) (string, error) {
	visitor, err := c.identify(r)
	if err != nil {
		return "", err
	}
	return c.seal(token{visitor, time.Now().Add(tokenLife)})
}

// identify finds the role that asks for a token. It prefers a credential to an old token, which may have expired.
func (c *catalog) identify(r *http.Request) (sql.Visitor, error) {
	ctx := r.Context()
	form := r.PostForm
	name, password, inHeader := r.BasicAuth()
	switch {
	case inHeader:
		// OAuth2 has both parts URL-encoded here, and Iceberg's clients send them as they are.
		visitor, err := c.database.CheckPassword(ctx, name, password)
		decodedName, nameErr := url.QueryUnescape(name)
		decodedPassword, passwordErr := url.QueryUnescape(password)
		if err == nil || nameErr != nil || passwordErr != nil {
			return visitor, err
		}
		return c.database.CheckPassword(ctx, decodedName, decodedPassword)
	case form.Get("grant_type") == credentialsGrant:
		return c.database.CheckPassword(ctx, form.Get("client_id"), form.Get("client_secret"))
	}
	visitor, err := c.unseal(form.Get("subject_token"))
	if err != nil {
		return visitor, err
	}
	return visitor, c.database.Visit(ctx, visitor, func(sql.Listing) error { return nil })
}
