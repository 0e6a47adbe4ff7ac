package kontexted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

const (
	serverName   = "kontexted-mcp-server" // in Kontexted's handshake
	probeTimeout = 5 * time.Second
)

var (
	errOff         = hint.With(errors.New("they are turned off by --no-note-tools"), "turn them on with --no-note-tools=false")
	errNoWorkspace = hint.With(errors.New("the profile has no workspace"), "give it one with --workspace")
	errNoRoutes    = hint.With(syncapi.ErrNoRoutes, "upgrade Kontexted, or let /api/sync and /api/skill through the reverse proxy in front of it")
)

// An offer is what the last list of tools had of ours. It is zero before the first.
type offer struct {
	made        bool
	absent      error // why Kontexted got none
	otherServer bool
}

func (n *Notes) lastOffer() offer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.offer
}

func (n *Notes) setOffer(o offer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.offer = o
}

// Absent returns why the last list of tools had no note tools. It is nil if it
// had them, and for a server that is not Kontexted.
func (n *Notes) Absent() error { return n.lastOffer().absent }

func (n *Notes) allows(noteTool string) bool {
	return n.config.Withheld == nil || !n.config.Withheld(noteTool)
}

// listTools returns the server's tools and, if it is Kontexted, ours before them.
func (n *Notes) listTools(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	list, err := rpc.AllTools(ctx, n.next, req, peer)
	if err != nil {
		return nil, err
	}
	var tools []rpc.Object
	for _, tool := range list.List("tools") {
		tools = append(tools, rpc.AsObject(tool))
	}
	lists := func(name string) bool {
		return slices.ContainsFunc(tools, func(tool rpc.Object) bool { return tool.Text("name") == name })
	}
	var o offer
	if o.otherServer = slices.ContainsFunc(ReadTools, func(name string) bool { return !lists(name) }); !o.otherServer {
		o.absent = n.probe(ctx)
		o.made = o.absent == nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	n.setOffer(o)

	var definitions []json.RawMessage
	if o.made {
		mark := rpc.Object{}.With(noteToolKey, json.RawMessage("true")).JSON()
		for _, raw := range n.tools().Definitions() {
			if tool := rpc.AsObject(raw); !lists(tool.Text("name")) {
				definitions = append(definitions, tool.With("_meta", mark).JSON())
			}
		}
	} else if !slices.ContainsFunc(tools, IsNoteTool) {
		return list.JSON(), nil
	}
	for _, tool := range tools {
		if IsNoteTool(tool) { // the server is another kontexted-mcp, say
			tool = tool.With("_meta", tool.Object("_meta").Without(noteToolKey).JSON())
		}
		if p, ok := pointers[tool.Text("name")]; ok && o.made && !lists(p.to) && n.allows(p.to) {
			tool = tool.With("description", rpc.Quote(strings.TrimSpace(tool.Text("description")+"\n\n"+p.sentence)))
		}
		definitions = append(definitions, tool.JSON())
	}
	return list.With("tools", rpc.Array(definitions)).JSON(), nil
}

// pointers are added to the descriptions of the server's tools that ours do better.
var pointers = map[string]struct{ to, sentence string }{
	SearchNotesByQuery: {searchNotes, "This sees only names and titles: to search the notes' text, use searchNotes."},
	UpdateNoteContent:  {editNote, "This replaces the whole note, even what others have saved since you read it: to change a part safely, use editNote."},
}

// probe returns why a Kontexted server gets no note tools, or nil if it does.
func (n *Notes) probe(ctx context.Context) error {
	switch {
	case n.config.Off:
		return errOff
	case n.slug == "":
		return errNoWorkspace
	case n.lastOffer().made:
		return nil
	}
	timed, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("the server's sync routes have not answered in %s", probeTimeout))
	defer cancel()
	_, err := n.api.Status(timed)
	n.copy.Heard(ctx, err)
	if errors.Is(err, syncapi.ErrNoRoutes) {
		return errNoRoutes
	}
	// Once there is a copy, the tools stay through an outage or a refusal, and explain it.
	if has, _ := n.copy.Routes(); has {
		return nil
	}
	return err
}

// handshake adds our instructions to the server's. It asks the server nothing, so
// it goes by what earlier requests and processes have learnt.
func (n *Notes) handshake(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	raw, err := n.next(ctx, req, peer)
	if err != nil || !n.enabled() {
		return raw, err
	}
	result := rpc.AsObject(raw)
	name := result.Object("serverInfo").Text("name") + result.Object("_meta").Object(rpc.MetaServerInfo).Text("name")
	has, lacks := n.copy.Routes()
	o := n.lastOffer()
	known := o.made || has
	if !o.made && (o.absent != nil || o.otherServer || lacks) || !known && name != serverName {
		return raw, nil
	}
	instructions := strings.TrimSpace(result.Text("instructions") + "\n\n" + n.instructions(known))
	return result.With("instructions", rpc.Quote(instructions)).JSON(), nil
}

func (n *Notes) instructions(known bool) string {
	text := fmt.Sprintf("These tools work on the Markdown notes of the Kontexted workspace %q.", n.slug)
	var steps []string
	for _, step := range []struct{ tool, text string }{
		{searchNotes, "To answer a question, begin with searchNotes, which searches the notes' text."},
		{readNote, "Then read just the section or lines that you need with readNote."},
		{listNotes, "listNotes shows the folders, or what changed lately."},
		{editNote, "Change a note with editNote, which keeps what others have written."},
		{undoNote, "undoNote takes a change back."},
	} {
		if n.allows(step.tool) {
			steps = append(steps, step.text)
		}
	}
	if len(steps) > 0 && !known {
		steps = append(steps, "An older server lacks these tools; use those that are listed.")
	}
	return strings.Join(append([]string{text}, steps...), " ")
}
