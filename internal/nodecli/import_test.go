package nodecli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const deletable = "can be deleted"

type home struct {
	*testing.T
	store *profiles.Store
}

func newHome(t *testing.T) home {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	store, err := profiles.Open()
	must(t, err)
	return home{t, store}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(data)
}

// write puts a file into ~/.kontexted.
func (h home) write(name, content string) string {
	path := filepath.Join(filepath.Dir(h.store.Dir()), name)
	must(h.T, os.MkdirAll(filepath.Dir(path), 0o700))
	must(h.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// once expects one outcome from ImportOnce for each phrase.
func (h home) once(phrases ...string) {
	h.Helper()
	outcomes, err := ImportOnce(h.Context(), h.store, profiles.InFile)
	must(h.T, err)
	h.wantOutcomes(outcomes, phrases)
}

func (h home) request(file string, phrases ...string) {
	h.Helper()
	outcomes, err := Import(h.Context(), h.store, file, profiles.InFile)
	must(h.T, err)
	h.wantOutcomes(outcomes, phrases)
}

func (h home) wantOutcomes(outcomes []Outcome, phrases []string) {
	h.Helper()
	if len(outcomes) != len(phrases) {
		h.Fatalf("outcomes = %q, want %q", outcomes, phrases)
	}
	for i, outcome := range outcomes {
		if said := outcome.String(); !strings.Contains(said, phrases[i]) || strings.Contains(said, "secret-") {
			h.Errorf("outcome %q: want %q in it, and no secret", said, phrases[i])
		}
	}
}

func (h home) load(alias string) *profiles.Profile {
	h.Helper()
	p, err := h.store.Load(h.Context(), alias)
	must(h.T, err)
	return p
}

func (h home) logoutOfProd() {
	h.Helper()
	_, err := h.store.Remove(h.Context(), "prod")
	must(h.T, err)
}

func TestBothFormatsAsEditorsSaveThem(t *testing.T) {
	settings := profiles.Profile{
		Alias: "prod", Store: profiles.InFile, Kind: profiles.KindMCP,
		ServerURL: "https://notes.example/mcp", Workspace: "docs-3357930e", Write: true,
	}
	whole := settings
	whole.ServerURL = "https://notes.example/api/mcp"
	whole.OAuth = &profiles.OAuth{
		ClientID: "client", AuthMethod: "none", AccessToken: "secret-access", RefreshToken: "secret-refresh",
		Scopes: []string{"openid", "offline_access"}, Expiry: time.Unix(1772370000, 0),
	}
	for form, resave := range map[string]func(string) string{
		"plain":         func(s string) string { return s },
		"mark and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"stray spaces, slashes and capitals": strings.NewReplacer(`"https://notes`, `" HTTPS://Notes`, `mcp"`, `mcp/ "`, `example"`, `example/"`, `930e"`, `930E/ "`).Replace,
	} {
		for name, want := range map[string]profiles.Profile{earlierFile: whole, currentFile: settings} {
			t.Run(form+" "+name, func(t *testing.T) {
				h := newHome(t)
				content := resave(sample(t, name))
				file := h.write("copy.json", content)
				if want.OAuth != nil {
					h.request(file, `Imported profile "prod"`, deletable)
				} else {
					h.request(file, "sign both out. To sign in, run 'kontexted-mcp login --alias prod'")
				}
				if diff := cmp.Diff(&want, h.load("prod"), cmpopts.IgnoreFields(want, "Login")); diff != "" {
					t.Errorf("profile (-want +got):\n%s", diff)
				}
				if now, _ := os.ReadFile(file); string(now) != content {
					t.Error("the file was changed")
				}
			})
		}
	}
}

func TestTheNameAloneMarksTheCurrentFormat(t *testing.T) {
	h := newHome(t)
	h.request(h.write("Profile.JSON", sample(t, earlierFile)), "only the settings")
	if p := h.load("prod"); p.OAuth != nil || p.ServerURL != "https://notes.example/api/mcp" {
		t.Errorf("got %s with login %v", p.ServerURL, p.OAuth)
	}
}

func TestImportOnce(t *testing.T) {
	h := newHome(t)
	h.once()
	h.write(earlierFile, `{"profiles":{}}`)
	h.once()
	if _, err := os.Stat(h.store.Dir()); err == nil {
		t.Error("the store was created with nothing to import")
	}
	h.write(earlierFile, sample(t, earlierFile))
	h.once(`Imported profile "prod"`, deletable)
	// This location is an error as soon as anything looks for a place to store in.
	if outcomes, err := ImportOnce(t.Context(), h.store, "nowhere"); len(outcomes) > 0 || err != nil {
		t.Errorf("second time: %q, %v", outcomes, err)
	}
	h.logoutOfProd()
	h.once()
	if left, _ := h.store.List(); len(left) > 0 {
		t.Errorf("came back after logout: %v", left)
	}
}

func TestImportOnRequestCountsAsTheOnce(t *testing.T) {
	h := newHome(t)
	h.request(h.write(earlierFile, sample(t, earlierFile)), "Imported profile", deletable)
	h.once()
}

func TestOurProfileWinsEvenAfterLogout(t *testing.T) {
	h := newHome(t)
	must(t, h.store.Save(t.Context(), &profiles.Profile{Alias: "prod", Store: profiles.InFile, Workspace: "ours"}))
	file := h.write(earlierFile, sample(t, earlierFile))
	h.once("you already have a profile of that name", deletable)
	h.request(file, "you already have a profile of that name", deletable)
	if got := h.load("prod").Workspace; got != "ours" {
		t.Errorf("workspace = %s", got)
	}
	h.logoutOfProd()
	h.once()
	h.request(file, `Imported profile "prod"`, deletable)
}

func TestARefreshTokenIsTakenOnce(t *testing.T) {
	h := newHome(t)
	content := sample(t, earlierFile)
	file := h.write(earlierFile, content)
	h.once("Imported profile", deletable)
	h.request(h.write("renamed.json", strings.Replace(content, `"prod"`, `"twin"`, 1)), "imported before", deletable)
	h.logoutOfProd()
	h.request(file, "imported before", deletable)
	if h.load("prod").OAuth != nil || h.load("twin").OAuth != nil {
		t.Error("the token was taken again")
	}
	h.logoutOfProd()
	h.request(h.write(earlierFile, strings.Replace(content, "secret-refresh", "secret-new", 1)), "Imported profile", deletable)
}

func TestSimultaneousStartsImportAndReportOnce(t *testing.T) {
	h := newHome(t)
	h.write(earlierFile, sample(t, earlierFile))
	var wg sync.WaitGroup
	var mu sync.Mutex
	var all []Outcome
	for range 8 {
		wg.Go(func() {
			outcomes, err := ImportOnce(t.Context(), h.store, profiles.InFile)
			if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, outcomes...)
		})
	}
	wg.Wait()
	h.wantOutcomes(all, []string{"Imported profile", deletable})
}

func TestBadProfilesAreReportedOnceAndSpareTheRest(t *testing.T) {
	h := newHome(t)
	const content = `{"profiles": {
		"../a": {"serverUrl": "https://notes.example/api/mcp", "workspace": "w"},
		"b": "secret-string",
		"c": {"serverUrl": "https://me:secret-word@notes.example/api/mcp", "workspace": "w"},
		"d": {"serverUrl": "https://notes.example/api/mcp", "workspace": "w", "write": "false"},
		"e": {"serverUrl": "https://notes.example/api/mcp", "workspace": %q},
		"f": {"serverUrl": "https://notes.example/api/mcp", "workspace": "w", "oauth": {"tokens": {"access_token": "secret-a"}}}
	}}`
	h.write(earlierFile, fmt.Sprintf(content, ""))
	h.once("cannot be an alias", "not in the form", "serverUrl", "its write", "no workspace", "it has no login")
	h.once()
	h.write(earlierFile, fmt.Sprintf(content, "mended"))
	h.once(`settings of profile "e"`)
}

func TestBrokenFiles(t *testing.T) {
	for content, says := range map[string]string{
		"":                                 "not valid JSON (line 1)",
		"{\n\"profiles\":\n secret-word}":  "not valid JSON (line 3)",
		`["secret-word"]`:                  "not a file of the Node CLI",
		`{"mcp":{}}`:                       "no profile that can be imported",
		`{"profiles":{"a":null}}`:          "no profile that can be imported",
		strings.Repeat(" ", maxFileSize+1): "larger than 4 MiB",
	} {
		h := newHome(t)
		file := h.write(earlierFile, content)
		_, err := Import(t.Context(), h.store, file, profiles.InFile)
		if err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "secret-") {
			t.Errorf("error = %v, want the file's name and %q", err, says)
		}
	}
}

func TestWithoutAKeyring(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can the user's keyring be put out of reach")
	}
	name, value, _ := strings.Cut(keyringtest.NoBus(t)[0], "=")
	t.Setenv(name, value)
	h := newHome(t)
	must(t, h.store.Save(t.Context(), &profiles.Profile{Alias: "c", Store: profiles.InFile}))
	const one = `{"serverUrl": "https://notes.example/api/mcp", "workspace": "w"}`
	h.write(earlierFile, `{"profiles": {"a": `+one+`, "b": `+one+`, "c": `+one+`}}`)

	outcomes, err := ImportOnce(t.Context(), h.store, profiles.InKeyring)
	if _, ok := errors.AsType[*profiles.KeyringError](err); !ok || strings.Contains(err.Error(), "\n") {
		t.Errorf("error = %v, want one KeyringError", err)
	}
	h.wantOutcomes(outcomes, []string{`Skipped profile "c"`})

	outcomes, err = ImportOnce(t.Context(), h.store, "")
	must(t, err)
	h.wantOutcomes(outcomes, []string{"as there is no keyring", "as there is no keyring"})
}

func TestPlainHTTPStaysAllowed(t *testing.T) {
	for server, want := range map[string]bool{
		"http://notes.example/api/mcp": true, "http://10.0.0.5:3000": true,
		"http://localhost:3000/api/mcp": false, "http://app.localhost": false, "http://[::1]:3000": false, "https://notes.example": false,
	} {
		p, _, err := convert("a", fmt.Appendf(nil, `{"serverUrl":%q,"workspace":"w"}`, server), false)
		if err != nil || p.Connection.AllowHTTP != want {
			t.Errorf("%s: %v, %v; want AllowHTTP %v", server, p, err, want)
		}
	}
}

func TestExpiry(t *testing.T) {
	at := time.Unix(1772370000, 0)
	for raw, want := range map[string]time.Time{
		`1772370000`: at, `1772370000.5`: at, `"1772370000"`: at, `1772370000000`: at,
		``: {}, `null`: {}, `0`: {}, `1e300`: {}, `"NaN"`: {}, `"tomorrow"`: {},
	} {
		if got := expiry([]byte(raw)); !got.Equal(want) {
			t.Errorf("expiry(%s) = %v, want %v", raw, got, want)
		}
	}
}

func FuzzConvert(f *testing.F) {
	const login = `"oauth":{"clientInformation":{"client_id":"c"},"tokens":{"refresh_token":"r","expires_at":1e300}}`
	f.Add(`{"serverUrl":"https://notes.example/api/mcp","workspace":"w",`+login+`}`, false)
	f.Add(`{"serverUrl":"http://notes.example//","workspace":"w",`+login+`}`, false)
	f.Add(`{"serverUrl":"http://notes.example/mcp","workspace":"w",`+login+`}`, true)
	f.Fuzz(func(t *testing.T, raw string, currentFile bool) {
		p, from, err := convert("a", []byte(raw), currentFile)
		if err != nil {
			return
		}
		if _, err := json.Marshal(p); err != nil || p.Workspace == "" || (from != earlierCLI || currentFile) && p.OAuth != nil {
			t.Errorf("%s gives %+v (%v): it must be storable and scoped, and share no login", raw, p, err)
		}
	})
}
