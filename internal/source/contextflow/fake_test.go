package contextflow_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const (
	token = "s3cr3t/to ken?#"
	route = "/context/s3cr3t%2Fto%20ken%3F%23"
)

type object = map[string]any

// An edition is one of the two accounts of the service, which disagree.
type edition struct {
	files, chunks, time string
	hasChat             bool
}

var (
	asCoded      = edition{"totalFiles", "totalChunks", "processingTimeMs", false}
	asDocumented = edition{"filesCount", "chunksCount", "processingTime", true}
)

// best returns the fragments that a request keeps.
func best(r *http.Request) []object {
	var asked struct {
		TopK      int
		Threshold float64
	}
	_ = json.NewDecoder(r.Body).Decode(&asked) // tests check the body itself
	kept := slices.DeleteFunc([]object{
		{"filePath": "src/auth.ts", "language": "typescript", "startLine": 10, "endLine": 12, "content": "renew(session)", "similarity": 0.876},
		{"filePath": "README.md", "startLine": 1, "endLine": 3, "content": "```sh\nmake\n```", "similarity": 0.625},
		{"filePath": "main.go", "language": "go", "startLine": 5, "endLine": 5, "content": "run()", "similarity": 0.35},
	}, func(f object) bool { return f["similarity"].(float64) < asked.Threshold })
	return kept[:min(len(kept), asked.TopK)]
}

func (e edition) handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) object) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			reply := answer(r)
			if r.PathValue("token") != token {
				w.WriteHeader(http.StatusNotFound)
				reply = object{"message": "No snapshot " + r.PathValue("token") + " at " + r.RequestURI, "error": "Not Found"}
			}
			_ = json.NewEncoder(w).Encode(reply) // the client may have gone
		})
	}
	handle("GET /context/{token}", func(*http.Request) object {
		return object{"name": "shop", "branch": "main", "status": "ready", e.files: 312, e.chunks: 1847, "description": "The shop", "createdAt": "2026-03-31T10:00:00Z"}
	})
	handle("POST /context/{token}/query", func(r *http.Request) object { return object{"results": best(r), e.time: 42} })
	if e.hasChat {
		handle("POST /context/{token}/chat", func(r *http.Request) object {
			return object{"answer": "By renew.", "chunks": best(r), e.time: 900}
		})
	}
	return mux
}

// newUser returns a user whose variables point at a fake.
func newUser(t *testing.T, e edition) (*clitest.User, *hostedtest.Server) {
	t.Parallel()
	service, user := hostedtest.New(t, e.handler()), clitest.NewUser(t)
	user.Setenv("CONTEXTFLOW_API_URL", service.URL)
	user.Setenv("CONTEXTFLOW_TOKEN", token)
	return user, service
}

func serve(t *testing.T, e edition) (*clitest.Client, *hostedtest.Server) {
	user, service := newUser(t, e)
	return user.Connect("serve", "contextflow"), service
}
