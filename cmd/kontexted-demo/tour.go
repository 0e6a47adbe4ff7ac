package main

import (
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

var newNote = map[string]string{"name": "compost", "title": "Compost tips", "content": "Turn it once a week."}

// A tour is the state that one step hands to the next.
type tour struct {
	server    *kontextedtest.Server
	out       io.Writer
	assistant *assistant
	found     string // the id of the note that the search found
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
		{"It searches the workspace", t.search},
		{"It reads the note", t.read},
		{"It cannot reach another workspace", t.stray},
		{"It cannot write", t.refusedWrite},
		{"With --write, the same call goes through", t.write},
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
	list, err := t.assistant.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	var names []string
	for _, tool := range list.Tools {
		t.show(fmt.Sprintf("%-20s %s", tool.Name, tool.Description))
		names = append(names, tool.Name)
		if strings.Contains(fmt.Sprint(tool.InputSchema), "workspaceSlug") {
			return fmt.Errorf("%s still asks for a workspace", tool.Name)
		}
	}
	if want := []string{"getWorkspaceTree", "searchNotesByQuery", "getNoteById"}; !slices.Equal(names, want) {
		return fmt.Errorf("the tools are %v, not %v", names, want)
	}
	t.show("None of them asks for a workspace: the proxy fills that in.")
	return nil
}

func (t *tour) search(ctx context.Context) (err error) {
	t.found, err = t.find(ctx, "roadmap")
	return err
}

func (t *tour) read(ctx context.Context) error {
	body, err := t.allowed(ctx, "getNoteById", map[string]string{"notePublicId": t.found})
	if err != nil {
		return err
	}
	t.show(body)
	if !strings.HasPrefix(body, "# Alpha roadmap") {
		return errors.New("that is not the roadmap")
	}
	return nil
}

func (t *tour) stray(ctx context.Context) error {
	return t.refused(ctx, "getNoteById", map[string]string{"workspaceSlug": "beta", "notePublicId": "betaplan"}, "workspace")
}

func (t *tour) refusedWrite(ctx context.Context) error {
	return t.refused(ctx, "createNote", newNote, "--write")
}

func (t *tour) write(ctx context.Context) error {
	if err := t.startProxy(ctx, "--alias", "demo", "--write"); err != nil {
		return err
	}
	if _, err := t.allowed(ctx, "createNote", newNote); err != nil {
		return err
	}
	t.show("Created. A search now finds it:")
	_, err := t.find(ctx, newNote["name"])
	return err
}

func (t *tour) startProxy(ctx context.Context, args ...string) (err error) {
	t.assistant.stop()
	t.showCommand(args)
	t.assistant, err = startAssistant(ctx, args)
	return err
}

// find shows a search that must match one note, and returns that note's id.
func (t *tour) find(ctx context.Context, query string) (string, error) {
	text, err := t.allowed(ctx, "searchNotesByQuery", map[string]string{"query": query})
	if err != nil {
		return "", err
	}
	var found struct {
		Matches []struct{ PublicID, Title string }
	}
	if json.Unmarshal([]byte(text), &found) != nil || len(found.Matches) != 1 {
		return "", fmt.Errorf("the search did not find exactly one note: %s", text)
	}
	note := found.Matches[0]
	t.show(fmt.Sprintf("%s (%s)", note.Title, note.PublicID))
	return note.PublicID, nil
}

// allowed shows a call that must succeed, and returns its text.
func (t *tour) allowed(ctx context.Context, tool string, arguments map[string]string) (string, error) {
	r, err := t.call(ctx, tool, arguments)
	if err == nil && r.refused {
		err = fmt.Errorf("%s failed: %s", tool, r.text)
	}
	return r.text, err
}

// refused shows a call that the proxy must refuse by itself, mentioning reason.
func (t *tour) refused(ctx context.Context, tool string, arguments map[string]string, reason string) error {
	before := len(t.server.Received("tools/call"))
	r, err := t.call(ctx, tool, arguments)
	switch {
	case err != nil:
		return err
	case len(t.server.Received("tools/call")) != before:
		return fmt.Errorf("%s reached the server", tool)
	case !r.refused || !strings.Contains(r.text, reason):
		return fmt.Errorf("%s was not refused with a word about %s: %s", tool, reason, r.text)
	}
	t.show(r.text)
	t.show("The server never saw the call.")
	return nil
}

func (t *tour) call(ctx context.Context, tool string, arguments map[string]string) (reply, error) {
	shown, _ := json.Marshal(arguments) // strings always encode
	fmt.Fprintf(t.out, "   > %s %s\n", tool, shown)
	return t.assistant.call(ctx, tool, arguments)
}

func (t *tour) showCommand(args []string) {
	fmt.Fprintln(t.out, "   $ kontexted-mcp", strings.Join(args, " "))
}

func (t *tour) show(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(t.out, strings.TrimRight("     "+line, " \n"))
	}
}
