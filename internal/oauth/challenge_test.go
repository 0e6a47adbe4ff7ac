package oauth

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestRefusal(t *testing.T) {
	const three = `Bearer resource_metadata="http://h/m", Bearer resource_metadata="http://h/m/mcp", Bearer resource_metadata="http://h/m"`
	for _, tt := range []struct {
		name         string
		status       int
		header, body string
		want         *Challenge
	}{
		{"no challenge", 401, "", "", &Challenge{}},
		{"a broken challenge", 401, `Bearer scope="a`, "", &Challenge{}},
		{"the most specific of three", 401, three, "", &Challenge{ResourceMetadata: "http://h/m/mcp"}},
		{"another scheme", 401, `Basic scope="a", bearer scope="b  c b", error=invalid_token`, "", &Challenge{Scopes: []string{"b", "c"}, Error: "invalid_token"}},
		{"a missing scope", 403, `Bearer error="insufficient_scope", scope="w"`, "", &Challenge{Scopes: []string{"w"}, Error: insufficientScope}},
		{"a missing scope in the body", 403, "", "invalid scope profile\n", &Challenge{Scopes: []string{"profile"}, Error: insufficientScope}},
		{"prose about a scope", 403, "", "invalid scope for this folder", nil},
		{"plain forbidden", 403, "", strings.Repeat("no ", 9000), nil},
		{"a bad signature", 500, "", `{"message":"JWSSignatureVerificationFailed: signature"}`, &Challenge{}},
		{"a bad audience", 500, "", `{"message":"JWTClaimValidationFailed: aud"}`, &Challenge{}},
		{"an unknown key", 500, "", `{"message":"JWKSNoMatchingKey: none"}`, &Challenge{}},
		{"a tool's own crash", 500, "", `{"message":"JWT tool failed after writing"}`, nil},
		{"success", 200, `Bearer error="insufficient_scope"`, "ok", nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			resp := &http.Response{StatusCode: tt.status, Header: http.Header{"Www-Authenticate": {tt.header}}, Body: io.NopCloser(strings.NewReader(tt.body))}
			var got *Challenge
			if c, refused := refusal(resp); refused {
				got = &c
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("challenge (-want +got):\n%s", diff)
			}
			if body, _ := io.ReadAll(resp.Body); string(body) != tt.body {
				t.Errorf("the body has %d bytes left of %d", len(body), len(tt.body))
			}
		})
	}
}

func TestLoginErrorNamesTheCommand(t *testing.T) {
	signedIn := profiles.Profile{Alias: "prod", OAuth: &profiles.OAuth{Scopes: []string{"read"}}}
	needs := func(scopes ...string) Challenge { return Challenge{Error: insufficientScope, Scopes: scopes} }
	for _, tt := range []struct {
		name      string
		profile   profiles.Profile
		challenge Challenge
		want      string
		widens    bool
	}{
		{"signed out", signedIn, Challenge{Scopes: []string{"write"}}, "run: kontexted-mcp login --alias prod", false},
		{"a new scope", signedIn, needs("write"), want.Shell("run: kontexted-mcp login --alias prod --scope 'read write'"), true},
		{"a scope that is held", signedIn, needs("read"), want.Shell("run: kontexted-mcp login --alias prod --scope 'read'"), false},
		{"shell syntax", signedIn, needs("';$(x)"), "run: kontexted-mcp login --alias prod", true},
		{"a comma, at which --scope would split", signedIn, needs("a,b"), "run: kontexted-mcp login --alias prod", true},
		{"addresses and wildcards", signedIn, needs("api://a/.default", "mcp:*"), want.Shell("run: kontexted-mcp login --alias prod --scope 'read api://a/.default mcp:*'"), true},
		{"a ready token", profiles.Profile{Alias: "ci", Connection: profiles.Connection{Token: "t"}}, Challenge{}, "run: kontexted-mcp login --alias ci --with-token", false},
		{"nothing stored", profiles.Profile{}, Challenge{}, "set KONTEXTED_TOKEN to a token that the server accepts", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			err := newLoginError(&tt.profile, tt.challenge, "why")
			if want := "Unauthorized: why; " + tt.want; err.Error() != want || err.Widens() != tt.widens {
				t.Errorf("got %q, widens %t; want %q, widens %t", err, err.Widens(), want, tt.widens)
			}
		})
	}
}

// Whatever a server puts in a challenge, the command that we suggest is one
// printable line, in which the scopes are one word, and no shell finds syntax.
func FuzzSuggestedCommand(f *testing.F) {
	for _, seed := range []string{`scope="a b"`, `scope="a'; rm x; '"`, "scope=\"\x1b[2J `x` $(y) \\\" z\"", "scope=a\nb", `scope="é '' \\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, params string) {
		c := parseChallenge(http.Header{"Www-Authenticate": {"Bearer error=insufficient_scope, " + params}})
		text := newLoginError(&profiles.Profile{Alias: "a"}, c, "").Error()
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("unprintable: %q", text)
		}
		_, argument, ok := strings.Cut(text, " --scope ")
		if !ok {
			return
		}
		word := strings.TrimSuffix(strings.TrimPrefix(argument, want.Shell("'")), want.Shell("'"))
		if len(word) != len(argument)-2 || strings.ContainsAny(word, "'\"`$%^&|;<>()!\\") || !slices.Equal(strings.Fields(word), c.Scopes) {
			t.Fatalf("the argument for %q is %s", c.Scopes, argument)
		}
	})
}
