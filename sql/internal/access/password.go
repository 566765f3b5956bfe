package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/xdg-go/scram"

	"serac/internal/pgerror"
)

// Passwords are hashed with Postgres's factors.
const (
	ScramIterations = 4096
	SaltBytes       = 16
)

// maxCheckedIterations bounds the work of HasPassword. In a SCRAM login, that work is the client's.
const maxCheckedIterations = 1_000_000

// maxVerifierBytes is Postgres's limit.
const maxVerifierBytes = 512

// A verifier is stored in the form that Postgres gives it in pg_authid.
var (
	verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,8}):([^$]+)\$([^:]+):(.+)$`)
	md5Form      = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

// parseVerifier reads a SCRAM-SHA-256 verifier. It returns nil if the text is not one.
func parseVerifier(text string) *scram.StoredCredentials {
	parts := verifierForm.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	var decoded [3][]byte
	for i, encoded := range parts[2:] {
		var err error
		decoded[i], err = base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil
		}
	}
	iterations, err := strconv.Atoi(parts[1])
	if err != nil || len(decoded[1]) != sha256.Size || len(decoded[2]) != sha256.Size {
		return nil
	}
	return &scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(decoded[0]), Iters: iterations},
		StoredKey:  decoded[1],
		ServerKey:  decoded[2],
	}
}

func hashPassword(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Clients, too, take a password that SASLprep rejects as it is.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(factors)
}

func newVerifier(password string) (string, error) {
	salt := make([]byte, SaltBytes)
	rand.Read(salt)
	stored, err := hashPassword(password, scram.KeyFactors{Salt: string(salt), Iters: ScramIterations})
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s",
		stored.Iters, encode([]byte(stored.Salt)), encode(stored.StoredKey), encode(stored.ServerKey)), err
}

// SetPassword stores the role's verifier, given a password, a ready verifier, or "" for none. The role must not be
// shared yet.
func (r *Role) SetPassword(password string) (err error) {
	switch ready := parseVerifier(password) != nil; {
	case md5Form.MatchString(password):
		return pgerror.New(pgerror.FeatureNotSupported, "MD5 passwords are not supported").
			WithHint("Give the password itself, or a SCRAM-SHA-256 verifier.")
	case ready && len(password) > maxVerifierBytes:
		return pgerror.New(pgerror.ProgramLimitExceeded, "encrypted password is too long").
			WithDetail("It may have at most %d bytes.", maxVerifierBytes)
	case ready || password == "":
		r.verifier = password
	default:
		r.verifier, err = newVerifier(password)
	}
	return err
}

// Credentials returns what a login is checked against, or nil if there is no password or it has expired.
func (r *Role) Credentials(now time.Time) *scram.StoredCredentials {
	if r.ValidUntil != nil && r.ValidUntil.Before(now) {
		return nil
	}
	return parseVerifier(r.verifier)
}

// HasPassword checks a password that came as it is. It takes as long for a nil role, and says no.
func (r *Role) HasPassword(password string, now time.Time) bool {
	stored := &scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: rand.Text(), Iters: ScramIterations}}
	if r != nil {
		if own := r.Credentials(now); own != nil && own.Iters <= maxCheckedIterations {
			stored = own
		}
	}
	given, err := hashPassword(password, stored.KeyFactors)
	return err == nil && subtle.ConstantTimeCompare(given.StoredKey, stored.StoredKey) == 1
}

// PasswordDigest changes whenever the password is set.
func (r *Role) PasswordDigest() string {
	digest := sha256.Sum256([]byte(r.verifier))
	return base64.StdEncoding.EncodeToString(digest[:SaltBytes])
}
