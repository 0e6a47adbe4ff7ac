package chromatest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/testing/peers"
)

// Collections is the path of the default database's collections.
const Collections = "/api/v2/tenants/default_tenant/databases/default_database/collections"

// Start runs a real Chroma server on loopback, with its data in dir and telemetry
// off. It needs Node and npm. The server stops when stop is called or ctx ends.
func Start(ctx context.Context, dir string) (url string, stop func(), err error) {
	binding, ok := map[string]string{
		"linux/amd64": "linux-x64-gnu", "linux/arm64": "linux-arm64-gnu",
		"darwin/amd64": "darwin-x64", "darwin/arm64": "darwin-arm64", "windows/amd64": "win32-x64-msvc",
	}[runtime.GOOS+"/"+runtime.GOARCH]
	if !ok {
		return "", nil, fmt.Errorf("there is no Chroma server for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	binding = "chromadb-js-bindings-" + binding
	modules, err := peers.NPM(ctx, binding+"@1.0.5") // later ones need glibc 2.39
	if err != nil {
		return "", nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	free.Close()
	config := filepath.Join(dir, "chroma.yaml")
	settings := fmt.Sprintf("port: %d\nlisten_address: 127.0.0.1\npersist_path: %q\n", free.Addr().(*net.TCPAddr).Port, filepath.Join(dir, "data"))
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		return "", nil, err
	}

	ctx, kill := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "node", "-e", `require(process.argv[1]).cli(["chroma","run",process.argv[2]])`, filepath.Join(modules, binding), config)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "ANONYMIZED_TELEMETRY=False"}
	var output []byte
	var failure error
	ended := make(chan struct{})
	go func() {
		output, failure = cmd.CombinedOutput()
		close(ended)
	}()
	stop = func() { kill(); <-ended }

	url = "http://" + free.Addr().String()
	probe := rest.Client{Attempts: 1}
	defer time.AfterFunc(time.Minute, kill).Stop()
	for probe.Do(ctx, rest.Request{Method: http.MethodGet, URL: url + "/api/v2/heartbeat"}, nil) != nil {
		select {
		case <-ended:
			stop()
			return "", nil, fmt.Errorf("the Chroma server did not start (%w):\n%s", failure, output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return url, stop, nil
}

// Fill makes a collection anew on the server at url, writes records into it as
// the indexer does, and returns its id.
func Fill(ctx context.Context, url, name string, records []Record) (string, error) {
	client := rest.Client{Timeout: 2 * time.Minute}
	url += Collections
	if err := client.Do(ctx, rest.Request{What: "deleting the collection", Method: http.MethodDelete, URL: url + "/" + name}, nil); err != nil && rest.Status(err) != http.StatusNotFound {
		return "", err
	}
	var collection struct{ ID string }
	if err := client.Do(ctx, rest.Request{What: "creating the collection", Method: http.MethodPost, URL: url, Body: map[string]any{"name": name}}, &collection); err != nil {
		return "", err
	}
	for batch := range slices.Chunk(records, 1000) {
		body := map[string][]any{}
		for _, r := range batch {
			body["ids"] = append(body["ids"], r.ID)
			body["documents"] = append(body["documents"], r.Document)
			body["metadatas"] = append(body["metadatas"], r.Metadata)
			body["embeddings"] = append(body["embeddings"], Embed("passage: "+r.Document))
		}
		if err := client.Do(ctx, rest.Request{What: "writing records", Method: http.MethodPost, URL: url + "/" + collection.ID + "/upsert", Body: body}, nil); err != nil {
			return "", err
		}
	}
	return collection.ID, nil
}
