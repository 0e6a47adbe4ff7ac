package login

import (
	"net/url"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestParseAddress(t *testing.T) {
	const origin, refused = "http://localhost:4242", "--url must be an http or https address, such as O/mcp"
	for typed, expected := range map[string]string{
		"localhost:4242":                     "O O/mcp O/api/mcp O/sse",
		"localhost:4242/mcp?next=http://x":   "O/mcp?next=http://x O/api/mcp?next=http://x",
		origin + "/Notes/API/MCP":            "O/Notes/API/MCP O/Notes/mcp O/Notes/api/mcp",
		origin + "//mcp":                     "O//mcp O/mcp O/api/mcp",
		origin + "/workspaces/":              "O/workspaces O/workspaces/ O/mcp O/api/mcp",
		origin + "/login":                    "O/login O/mcp O/api/mcp",
		origin + "/Notes/Workspaces/A-1/n?t": "O/Notes/mcp O/Notes/api/mcp a-1",
		origin + "/workspaces/a/mcp":         "O/workspaces/a/mcp O/workspaces/a/api/mcp",
		"notes.example.com/mcp":              "https://notes.example.com/mcp https://notes.example.com/api/mcp",
		"http://notes.example.com":           "plain http to notes.example.com would send your login unencrypted; use https or, to accept that, log in with --allow-http",
		"http:/localhost:4242":               refused,
		"HTTPS//localhost:4242":              refused,
		"ws://localhost:4242":                refused,
		"localhost:424242":                   refused,
	} {
		endpoints, workspace, err := ParseAddress(typed, false)
		got := strings.TrimSpace(strings.Join(append(endpoints, workspace), " "))
		if err != nil {
			got = err.Error()
		}
		want.Equal(t, typed, strings.ReplaceAll(got, origin, "O"), expected)
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, typed := range []string{
		"localhost:4242", "https://Notes.example.com:443/sub/api/mcp/?k=v#f", "http://app.localhost/workspaces/Team-1/n", "[::1]:80/sse",
		"http://localhost.example.com", "http://localhost@example.com", "example.com/a://b", "https://example.com//other.test/%2F",
	} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		endpoints, _, err := ParseAddress(typed, false)
		if err != nil {
			return
		}
		first, _ := url.Parse(endpoints[0])
		for _, endpoint := range endpoints {
			u, err := url.Parse(endpoint)
			if err != nil || u.User != nil || u.Host != first.Host || u.Scheme != "https" && !network.IsLoopback(u.Hostname()) {
				t.Errorf("%q gives the endpoint %q", typed, endpoint)
			}
		}
	})
}
