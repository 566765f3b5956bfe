package testbed

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
)

// The static credentials of the S3 server.
const (
	S3AccessKey = "serac-test"
	S3SecretKey = "serac-test-secret"
)

// AWSVariables confine the SDKs to those credentials. If TestMain sets them, StartS3 needs no t.Setenv, and so
// works in parallel tests.
var AWSVariables = map[string]string{
	"AWS_ACCESS_KEY_ID":           S3AccessKey,
	"AWS_SECRET_ACCESS_KEY":       S3SecretKey,
	"AWS_SESSION_TOKEN":           "",
	"AWS_REGION":                  "us-east-1",
	"AWS_EC2_METADATA_DISABLED":   "true",
	"AWS_CONFIG_FILE":             os.DevNull,
	"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
}

// S3KeyFor returns an access key that may use the one bucket, "lake" or "annex". Its secret is S3SecretKey.
func S3KeyFor(bucket string) string { return "only-" + bucket }

// S3 is a SeaweedFS server with the bucket "lake".
type S3 struct {
	Endpoint string
	filer    string
}

// StartS3 starts the server, and points this process's AWS settings, and its children's, at it alone.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	SkipIfShort(t) // before t.Setenv, which panics in a parallel test
	dir := t.TempDir()
	for name, value := range AWSVariables {
		if current, set := os.LookupEnv(name); !set || current != value {
			t.Setenv(name, value)
		}
	}
	identity := func(key, actions string) string {
		return fmt.Sprintf(`{"name": %q, "actions": [%s], "credentials": [{"accessKey": %[1]q, "secretKey": %[3]q}]}`,
			key, actions, S3SecretKey)
	}
	identities := `{"identities": [` + identity(S3AccessKey, `"Admin", "Read", "Write", "List"`)
	for _, bucket := range []string{"lake", "annex"} {
		identities += ", " + identity(S3KeyFor(bucket), fmt.Sprintf(`"Read:%s", "Write:%[1]s", "List:%[1]s"`, bucket))
	}
	identities += "]}"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=1000",
		"-master.peers=none", "-master.electionTimeout=500ms", "-master.heartbeatInterval=100ms",
		"-volume.max=100", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
	}
	ports := FreePorts(t, 8)
	for i, service := range []string{"s3", "filer", "master", "volume"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[i]),
			fmt.Sprintf("-%s.port.grpc=%d", service, ports[4+i]))
	}
	command := exec.Command(Program(t, "seaweedfs", "weed"), args...)
	command.Dir = dir
	s := &S3{
		Endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports[0]),
		filer:    fmt.Sprintf("http://127.0.0.1:%d", ports[1]),
	}
	// A file written through the filer makes the bucket, and proves that a volume is there.
	process := Start(t, command, filepath.Join(dir, "log"), func() bool {
		return status(t, http.MethodPut, s.filer+"/buckets/lake/ready") == http.StatusCreated && s.takesWrites(t)
	})
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return s
}

// takesWrites tries one through the S3 gateway, which answers requests some seconds before it can store anything.
func (s *S3) takesWrites(t testing.TB) bool {
	request := newRequest(t, http.MethodPut, s.Endpoint+"/lake/ready")
	const payload = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", payload)
	credentials := aws.Credentials{AccessKeyID: S3AccessKey, SecretAccessKey: S3SecretKey}
	require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), credentials, request, payload, "s3", "us-east-1", time.Now()))
	return statusOf(request) == http.StatusOK
}

// AddAnnex makes a second bucket, "annex".
func (s *S3) AddAnnex(t testing.TB) {
	require.Equal(t, http.StatusCreated, status(t, http.MethodPut, s.filer+"/buckets/annex/ready"))
}

func status(t testing.TB, method, url string) int { return statusOf(newRequest(t, method, url)) }

func newRequest(t testing.TB, method, url string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, url,
		strings.NewReader(strings.Repeat("ready", 1000)))
	require.NoError(t, err)
	return request
}

// statusOf returns 0 if there is no response.
func statusOf(request *http.Request) int {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// Warehouse returns the URL of a prefix in the bucket.
func (s *S3) Warehouse(prefix string) string {
	return fmt.Sprintf("s3://lake/%s?endpoint=%s&use_path_style=true&region=us-east-1", prefix, s.Endpoint)
}

// Origin is part of Cloud.
func (s *S3) Origin(bucket string) string { return "s3://" + bucket }

// Vended is part of Cloud.
func (s *S3) Vended(bucket string) map[string]string {
	return map[string]string{
		"s3.access-key-id": S3KeyFor(bucket), "s3.secret-access-key": S3SecretKey,
		"s3.endpoint": s.Endpoint, "s3.path-style-access": "true", "client.region": "us-east-1",
	}
}

// LimitTo is part of Cloud.
func (s *S3) LimitTo(t testing.TB, bucket string) { t.Setenv("AWS_ACCESS_KEY_ID", S3KeyFor(bucket)) }
