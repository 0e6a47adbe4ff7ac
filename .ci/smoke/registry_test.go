//go:build linux

package smoke

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

const registryToken = "publisher"

// A registry is as much of an npm registry as publishing and installing need. It
// holds one version of each package, and asks no other registry for anything.
type registry struct {
	*httptest.Server

	mu        sync.Mutex
	files     map[string][]byte // documents and tarballs, by path
	published []string
	downloads map[string]bool
}

func newRegistry(t *testing.T) *registry {
	r := &registry{files: map[string][]byte{}, downloads: map[string]bool{}}
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /", r.put)
	routes.HandleFunc("GET /", r.get)
	r.Server = httptest.NewServer(routes)
	t.Cleanup(r.Close)
	return r
}

func (r *registry) put(w http.ResponseWriter, req *http.Request) {
	var upload struct {
		Name        string                           `json:"name"`
		Tags        json.RawMessage                  `json:"dist-tags"`
		Versions    json.RawMessage                  `json:"versions"`
		Attachments map[string]struct{ Data []byte } `json:"_attachments,omitempty"`
	}
	err := json.NewDecoder(req.Body).Decode(&upload)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case req.Header.Get("Authorization") != "Bearer "+registryToken:
		w.WriteHeader(http.StatusUnauthorized)
	case r.files[req.URL.Path] != nil:
		w.WriteHeader(http.StatusConflict)
	default:
		for name, tarball := range upload.Attachments {
			r.files[req.URL.Path+"/-/"+name] = tarball.Data
		}
		upload.Attachments = nil
		r.files[req.URL.Path], _ = json.Marshal(upload) // it was just decoded
		r.published = append(r.published, upload.Name)
		w.WriteHeader(http.StatusCreated)
	}
}

func (r *registry) get(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	file := r.files[req.URL.Path]
	if name, _, isTarball := strings.Cut(req.URL.Path[1:], "/-/"); isTarball && file != nil {
		r.downloads[name] = true
	}
	r.mu.Unlock()
	if file == nil {
		http.NotFound(w, req)
		return
	}
	_, _ = w.Write(file) // the client reports what it did not get
}

// history returns the packages that were published, in order, and those that were downloaded.
func (r *registry) history() (published []string, downloaded map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published, maps.Clone(r.downloads)
}
