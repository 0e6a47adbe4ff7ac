package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/need"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestToolsShowsWhatIsOfferedAndWithheld(t *testing.T) {
	t.Parallel()
	status := kontextedtest.Tool{Name: "status", Description: "Says\x1b[2J how\nthings are.", Annotations: map[string]any{"readOnlyHint": true}}
	server, u := kontextedtest.New(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{status}, NoSync: true}), clitest.NewUser(t)
	u.Login(server, "--deny-tool", "createFolder")

	shown := u.MustRun("tools", "--workspace", "alpha").Stdout
	want.Contains(t, shown, "4 tools from alpha (workspace alpha, read-only)", "[not pinned: workspaceSlug] Says [2J how things are.", "--write enables it", "--deny-tool matches it")

	var report struct {
		Tools    []struct{ Name string }
		Withheld []struct{ Name, Reason string }
		Unpinned map[string][]string
	}
	asJSON := u.MustRun("tools", "--alias", "alpha", "--write", "--json").Stdout
	if err := json.Unmarshal([]byte(asJSON), &report); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "tools", len(report.Tools), 6)
	want.Equal(t, "withheld", report.Withheld, []struct{ Name, Reason string }{{"createFolder", "--deny-tool matches it"}})
	want.Equal(t, "unpinned", report.Unpinned, map[string][]string{"status": {"workspaceSlug"}})
	want.Equal(t, "the stored profile writes", shownProfiles(t, u)["alpha"].Write, false)
}

func TestCall(t *testing.T) {
	t.Parallel()
	typed := kontextedtest.Tool{Name: "typed", Annotations: map[string]any{"readOnlyHint": true}, InputSchema: json.RawMessage(`{"type":"object","properties":{
		"s":{"type":"string"},"n":{"type":"integer"},"b":{"type":["boolean","null"]},"list":{"anyOf":[{"type":"array"},{"type":"null"}]}}}`)}
	server, u := kontextedtest.New(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{typed}}), clitest.NewUser(t)
	u.Login(server)
	call := func(args ...string) clitest.Result {
		return u.Run(append([]string{"call", "--alias", "alpha"}, args...)...)
	}

	wantExit(t, call("--args", `{"s":"old","kept":1.50}`, "typed", "s=007=x", "n=9007199254740993", "b=TRUE", `list=["a", 1]`), 0)
	want.Contains(t, server.Received("tools/call")[1].Body, `"arguments":{"s":"007=x","kept":1.50,"n":9007199254740993,"b":true,"list":["a",1]}`)
	wantExit(t, call("typed", "n=1.5"), 2, "n takes a JSON integer")

	wantExit(t, call("typed", "list=[1]", "list=[2]"), 2, "list is given twice")
	wantExit(t, call("searchNotesByQuery", "query=a", "Limit=1"), 0, `does not declare the argument "Limit" (did you mean limit?)`)
	want.Equal(t, "stderr", call("--args", "\ufeff{\"query\":\"a\"}\r\n", "searchNotesByQuery ", " limit =1").Stderr, "")
	want.Contains(t, server.Received("tools/call")[3].Body, `{"query":"a","limit":1,`)

	want.Contains(t, call("--json", "getNoteById", "notePublicId=alphawelcome").Stdout, `"structuredContent"`)
	failed := call("getNoteById", "notePublicId=betaplan")
	wantExit(t, failed, 1)
	want.Contains(t, failed.Stdout, "Note not found")
	wantExit(t, call("getNotById"), 1, "did you mean getNoteById?")
	wantExit(t, call("createNote", "name=n", "title=N"), 1, "--write enables it")
	wantExit(t, call("--write", "createNote", "name=n", "title=N"), 0)

	wantExit(t, u.Run("call", "--alias", "nope", "typed"), 4, "Profile not found")
	server.RevokeLogins(kontextedtest.Revoked)
	wantExit(t, call("typed"), 4, "Unauthorized", "kontexted-mcp login --alias alpha")
	wantExit(t, u.Run("tools", "--alias", "alpha"), 4, "Unauthorized")
}

func TestCallPrintsTheTextOfEachKindOfBlock(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	server.Override("tools/call", "result", `{"content":[{"type":"text","text":"one\n"},{"type":"resource","resource":{"text":"two"}},`+
		`{"type":"resource_link","uri":"note://three"},{"type":"resource","resource":{"blob":"AA=="}}]}`)
	want.Equal(t, "stdout", u.MustRun("call", "--alias", "alpha", "getWorkspaceTree").Stdout, "one\ntwo\nnote://three\n[\"resource\" content; --json shows it]\n")
}

func TestAServersErrorCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	server.Override("tools/call", "error", `{"code":7,"message":"no\u001b[2J way"}`)
	wantExit(t, u.Run("call", "--alias", "alpha", "getWorkspaceTree"), 1, "no[2J way")
}

func TestTheHomeFolderCanBeWrittenAsATilde(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	u.Dir = t.TempDir()
	u.Connect("serve", "markdown", "--dir", "~", "--audit-log", "~/audit.log").MustCall("get_markdown_files", nil)
	log, _ := os.ReadFile(filepath.Join(u.Home, "audit.log"))
	want.Contains(t, string(log), "get_markdown_files")
	want.Contains(t, u.Run("import", "~/none").Stderr, filepath.Base(u.Home))
	need.Git(t)
	want.Contains(t, u.Run("login", "markdown", "--alias", "x", "--repository", "~/none").Stderr, filepath.Join(u.Home, "none"))
}

func TestAuditLog(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	u.Login(server, "--audit-log", file)

	const processes, rounds = 3, 10
	var wg sync.WaitGroup
	for range processes {
		client := u.Connect("--alias", "alpha")
		wg.Go(func() {
			for range rounds {
				client.Call("searchNotesByQuery", clitest.Args{"query": "private words"})
				client.Call("getNoteById", clitest.Args{"notePublicId": "private-id"})
				client.Call("createNote", nil)
			}
		})
	}
	wg.Wait()

	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	want.Lacks(t, string(data), "private")
	lines := map[string]int{}
	for line := range bytes.Lines(data) {
		var entry struct {
			Time                 time.Time
			Alias, Tool, Outcome string
			Write                bool
			Duration             *float64 `json:"duration_ms"`
			Arguments            []string
		}
		if err := json.Unmarshal(line, &entry); err != nil || entry.Time.IsZero() || entry.Duration == nil {
			t.Fatalf("bad line %s: %v", line, err)
		}
		lines[fmt.Sprintln(entry.Alias, entry.Tool, entry.Write, entry.Outcome, entry.Arguments)]++
	}
	want.Equal(t, "lines", lines, map[string]int{
		"alpha searchNotesByQuery false ok [query]\n":    processes * rounds,
		"alpha getNoteById false error [notePublicId]\n": processes * rounds,
		"alpha createNote true refused []\n":             processes * rounds,
	})
	if info, _ := os.Stat(file); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}

	blocked := u.Spawn("--alias", "alpha", "--audit-log", filepath.Join(file, "below-a-file"))
	want.Equal(t, "exit code", blocked.Wait(), 1)
	want.Contains(t, blocked.Stderr(), "audit log cannot be written")
}
