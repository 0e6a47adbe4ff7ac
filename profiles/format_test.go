package profiles

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"
)

// openFixture returns a store with the contents of a folder of testdata, once it
// has found the wanted profiles there. Never change those files: they are what
// each format looks like.
func openFixture(t *testing.T, name string, wanted []*Profile) *Store {
	t.Helper()
	s, k := newStore(t)
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/"+name+"/mcp")))
	data, err := os.ReadFile("testdata/" + name + "/keyring.json")
	must(t, err)
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(string(data), "HOME/", s.keyringHome())), &k.entries))
	for _, want := range wanted {
		wantStored(t, s, want)
		if e, err := s.Choose(want.Alias, ""); e != entryOf(want) {
			t.Errorf("entry = %v, %v; want %v", e, err, entryOf(want))
		}
	}
	return s
}

func TestFormat2Opens(t *testing.T) { openFixture(t, "v2", format2()) }

func format2() []*Profile {
	limited, plain := sample("limited", InKeyring, 10), sample("plain", InKeyring, 10)
	limited.Login, limited.ResultLimit, plain.Login = "5555555555555555", 5000, "6666666666666666"
	return []*Profile{limited, plain, {
		Alias: "full", Store: InFile, Login: "7777777777777777", Kind: KindMCP, ServerURL: "https://notes.example/mcp",
		ResultLimit: 8000, NoNoteTools: true, Rules: Rules{ReadTools: []string{"*"}, WriteTools: []string{"createNote"}},
		SignIn: SignIn{
			Issuer: "https://id.example", AssumePKCE: true, AuthorizeParams: map[string]string{"prompt": "consent"}, AssertionAudience: "https://id.example/token",
		},
	}, {
		Alias: "folder", Store: InFile, Login: "8888888888888888", Kind: "markdown", Settings: map[string]string{"dir": "/docs", "no-ignore": "true"},
	}}
}

func TestOnlyANewSettingRaisesTheFormat(t *testing.T) {
	switchedOff := &Profile{Alias: "off", Kind: "markdown", Settings: map[string]string{"dir": "/docs", "no-ignore": "false"}, Secrets: map[string]string{"token": "t"}}
	ownKind := &Profile{Alias: "own", Kind: "another program's", Settings: map[string]string{"any": "thing"}}
	for _, p := range append(format1()[:3], switchedOff, ownKind) {
		if p.Format() != 1 {
			t.Errorf("profile %s would be stored in format %d, want 1", p.Alias, p.Format())
		}
	}
	for name, change := range map[string]func(*Profile){
		"result limit":       func(p *Profile) { p.ResultLimit = 5000 },
		"no note tools":      func(p *Profile) { p.NoNoteTools = true },
		"write tools":        func(p *Profile) { p.Rules.WriteTools = []string{"createNote"} },
		"issuer":             func(p *Profile) { p.SignIn.Issuer = "https://id.example" },
		"assume PKCE":        func(p *Profile) { p.SignIn.AssumePKCE = true },
		"authorize params":   func(p *Profile) { p.SignIn.AuthorizeParams = map[string]string{"a": "b"} },
		"assertion audience": func(p *Profile) { p.SignIn.AssertionAudience = "a" },
		"no-ignore":          func(p *Profile) { p.Kind, p.Settings = "markdown", map[string]string{"no-ignore": "true"} },
		"a new secret":       func(p *Profile) { p.Kind, p.Secrets = "chroma", map[string]string{"new-key": "k"} },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := newStore(t)
			p := sample("prod", InFile, 10)
			wantFormats := func(want int) {
				t.Helper()
				save(t, s, p)
				for path, want := range map[string]int{indexFile: 1, "profiles/" + entryOf(p).key() + ".json": want} {
					if content := files(s)[path]; !strings.Contains(content, fmt.Sprintf(`"version": %d`, want)) {
						t.Errorf("%s is not in format %d:\n%s", path, want, content)
					}
				}
			}
			change(p)
			wantFormats(2)
			p = sample("prod", InFile, 10)
			wantFormats(1)
		})
	}
}

func TestFormat1Opens(t *testing.T) {
	s := openFixture(t, "v1", format1())
	if adopted, err := s.Adopt(t.Context(), "mcp.json", sample("small", InFile, 10)); adopted || err != nil {
		t.Errorf("Adopt over a profile = %v, %v", adopted, err)
	}
	if adopted, err := s.Adopt(t.Context(), "mcp.json", sample("removed", InFile, 10)); adopted || err != nil {
		t.Errorf("Adopt of a removed profile = %v, %v", adopted, err)
	}
	again := sample("again", InFile, 10)
	if _, err := s.Adopt(t.Context(), "", again); err != nil || again.OAuth != nil {
		t.Errorf("the adopted token is forgotten: %v", err)
	}
}

func TestKeyringNamesNeverChange(t *testing.T) {
	if os.PathSeparator != '/' {
		t.Skip("the digest is that of a Unix path")
	}
	s := &Store{dir: "/nonexistent/.kontexted/mcp"}
	if got, want := keyringService+" "+s.keyringHome(), "kontexted-mcp 71f099707f18561b/"; got != want {
		t.Errorf("entries are under %q, want %q", got, want)
	}
}

func format1() []*Profile {
	small, large := sample("small", InKeyring, 10), sample("large", InKeyring, 2500)
	small.Login, large.Login = "1111111111111111", "2222222222222222"
	issued := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	return []*Profile{small, large, {
		Alias: "full", Store: InFile, Login: "3333333333333333", Kind: KindMCP,
		ServerURL: "http://notes.example/mcp?key=k", Workspace: "docs", Write: true, Interactive: true, AuditLog: "/logs/audit.jsonl",
		Rules: Rules{Pins: map[string]string{"team": "a"}, ReadTools: []string{"get*"}, AllowTools: []string{"*Note*"}, DenyTools: []string{"delete*"}},
		Connection: Connection{
			AllowHTTP: true, Token: "token", Headers: map[string]string{"X-Key": "key"},
			CAFile: "/tls/ca.pem", ClientCert: "/tls/cert.pem", ClientKey: "/tls/key.pem", HTTPProxy: "http://proxy.example:3128",
		},
		SignIn: SignIn{
			Grant: GrantDevice, Scopes: []string{"openid"}, ClientID: "id", ClientSecret: "secret", ClientIssuer: "http://notes.example/api/auth",
			RedirectURL: "http://localhost:8788/callback", CallbackPort: new(0), ClientMetadataURL: "https://app.example/client.json",
			PrivateKeyFile: "/tls/jwt.pem", Resource: "http://notes.example", NoResource: true,
		},
		OAuth: &OAuth{
			Issuer: "http://notes.example/api/auth", TokenURL: "http://notes.example/token", RevocationURL: "http://notes.example/revoke",
			Resource: "http://notes.example/mcp", Scopes: []string{"openid", "offline_access"},
			ClientID: "id", ClientSecret: "secret", AuthMethod: "client_secret_post",
			AccessToken: "access", RefreshToken: "refresh", IssuedAt: issued, Expiry: issued.Add(time.Hour),
		},
	}, {
		Alias: "vectors", Store: InFile, Login: "4444444444444444", Kind: "chroma",
		Settings: map[string]string{"tenant": "main"}, Secrets: map[string]string{"api-key": "key"},
	}}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	const newer = `{"version":%d,"profiles":[],"profile":"secret-new","parts":{}}`
	inBothStores(t, func(t *testing.T, where Location) {
		for _, what := range []string{"record", "index"} {
			s, k := newStore(t)
			p := save(t, s, sample("prod", where, 10))
			if what == "record" {
				overwrite(t, s, k, p, fmt.Sprintf(newer, profileFormat+1))
			} else {
				putFiles(t, s, map[string]string{indexFile: fmt.Sprintf(newer, indexFormat+1)})
			}
			before, entries := files(s), maps.Clone(k.entries)
			_, loadErr := s.Load(t.Context(), "prod")
			_, removeErr := s.Remove(t.Context(), "prod")
			for _, err := range []error{loadErr, removeErr, s.Save(t.Context(), p), s.Update(t.Context(), "prod", setRefreshToken("x"))} {
				wantError(t, err, "newer kontexted-mcp", "upgrade")
			}
			if !maps.Equal(before, files(s)) || !maps.Equal(entries, k.entries) {
				t.Errorf("the newer %s was changed", what)
			}
		}
	})
}
