package login

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestSSLCertFileIsNamedOnlyIfTheSystemLacksTheAuthority(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems do not read the variable")
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "system.pem")
	defer func(usual []string) { systemBundles = usual }(systemBundles)
	systemBundles = []string{bundle}
	t.Setenv("SSL_CERT_FILE", filepath.Join(t.TempDir(), "own.pem"))

	p := &profiles.Profile{Alias: "a", ServerURL: server.URL + "/mcp"}
	want.Equal(t, "warnings", len(strippedVariables(t.Context(), p)), 1)
	if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "warnings once the system has it", len(strippedVariables(t.Context(), p)), 0)
}
