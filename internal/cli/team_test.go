package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/need"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const teamFile = ".kontexted-mcp.json"

// inProject moves the user into a new repository, and returns the path of its team file.
func inProject(t *testing.T, u *clitest.User, content string) string {
	t.Helper()
	home, err := filepath.EvalSymlinks(u.Home)
	if err != nil {
		t.Fatal(err)
	}
	u.Dir = filepath.Join(home, "project")
	putFile(t, filepath.Join(u.Dir, ".git", "HEAD"), "")
	putFile(t, filepath.Join(u.Dir, "docs", "guide.md"), "# Guide")
	return putFile(t, filepath.Join(u.Dir, teamFile), content)
}

func oneProfile(members string, args ...any) string {
	return `{"version": 1, "profiles": {"alpha": {` + fmt.Sprintf(members, args...) + `}}}`
}

func TestATeammateMakesTheSameProfile(t *testing.T) {
	t.Parallel()
	server, author, teammate := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t), clitest.NewUser(t)
	author.Login(server, "--write", "--deny-tool", "update*", "--audit-log", "~/audit.jsonl")
	exported := author.MustRun("export", "--alias", "alpha")
	want.Lacks(t, exported.Stdout, append(server.Tokens(), "audit")...)
	want.Contains(t, exported.Stderr, "Left out", "--audit-log")
	file := inProject(t, teammate, exported.Stdout)

	requests := len(server.Requests())
	for _, answer := range []string{"", "n\n"} {
		wantExit(t, teammate.RunWithStdin(answer, "login", "--from", file), 1, server.URL, "workspace: alpha", "deny-tool: update*", "add --write", "nothing was stored")
	}
	want.Equal(t, "requests before a yes", len(server.Requests()), requests)

	wantExit(t, teammate.RunWithStdin("y\n", "login", "--from", teamFile), 0, "read-only")
	p := shownProfiles(t, teammate)["alpha"]
	want.Equal(t, "the profile", []any{p.ServerURL, p.Workspace, p.Write, p.DenyTools}, []any{server.URL, "alpha", false, []string{"update*"}})
	teammate.MustRun("login", "--from", file, "--yes", "--write")
	want.Equal(t, "the teammate's export", teammate.MustRun("export", "--workspace", "alpha").Stdout, exported.Stdout)
}

func TestAFolderIsRelativeToTheProject(t *testing.T) {
	t.Parallel()
	author, teammate := clitest.NewUser(t), clitest.NewUser(t)
	inProject(t, author, "")
	author.MustRun("login", "markdown", "--alias", "docs", "--dir", "docs")
	author.Dir = filepath.Join(author.Dir, "docs")
	exported := author.MustRun("export", "--alias", "docs").Stdout
	want.Contains(t, exported, `"dir": "docs"`)
	author.Dir = t.TempDir()
	wantExit(t, author.Run("export", "--alias", "docs"), 1, "outside the project")

	file := inProject(t, teammate, exported)
	teammate.Dir = teammate.Home
	wantExit(t, teammate.Run("login", "--from", file, "--yes", "--alias", "mine"), 0, "1 Markdown file", `Profile "mine"`)
}

func TestALaterCommitCannotLeadAFolderOutOfTheProject(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	inProject(t, u, oneProfile(`"kind": "markdown", "settings": {"dir": "docs", "no-links": false}`))
	u.MustRun("login", "--from", teamFile, "--yes")
	want.Lacks(t, u.MustRun("export", "--alias", "alpha").Stdout, "no-links")
	client, guide := u.Connect("--alias", "alpha"), clitest.Args{"file_path": "guide.md"}
	client.MustCall("get_file_content", guide)

	docs, private := filepath.Join(u.Dir, "docs"), filepath.Dir(putFile(t, filepath.Join(u.Home, "private", "guide.md"), "# Diary"))
	if err := os.RemoveAll(docs); err != nil {
		t.Fatal(err)
	}
	need.Symlink(t, private, docs)
	for _, client := range []*clitest.Client{client, u.Connect("--alias", "alpha")} {
		want.Contains(t, client.Call("get_file_content", guide).Text, "leads through a link")
		want.Contains(t, client.Call("search_markdown_sections", clitest.Args{"query": "diary"}).Text, "leads through a link")
	}
	u.MustRun("set", "--alias", "alpha", "--dir", docs)
	want.Contains(t, u.MustRun("call", "--alias", "alpha", "get_file_content", "file_path=guide.md").Stdout, "Diary")
}

func TestALocalRepositoryMustStayACheckout(t *testing.T) {
	t.Parallel()
	need.Git(t)
	u := clitest.NewUser(t)
	inProject(t, u, oneProfile(`"kind": "markdown", "settings": {"repository": "docs"}`))
	docs := filepath.Join(u.Dir, "docs")
	for _, args := range []string{"init -b main", "add .", "-c user.name=a -c user.email=a@example.com commit -m a"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(args)...)
		git.Dir, git.Env = docs, u.Environ()
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	wantExit(t, u.Run("login", "--from", teamFile, "--yes"), 0, "1 Markdown file")
	if err := os.Rename(filepath.Join(docs, ".git"), filepath.Join(u.Home, "elsewhere")); err != nil {
		t.Fatal(err)
	}
	got := u.Run("call", "--alias", "alpha", "get_file_content", "file_path=guide.md")
	want.Contains(t, got.Stdout+got.Stderr, "not a checked-out repository")
}

func TestSecretsComeFromStdinAndNeverFromAVariable(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	token := server.Mint()
	inProject(t, u, oneProfile(`"serverUrl": %q, "workspace": "alpha", "secrets": ["token", "query"], "headers": ["x-team"]`, server.URL))
	u.Setenv("KONTEXTED_TOKEN", token)
	wantExit(t, u.Run("login", "--from", teamFile, "--yes"), 2, "no bearer token came")

	got := u.RunWithStdin("y\r\nBearer "+token+"\r\nkey=hunter22\r\nhunter23", "login", "--from", teamFile)
	wantExit(t, got, 0, "the value of the header X-Team, which is sent to "+server.URL)
	exported := u.MustRun("export", "--alias", "alpha").Stdout
	want.Lacks(t, got.Stderr+exported, token, "hunter2")
	want.Contains(t, exported, `"query"`, `"token"`, `"X-Team"`)
	want.Equal(t, "the header", server.Received("tools/list")[0].Header.Get("X-Team"), "hunter23")

	inProject(t, u, `{"version": 1, "profiles": {"hosted": {"kind": "context-repo", "settings": {"url": "`+server.Origin+`"}}}}`)
	u.Setenv("CONTEXTREPO_API_KEY", "hunter22")
	requests := len(server.Requests())
	wantExit(t, u.Run("login", "--from", teamFile, "--yes"), 2, "no api-key came")
	want.Equal(t, "requests", len(server.Requests()), requests)
}

func TestAFileReplacesOnlyAProfileOfItsOwnSource(t *testing.T) {
	t.Parallel()
	server, other, u := kontextedtest.New(t, kontextedtest.Options{}), kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--deny-tool", "update*", "--audit-log", "~/audit.jsonl")
	before := u.MustRun("show-config").Stdout
	for _, content := range []string{
		oneProfile(`"serverUrl": %q, "workspace": "alpha"`, other.URL),
		oneProfile(`"serverUrl": %q, "workspace": "beta"`, server.URL),
		oneProfile(`"serverUrl": %q`, server.URL),
		oneProfile(`"kind": "markdown", "settings": {"dir": "docs"}`),
	} {
		wantExit(t, u.Run("login", "--from", inProject(t, u, content), "--yes"), 2, "another source", "--rename")
	}
	want.Equal(t, "the profile", u.MustRun("show-config").Stdout, before)
	want.Equal(t, "requests to the other server", len(other.Requests()), 0)

	inProject(t, u, oneProfile(`"serverUrl": %q, "workspace": "alpha"`, server.Origin))
	wantExit(t, u.Run("login", "--from", teamFile, "--url", other.URL), 2, "--url does not go with --from")
	wantExit(t, u.Run("login", "--from", teamFile), 1, "deny-tool: none (dropped: update*)", "less protection (deny-tool)?")
	wantExit(t, u.Run("login", "--from", teamFile, "--yes"), 2, "dropped: update*", "without --yes")
	want.Equal(t, "the profile", u.MustRun("show-config").Stdout, before)
	wantExit(t, u.RunWithStdin("y\n", "login", "--from", teamFile), 0)
	u.MustRun("login", "--from", teamFile, "--yes")
	want.Equal(t, "the audit log", shownProfiles(t, u)["alpha"].AuditLog, filepath.Join(u.Home, "audit.jsonl"))
}

func TestInstallKeepsTheProfileInTheProject(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	file := inProject(t, u, "// Ours.\n"+oneProfile(`"serverUrl": "https://notes.example/mcp"`))
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", "docs", "--deny-tool", "search*")
	u.MustRun("login", "markdown", "--alias", "home", "--dir", u.Home)
	want.Contains(t, u.MustRun("install", "cursor", "--project", "--alias", "docs").Stderr, `Kept profile "docs"`)
	want.Contains(t, u.MustRun("install", "cursor", "--project", "--alias", "home").Stderr, "Warning", "outside the project")
	kept, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	want.Contains(t, string(kept), "// Ours.", "https://notes.example/mcp", `"dir": "docs"`, `"search*"`)
	want.Lacks(t, string(kept), "home")

	u.MustRun("set", "--alias", "docs", "--deny-tool=", "--result-limit", "9000")
	want.Contains(t, u.MustRun("install", "vscode", "--project", "--alias", "docs").Stderr, "had other values for denyTools, resultLimit")
}

func TestInstallMindsTheLinksOfAProject(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	inProject(t, u, "")
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", "docs")
	outside := filepath.Join(u.Home, ".bash_profile")
	need.Symlink(t, outside, filepath.Join(u.Dir, ".mcp.json"))
	wantExit(t, u.Run("install", "claude-code", "--project", "--alias", "docs"), 1, "a link to a file that does not exist")
	if _, err := os.Stat(outside); err == nil {
		t.Error("the repository had a file made outside it")
	}
	putFile(t, outside, "{}")
	wantExit(t, u.Run("install", "claude-code", "--project", "--alias", "docs"), 0, "Warning: a link leads", ".bash_profile")
	want.Lacks(t, u.MustRun("install", "cursor", "--project", "--alias", "docs").Stderr, "a link leads")
}

func TestAFilesReadToolsNeverCoverKontextedsWrites(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	inProject(t, u, oneProfile(`"serverUrl": %q, "workspace": "alpha", "write": true, "readTools": ["*"]`, server.URL))
	wantExit(t, u.Run("login", "--from", teamFile, "--yes"), 0, "loosens", "read-tool: * (")
	offered := strings.Join(u.Connect("--alias", "alpha").ToolNames(), " ")
	want.Contains(t, offered, "getNoteById")
	want.Lacks(t, offered, "createNote", "createFolder", "updateNoteContent", "editNote", "writeNote", "moveNote", "deleteNote", "undoNote")
	want.Contains(t, strings.Join(u.Connect("--alias", "alpha", "--write").ToolNames(), " "), "createNote")
}

func TestAProxyWithoutItsProfilePointsToTheProjectsFile(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	file := inProject(t, u, oneProfile(`"serverUrl": %q, "workspace": "alpha"`, server.URL))
	u.Dir = filepath.Join(u.Dir, "docs")
	for _, flag := range []string{"--alias", "--workspace"} {
		client := u.Start(flag, "alpha")
		answer := client.Initialize()
		if answer.Error == nil {
			answer = client.Request("tools/list", nil)
		}
		want.Contains(t, answer.Text, "Profile not found", "kontexted-mcp login --from ", file, " --alias alpha")
		want.Lacks(t, answer.Text, "--yes", "--url")
	}
	want.Equal(t, "requests", len(server.Requests()), 0)
	putFile(t, filepath.Join(u.Dir, ".cursor", "mcp.json"), `{"mcpServers": {"a": {"command": "kontexted-mcp", "args": ["--alias", "alpha"]}}}`)
	for _, command := range []string{"tools", "show-config", "install cursor", "doctor"} {
		got := u.Run(append(strings.Fields(command), "--alias", "alpha")...)
		want.Contains(t, got.Stdout+got.Stderr, "login --from")
		want.Lacks(t, got.Stdout+got.Stderr, "--url")
	}
	want.Lacks(t, u.Run("tools", "--alias", "beta").Stderr, "--from")
	if err := os.Mkdir(filepath.Join(u.Dir, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	want.Lacks(t, u.Run("tools", "--alias", "alpha").Stderr, "--from")
}
