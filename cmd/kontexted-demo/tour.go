package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/cli"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// The teammate's line, which no step may lose.
const teammateLine = "- Winter: a planner for next year's beds.\n"

var oneWordEdit = arguments{"note": "roadmap", "edits": []arguments{{"oldText": "evening", "newText": "morning"}}}

// A tour is the state that one step hands to the next.
type tour struct {
	server    *kontextedtest.Server
	out       io.Writer
	assistant *assistant
	version   string // of the roadmap, when the assistant read it
	saved     string // the roadmap, as the teammate saved it
}

func runTour(ctx context.Context, server *kontextedtest.Server, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	leave, err := enterTemporaryHome()
	if err != nil {
		return fmt.Errorf("making a temporary home: %w", err)
	}
	defer leave()
	t := &tour{server: server, out: out}
	defer func() { t.assistant.stop() }()

	fmt.Fprintf(out, "A sample Kontexted server is running at %s, with the workspaces\n", server.Origin)
	fmt.Fprintln(out, "alpha and beta. This tour uses a temporary home, and neither your keyring nor your browser.")
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Sign in to the workspace alpha", t.login},
		{"An assistant starts the proxy, and sees only the tools that read", t.listTools},
		{"It asks a question, which only a note's body answers", t.search},
		{"It reads just those lines", t.read},
		{"It cannot reach another workspace", t.stray},
		{"It cannot write", t.refusedWrite},
		{"With --write, it still cannot overwrite what a teammate has just saved", t.staleWrite},
		{"It changes one word instead, and the teammate's line stays", t.edit},
		{"It takes the edit back", t.undo},
	} {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d did not do what it shows: %w", i+1, err)
		}
	}
	fmt.Fprintln(out, "\nEvery step did what it shows.")
	return nil
}

func (t *tour) login(ctx context.Context) error {
	args := []string{"login", "--url", t.server.URL, "--workspace", "alpha", "--alias", "demo", "--callback-port", "0"}
	t.showCommand(args)
	var said strings.Builder
	if code := cli.Run(ctx, args, strings.NewReader(""), &said, &said); code != 0 {
		return fmt.Errorf("login exited with code %d:\n%s", code, said.String())
	}
	t.show("Signed in with OAuth; the demo played the browser. The profile is called demo.")
	return nil
}

func (t *tour) listTools(ctx context.Context) error {
	if err := t.startProxy(ctx, "--alias", "demo"); err != nil {
		return err
	}
	list, err := t.assistant.Request("tools/list", struct{}{})
	if err != nil {
		return err
	}
	var names []string
	for _, tool := range list.Result.Tools {
		firstSentence, _, _ := strings.Cut(tool.Description, ". ")
		t.show(fmt.Sprintf("%-20s %s", tool.Name, strings.TrimSuffix(firstSentence, ".")))
		names = append(names, tool.Name)
	}
	if want := []string{"searchNotes", "readNote", "listNotes", "getWorkspaceTree", "searchNotesByQuery", "getNoteById"}; !slices.Equal(names, want) {
		return fmt.Errorf("the tools are %v, not %v", names, want)
	}
	if bytes.Contains(list.Raw, []byte("workspaceSlug")) {
		return errors.New("a tool still asks for a workspace")
	}
	t.show("The first three are ours. None asks for a workspace: the proxy fills that in.")
	return nil
}

func (t *tour) search(context.Context) error {
	_, err := t.allowed("searchNotes", arguments{"query": "when do frost warnings come", "limit": 1}, "1. roadmap")
	return err
}

func (t *tour) read(context.Context) error {
	text, err := t.allowed("readNote", arguments{"note": "roadmap", "startLine": 3, "endLine": 4}, "---\n- Spring: frost warnings")
	_, rest, _ := strings.Cut(text, "version: ")
	t.version, _, _ = strings.Cut(rest, "\n")
	return err
}

func (t *tour) stray(context.Context) error {
	return t.refused("getNoteById", arguments{"workspaceSlug": "beta", "notePublicId": "betaplan"}, "workspace")
}

func (t *tour) refusedWrite(context.Context) error {
	return t.refused("editNote", oneWordEdit, "--write")
}

func (t *tour) staleWrite(ctx context.Context) error {
	if err := t.startProxy(ctx, "--alias", "demo", "--write"); err != nil {
		return err
	}
	web := t.server.Web("alpha")
	t.saved = web.Note("roadmap").Content + teammateLine
	web.Save(web.Note("roadmap").ID, t.saved)
	t.show("In the web app, a teammate adds: " + teammateLine)
	return t.refused("writeNote", arguments{"note": "roadmap", "content": "# A new roadmap\n", "version": t.version}, "has changed")
}

func (t *tour) edit(context.Context) error {
	if _, err := t.allowed("editNote", oneWordEdit, "+ - Spring"); err != nil {
		return err
	}
	return t.serverHas(strings.Replace(t.saved, "evening", "morning", 1))
}

func (t *tour) undo(context.Context) error {
	if _, err := t.allowed("undoNote", arguments{"note": "roadmap"}, "Undid"); err != nil {
		return err
	}
	return t.serverHas(t.saved)
}

func (t *tour) serverHas(roadmap string) error {
	if got := t.server.Web("alpha").Note("roadmap").Content; got != roadmap {
		return fmt.Errorf("the server has %q, not %q", got, roadmap)
	}
	return nil
}

func (t *tour) startProxy(ctx context.Context, args ...string) (err error) {
	t.assistant.stop()
	t.showCommand(args)
	t.assistant, err = startAssistant(ctx, args)
	return err
}

// allowed shows a call that must succeed and mention expected, and returns its text.
func (t *tour) allowed(tool string, args arguments, expected string) (string, error) {
	r, err := t.call(tool, args)
	if err == nil && (r.refused || !strings.Contains(r.text, expected)) {
		err = fmt.Errorf("%s did not answer with %q", tool, expected)
	}
	return r.text, err
}

// refused shows a call that the proxy must refuse by itself, mentioning reason.
func (t *tour) refused(tool string, args arguments, reason string) error {
	t.server.Forget()
	r, err := t.call(tool, args)
	carriesIt := func(r kontextedtest.Request) bool {
		return r.Message.Method == "tools/call" || r.Path == kontextedtest.PushRoute || r.Path == kontextedtest.UpdateRoute
	}
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(t.server.Requests(), carriesIt):
		return fmt.Errorf("%s reached the server", tool)
	case !r.refused || !strings.Contains(r.text, reason):
		return fmt.Errorf("%s was not refused with a word about %s", tool, reason)
	}
	t.show("The server never saw the call.")
	return nil
}

func (t *tour) call(tool string, args arguments) (reply, error) {
	shown, _ := json.Marshal(args) // plain values always encode
	fmt.Fprintf(t.out, "   > %s %s\n", tool, shown)
	r, err := t.assistant.call(tool, args)
	t.show(r.text)
	return r, err
}

func (t *tour) showCommand(args []string) {
	fmt.Fprintln(t.out, "   $ kontexted-mcp", strings.Join(args, " "))
}

func (t *tour) show(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(t.out, strings.TrimRight("     "+line, " \n"))
	}
}
