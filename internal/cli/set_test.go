package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// putFile writes a file, and makes its folders.
func putFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// putProfiles stores profiles of the given JSON members, by alias, without asking any
// server. One whose members are empty is in a keyring, which the user lacks.
func putProfiles(t *testing.T, u *clitest.User, members map[string]string) {
	t.Helper()
	const login = "0123456789abcdef"
	dir := filepath.Join(u.Home, ".kontexted", "mcp")
	var entries []string
	for alias, text := range members {
		entry := `"kind":"mcp","serverUrl":"https://notes.example/mcp","workspace":"docs","store":"keyring"`
		if text != "" {
			entry = strings.Join(regexp.MustCompile(`"(kind|workspace)":"[^"]*",?`).FindAllString(text, -1), "")
			entry = strings.TrimSuffix(entry, ",") + `,"store":"file"`
			putFile(t, filepath.Join(dir, "profiles", login+"."+alias+".json"), `{"version":1,"profile":{"login":"`+login+`",`+text+`}}`)
		}
		entries = append(entries, `"`+alias+`":{"login":"`+login+`",`+entry+`}`)
	}
	putFile(t, filepath.Join(dir, "index.json"), `{"version":1,"profiles":{`+strings.Join(entries, ",")+`}}`)
}

func TestSetChangesRulesOfflineAndSaysWhat(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--deny-tool", "createFolder", "--deny-tool", "update*")
	requests, log := len(server.Requests()), filepath.Join(u.Home, "audit.jsonl")

	got := u.MustRun("set", "--alias", "alpha", "--write", "--deny-tool", "update*", "--audit-log", "~/audit.jsonl", "--result-limit", "5000", "--no-note-tools")
	want.Contains(t, got.Stderr, "write: on (was off)", "deny-tool: update* (dropped: createFolder)", "result-limit: 5000 (was none)", "takes this up by itself")
	p := shownProfiles(t, u)["alpha"]
	want.Equal(t, "the profile", []any{p.Write, p.DenyTools, p.AuditLog}, []any{true, []string{"update*"}, log})
	want.Contains(t, u.MustRun("set", "--alias", "alpha", "--write").Stderr, "like that already")
	want.Contains(t, u.MustRun("set", "--alias", "alpha", "--no-note-tools=false", "--result-limit", "0").Stderr, "no-note-tools: off (was on)")
	want.Lacks(t, u.MustRun("show-config").Stdout, "noNoteTools", "resultLimit")
	want.Contains(t, u.MustRun("set", "--alias", "alpha", "--workspace", server.Origin+"/workspaces/Beta/notes/1").Stderr, "workspace: beta (was alpha)", "Restart")
	want.Equal(t, "requests", len(server.Requests()), requests)
	u.MustRun("call", "--workspace", "beta", "getWorkspaceTree")
}

func TestARunningProxyTakesUpASet(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	client := u.Connect("--alias", "alpha")
	client.MustCall("getWorkspaceTree", nil)
	u.MustRun("set", "--alias", "alpha", "--write", "--deny-tool", "getWorkspaceTree")
	clitest.Eventually(t, "the new rules", func() bool { return slices.Contains(client.ToolNames(), "createNote") })
	want.Equal(t, "the denied call failed", client.Call("getWorkspaceTree", nil).Failed(), true)
}

func TestSetLosesNoTokenThatAProxyRefreshes(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	client := u.Connect("--alias", "alpha")
	client.MustCall("getWorkspaceTree", nil)

	refreshing, resume := make(chan struct{}), make(chan struct{})
	server.OnRefresh(sync.OnceFunc(func() { close(refreshing); <-resume }))
	server.RevokeAccessTokens()
	call := client.BeginCall("getWorkspaceTree", nil)
	<-refreshing
	set := u.Spawn("set", "--alias", "alpha", "--write")
	set.AwaitStderr("Waiting")
	close(resume)
	want.Equal(t, "the exit code of set", set.Wait(), 0)
	want.Equal(t, "the call failed", client.Answer(call).Failed(), false)

	server.RevokeAccessTokens()
	u.MustRun("call", "--alias", "alpha", "getWorkspaceTree")
	want.Equal(t, "reused refresh tokens", server.Reuses(), 0)
}

func TestSetKeepsSecretsWhereTheyWere(t *testing.T) {
	t.Parallel()
	const chroma = `"kind":"chroma","settings":{"server-url":"https://c.example","collection-name":"code","embedding-api-url":"https://e.example","embedding-model":"m"}`
	u := clitest.NewUser(t)
	putProfiles(t, u, map[string]string{
		"remote": `"kind":"mcp","serverUrl":"https://notes.example/mcp","connection":{"token":"hunter22"}`,
		"header": `"kind":"mcp","serverUrl":"https://notes.example/mcp","connection":{"headers":{"X-Key":"hunter22"}}`,
		"query":  `"kind":"mcp","serverUrl":"https://notes.example/mcp?key=hunter22"`,
		"open":   `"kind":"mcp","serverUrl":"https://notes.example/mcp"`,
		"code":   chroma + `,"secrets":{"bearer-token":"hunter22"}`,
		"git":    `"kind":"markdown","settings":{"repository":"https://git.example/a.git"},"secrets":{"token":"hunter22"}`,
		"hosted": `"kind":"context-repo","settings":{"url":"https://own.example"},"secrets":{"api-key":"hunter22"}`,
	})
	before := u.MustRun("show-config").Stdout
	for _, args := range []string{
		"remote --url https://other.example", "remote --http-proxy proxy.example:3128", "remote --ca-file ca.pem", "remote --allow-http",
		"remote --grant device", "remote --client-id other", "remote --header Authorization:other",
		"header --http-proxy proxy.example", "query --ca-file ca.pem", "code --server-url https://other.example",
		"git --repository https://other.example/a.git", "git --repository https://me@other.example/a.git",
		"git --github-api-url https://other.example", "hosted --url https://other.example", "hosted --url=",
	} {
		got := u.Run(append([]string{"set", "--write", "--alias"}, strings.Fields(args)...)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, "needs a login") || strings.Contains(got.Stderr, "hunter22") {
			t.Errorf("set %s: exit code %d, %s", args, got.Code, got.Stderr)
		}
	}
	want.Equal(t, "the profiles", u.MustRun("show-config").Stdout, before)

	u.Setenv("CHROMA_REPO_SEARCH_TENANT", "from-a-variable")
	for args, says := range map[string]string{
		"open --http-proxy me:hunter22@proxy.example":                     "http-proxy: http://proxy.example (was none)",
		"code --embedding-api-url https://other.example":                  "embedding-api-url: https://other.example (was https://e.example)",
		"code --server-url https://other.example --bearer-token hunter23": "bearer-token: (hidden) (with a new secret)",
		"header --header X-Other:hunter23":                                "header: X-Other (dropped: X-Key)",
		"git --branch next":                                               "branch: next (was none)",
	} {
		got := u.MustRun(append([]string{"set", "--alias"}, strings.Fields(args)...)...).Stderr
		want.Contains(t, got, says)
		want.Lacks(t, got, "hunter2", "tenant")
	}
}

func TestSetMistakes(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", filepath.Dir(putFile(t, filepath.Join(u.Home, "docs", "a.md"), "# A")))
	before := u.MustRun("show-config").Stdout
	for args, says := range map[string]string{
		"--write":                              "needs --alias",
		"--alias docs":                         "give a setting",
		"--alias docs --rename a/b":            "cannot be an alias",
		"--alias docs --workspace a":           "does not apply",
		"--alias docs --tenant a":              "does not apply",
		"--alias docs --deny-tool [":           "not a valid pattern",
		"--alias docs --dir missing":           "--dir",
		"--alias docs --dir docs/a.md":         "not a folder",
		"--alias docs --branch main":           "--dir serves the files as they are",
		"--alias docs --refresh-interval soon": "not a duration",
		"--alias docs --result-limit 10":       "from 2000 up",
	} {
		wantExit(t, u.Run(append([]string{"set"}, strings.Fields(args)...)...), 2, says)
	}
	wantExit(t, u.Run("set", "--alias", "doc", "--write"), 1, "Profile not found", "there are: docs")
	want.Equal(t, "the profile", u.MustRun("show-config").Stdout, before)
}

func TestRename(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	u.Login(server, "--alias", "other")
	u.MustRun("install", "cursor", "--alias", "alpha", "--project")
	wantExit(t, u.Run("set", "--alias", "alpha", "--rename", "other", "--write"), 1, "already a profile")

	u.MustRun("call", "--alias", "alpha", "--write", "writeNote", "note=draft", "content=# Draft")
	wantHistory := func(alias string) {
		t.Helper()
		found, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "undo", "*"))
		if len(found) != 1 || !strings.HasSuffix(found[0], "."+alias+".d") {
			t.Errorf("the undo histories are %q; want that of %s alone", found, alias)
		}
	}
	wantExit(t, u.Run("set", "--alias", "alpha", "--rename", "live", "--workspace", "a b"), 2, "slug")
	wantHistory("alpha")
	got := u.MustRun("set", "--alias", "alpha", "--rename", "live")
	want.Contains(t, got.Stderr, `Renamed profile "alpha" to "live"`, filepath.Join(".cursor", "mcp.json"), "install cursor --alias live")
	shown := shownProfiles(t, u)
	if _, stays := shown["alpha"]; stays || len(shown) != 2 || shown["live"].Write {
		t.Errorf("the profiles are %v", shown)
	}
	cached, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "cache", "servers", "*.live.json"))
	want.Equal(t, "cached tool lists", len(cached), 1)
	wantHistory("live")
	server.RevokeAccessTokens()
	u.MustRun("call", "--alias", "live", "--write", "undoNote", "note=draft")
}

func TestARenameThatIsKilledKeepsTheUndoHistory(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--write")
	u.MustRun("call", "--alias", "alpha", "deleteNote", "note=roadmap")

	// A full pipe holds the command at its first message, just after it has stored the profile.
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer unread.Close()
	go func() { _, _ = stderr.Write(make([]byte, 4<<20)) }()
	_, _ = unread.Read(make([]byte, 1)) // the write has begun
	rename := u.Command("set", "--alias", "alpha", "--rename", "live")
	rename.Stderr = stderr
	if err := rename.Start(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if strings.Contains(u.Run("list").Stdout, "live") {
			break
		}
	}
	_ = rename.Process.Kill()
	_ = rename.Wait()
	// A logout removes what is left under the old alias, and nothing of another profile.
	u.Login(server, "--alias", "other")
	u.MustRun("logout", "--alias", "other")
	for _, folder := range []string{"undo", "cache/notes"} {
		left, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", folder, "*.alpha.d"))
		want.Equal(t, "what is left in "+folder, left, nil)
	}
	u.MustRun("call", "--alias", "live", "undoNote", "note=roadmap")
}

func TestARenameDuringAWriteKeepsTheEarlierText(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--write")
	u.MustRun("call", "--alias", "alpha", "deleteNote", "note=roadmap")

	// The rename meets a text first as the draft, and then under its own name.
	texts, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "undo", "*", "*", "changes", "*.md"))
	if err := os.Link(texts[0], filepath.Join(filepath.Dir(texts[0]), "draft")); err != nil {
		t.Fatal(err)
	}
	u.MustRun("set", "--alias", "alpha", "--rename", "live")
	u.MustRun("call", "--alias", "live", "deleteNote", "note=welcome")
	u.MustRun("call", "--alias", "live", "undoNote", "note=roadmap")
}

func TestNoNoteToolsRemovesTheCopy(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	copies := func() int {
		found, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "cache", "notes", "*"))
		return len(found)
	}
	u.Login(server)
	u.MustRun("call", "--alias", "alpha", "searchNotes", "query=roadmap")
	u.MustRun("set", "--alias", "alpha", "--rename", "live")
	want.Equal(t, "copies after a rename", copies(), 1)
	u.MustRun("set", "--alias", "live", "--rename", "alpha", "--no-note-tools")
	want.Equal(t, "copies", copies(), 0)
}

func TestListAndLogoutWithoutTheKeyring(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can the user's keyring be put out of reach")
	}
	u := clitest.NewUser(t)
	want.Contains(t, u.MustRun("list").Stderr, "no profiles")
	putProfiles(t, u, map[string]string{
		"prod": `"kind":"mcp","serverUrl":"https://notes.example/mcp?k=hunter22","workspace":"docs","write":true,"oauth":{"clientId":"c","refreshToken":"r"}`,
		"old":  `"kind":"mcp","serverUrl":"https://old.example/mcp","rules":{"pins":{"workspaceSlug":"past"}},"oauth":{"clientId":"c","accessToken":"a","expiry":"2020-01-01T00:00:00Z"}`,
		"wiki": `"kind":"markdown","settings":{"dir":"/wiki"}`,
		"lost": "",
	})
	got := u.MustRun("list")
	want.Equal(t, "the list", got.Stdout, ""+
		"ALIAS  KIND      SOURCE                     WORKSPACE  ACCESS      SIGNED IN\n"+
		"lost   mcp       https://notes.example/mcp  docs       ?           ?\n"+
		"old    mcp       https://old.example/mcp    past       read-only   expired\n"+
		"prod   mcp       https://notes.example/mcp  docs       read-write  yes\n"+
		"wiki   markdown  /wiki                      -          read-only   not needed\n")
	want.Contains(t, got.Stderr, "keyring")

	wantExit(t, u.Run("logout", "--alias", "lost"), 1, "logout --alias lost --force")
	wantExit(t, u.Run("logout", "--alias", "lost", "--force"), 0, "Removed lost", "stay in the keyring", "0123456789abcdef.lost", "not revoked")
	want.Lacks(t, u.MustRun("list").Stdout, "lost")
}

func TestARepeatedFlagWarns(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	putProfiles(t, u, map[string]string{"a": `"kind":"markdown"`, "b": `"kind":"markdown"`})
	got := u.MustRun("set", "--alias", "a", "-alias=b", "--deny-tool", "--alias", "--deny-tool", "y", "--write", "--write")
	want.Contains(t, got.Stderr, "--alias takes one value", `Changed profile "b"`)
	want.Equal(t, "warnings", strings.Count(got.Stderr, "Warning"), 1)
}

func TestImportOfShowConfigKeepsTheRules(t *testing.T) {
	t.Parallel()
	u, other := clitest.NewUser(t), clitest.NewUser(t)
	log := filepath.Join(u.Home, "audit.jsonl")
	putProfiles(t, u, map[string]string{"wiki": `"kind":"markdown"`, "prod": `"kind":"mcp","serverUrl":"https://notes.example/?k=1","workspace":"docs",` +
		`"write":true,"auditLog":` + strconv.Quote(log) + `,"rules":{"denyTools":["update*"],"pins":{"a":"b"}}`})
	got := other.MustRun("import", putFile(t, filepath.Join(u.Home, "shown.json"), u.MustRun("show-config").Stdout))
	want.Contains(t, got.Stderr, `Skipped profile "wiki"`, "kontexted-mcp export")
	p := shownProfiles(t, other)["prod"]
	want.Equal(t, "the profile", []any{p.ServerURL, p.Write, p.DenyTools, p.Pins, p.AuditLog},
		[]any{"https://notes.example/", true, []string{"update*"}, map[string]string{"a": "b"}, log})
	wantExit(t, other.Run("import", putFile(t, filepath.Join(u.Home, "team.json"), u.MustRun("export", "--alias", "prod").Stdout)), 1, "login --from")
}

func TestTheResultLimitIsStoredAndCanBeOverridden(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	dir := filepath.Dir(putFile(t, filepath.Join(u.Home, "docs", "a.md"), strings.Repeat("A line of some length.\n", 600)))
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", dir, "--result-limit", "3000")
	size := func(flags ...string) int {
		return len(u.Connect(append(flags, "--alias", "docs")...).MustCall("get_file_content", clitest.Args{"file_path": "a.md"}).Text)
	}
	if stored, raised := size(), size("--result-limit", "9000"); stored > 3000 || raised <= 3000 || raised > 9000 {
		t.Errorf("a result has %d characters with a stored limit of 3000, and %d with --result-limit 9000", stored, raised)
	}
}
