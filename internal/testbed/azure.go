package testbed

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	azureAccount = "serac"
	azureSecret  = "serac-test-secret"
	// azureVersion decides which fields a signature covers.
	azureVersion = "2020-10-02"
)

var azureKey = base64.StdEncoding.EncodeToString([]byte(azureSecret))

// Azure is Azurite's blob service.
type Azure struct{ address string }

// PointAzureAt sets the Azure variables of this process and its children to one account on loopback, with its key.
func PointAzureAt(t testing.TB, address string) {
	for name, value := range map[string]string{
		"AZURE_STORAGE_ACCOUNT": azureAccount, "AZURE_STORAGE_KEY": azureKey,
		"AZURE_STORAGE_SAS_TOKEN": "", "AZURE_STORAGE_CONNECTION_STRING": "",
		"AZURE_STORAGE_DOMAIN": address, "AZURE_STORAGE_PROTOCOL": "http", "AZURE_STORAGE_IS_LOCAL_EMULATOR": "true",
		// No managed identity or command-line tool is asked, and the variables name nobody.
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", "AZURE_TENANT_ID": "",
	} {
		t.Setenv(name, value)
	}
}

func startAzure(t testing.TB) *Azure {
	t.Helper()
	dir := t.TempDir()
	port := FreePorts(t, 1)[0]
	a := &Azure{fmt.Sprint("127.0.0.1:", port)}
	command := exec.Command(Program(t, "emulators", "azurite-blob"), "--blobHost", "127.0.0.1",
		"--blobPort", fmt.Sprint(port),
		"--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	command.Dir = dir
	command.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey)
	process := Start(t, command, filepath.Join(dir, "log"), func() bool {
		return status(t, http.MethodGet, a.endpoint()) != 0
	})
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	end := signatureEnd()
	mayCreate := signed(url.Values{
		"sp":  {"c"},
		"ss":  {"b"},
		"srt": {"c"},
		"se":  {end},
	}, azureAccount, "c", "b", "c", "", end, "", "", azureVersion, "")
	for _, container := range []string{"lake", "annex"} {
		require.Equal(t, http.StatusCreated,
			status(t, http.MethodPut, a.endpoint()+"/"+container+"?restype=container&"+mayCreate))
	}
	PointAzureAt(t, a.address)
	return a
}

func signatureEnd() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

// signed makes a shared access signature without the SDK, which every test would otherwise have to link.
func signed(query url.Values, fields ...string) string {
	mac := hmac.New(sha256.New, []byte(azureSecret))
	mac.Write([]byte(strings.Join(fields, "\n")))
	query.Set("sv", azureVersion)
	query.Set("sig", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return query.Encode()
}

func containerSignature(container string) string {
	const permissions = "racwdl"
	end := signatureEnd()
	return signed(url.Values{"sp": {permissions}, "sr": {"c"}, "se": {end}},
		permissions, "", end, "/blob/"+azureAccount+"/"+container, "", "", "", azureVersion, "c", "",
		"", "", "", "", "")
}

func (a *Azure) endpoint() string { return "http://" + a.address + "/" + azureAccount }

// ConnectionString has the account's key.
func (a *Azure) ConnectionString() string {
	return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s;",
		azureAccount, azureKey, a.endpoint())
}

// Warehouse is part of Cloud.
func (a *Azure) Warehouse(prefix string) string { return "azblob://lake/" + prefix }

// Origin is part of Cloud.
func (a *Azure) Origin(container string) string {
	return "abfss://" + container + "@" + azureAccount + ".dfs.core.windows.net"
}

// Vended is part of Cloud.
func (a *Azure) Vended(container string) map[string]string {
	return map[string]string{"adls.sas-token." + azureAccount + ".dfs.core.windows.net": containerSignature(container)}
}

// LimitTo is part of Cloud.
func (a *Azure) LimitTo(t testing.TB, container string) {
	t.Setenv("AZURE_STORAGE_KEY", "")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", containerSignature(container))
}
