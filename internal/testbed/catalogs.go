package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Catalog is an Iceberg catalog that is not Serac's catalog.db.
type Catalog struct {
	// URL is the value to pass as --catalog.
	URL string
	// Properties are PyIceberg's, as JSON, for the PyIceberg in Python.
	Properties, Python string
}

func newCatalog(t testing.TB, url, tool string, properties map[string]string) *Catalog {
	encoded, err := json.Marshal(properties)
	require.NoError(t, err)
	return &Catalog{URL: url, Properties: string(encoded), Python: Program(t, tool, "python3")}
}

// PostgresCatalog is the one in a database.
func PostgresCatalog(t testing.TB, url string) *Catalog {
	return newCatalog(t, url, "pyiceberg", map[string]string{
		"type":                "sql",
		"uri":                 strings.Replace(url, "postgres://", "postgresql+psycopg2://", 1),
		"init_catalog_tables": "false",
	})
}

// StartRESTCatalog starts Apache Iceberg's own REST server, which writes its metadata files to s3.
func StartRESTCatalog(t testing.TB, s3 *S3) *Catalog {
	dir := t.TempDir()
	port := FreePorts(t, 1)[0]
	command := exec.Command("java", "-XX:TieredStopAtLevel=1", "-cp", Program(t, "catalogs", "../jars/*"),
		filepath.Join(Root(), "regress", "catalogs", "restserver", "RestServer.java"), strconv.Itoa(port),
		filepath.Join(dir, "catalog.db"), s3.Endpoint)
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	process := Start(t, command, filepath.Join(dir, "log"), func() bool {
		return status(t, http.MethodGet, url+"/v1/config") == http.StatusOK
	})
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return newCatalog(t, url, "catalogs", map[string]string{"type": "rest", "uri": url})
}

// StartGlue starts moto's emulator. StartS3 must have set the credentials.
func StartGlue(t testing.TB) *Catalog {
	port := FreePorts(t, 1)[0]
	endpoint := fmt.Sprintf("http://127.0.0.1:%d", port)
	command := exec.Command(Program(t, "catalogs", "moto_server"), "--host", "127.0.0.1", "--port", strconv.Itoa(port))
	process := Start(t, command, filepath.Join(t.TempDir(), "log"), func() bool {
		return status(t, http.MethodGet, endpoint+"/moto-api/") != 0
	})
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return newCatalog(t, "glue://?region=us-east-1&endpoint="+endpoint, "catalogs",
		map[string]string{"type": "glue", "glue.endpoint": endpoint, "glue.region": "us-east-1"})
}
