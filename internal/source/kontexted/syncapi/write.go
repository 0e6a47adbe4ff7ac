package syncapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z0-9]+(-[a-z0-9]+)*|[a-z0-9]+(_[a-z0-9]+)*|[A-Za-z][A-Za-z0-9]*)$`)
})

// ValidName reports whether the server takes name for a note or a folder: ASCII
// in just one of kebab, snake, camel and Pascal case.
func ValidName(name string) bool { return validName().MatchString(name) }

// Fields are all that a push sets. None can be left as it is.
type Fields struct {
	// Folder is a path. The server creates what is missing, silently drops a name
	// that is not valid, and takes the older of two namesakes.
	Folder               string
	Name, Title, Content string
}

func (f Fields) change(kind string) map[string]any {
	return map[string]any{"type": kind, "folderPath": f.Folder, "name": f.Name, "title": f.Title, "content": f.Content}
}

// Create adds a note and its folders, even at a path that is taken, and returns its id.
func (c *Client) Create(ctx context.Context, fields Fields) (id string, err error) {
	return c.push(ctx, "creating the note", fields.change("create"))
}

// CreateIn adds a note to the folder with that id, or with "" to the root, and
// returns the note's id. It refuses a name that is taken, and ignores fields.Folder.
// The server does not check that the folder is in the workspace.
func (c *Client) CreateIn(ctx context.Context, folderID string, fields Fields) (id string, err error) {
	body := map[string]any{"name": fields.Name, "title": fields.Title, "content": fields.Content}
	if folderID != "" {
		body["folderPublicId"] = folderID
	}
	var answer struct {
		Note Note `json:"note"`
	}
	err = c.call(ctx, request{what: "creating the note", route: "skill/create-note", body: body, writes: true, timeout: callTimeout}, &answer)
	if rest.Status(err) == http.StatusConflict {
		return "", ErrConflict
	}
	return answer.Note.ID, err
}

// Update replaces a note, or returns ErrConflict if it was changed after expected.
// The server does not check that id is in the workspace.
func (c *Client) Update(ctx context.Context, id string, expected time.Time, fields Fields) error {
	change := fields.change("update")
	change["publicId"], change["expectedMtime"] = id, Stamp(expected)
	_, err := c.push(ctx, "saving the note", change)
	return err
}

// Delete deletes a note, whatever its time. The server does not check that id is
// in the workspace.
func (c *Client) Delete(ctx context.Context, id string) error {
	_, err := c.push(ctx, "deleting the note", map[string]any{"type": "delete", "publicId": id})
	return err
}

// SetContent replaces a note's body, whatever its time, and never moves it.
func (c *Client) SetContent(ctx context.Context, id, content string) error {
	body := map[string]any{"notePublicId": id, "content": content}
	return c.call(ctx, request{what: "saving the note", route: "skill/update-note-content", body: body, writes: true, timeout: callTimeout}, &struct{}{})
}

// push sends one change. Its answer is 200 even when the change fails.
func (c *Client) push(ctx context.Context, what string, change map[string]any) (id string, err error) {
	var answer map[string][]struct {
		ID    string `json:"publicId"`
		Error string `json:"error"`
	}
	req := request{what: what, route: "sync/push", body: map[string]any{"changes": []any{change}}, writes: true, timeout: callTimeout}
	if err := c.call(ctx, req, &answer); err != nil {
		return "", err
	}
	switch failed, done := answer["errors"], slices.Concat(answer["accepted"], answer["created"]); {
	case len(done) > 0:
		return done[0].ID, nil
	case len(answer["conflicts"]) > 0:
		return "", ErrConflict
	case len(failed) == 0:
		return "", rest.WriteFailed(errors.New(what + " failed: the answer does not mention it"))
	case failed[0].Error == "Note not found":
		return "", ErrNoNote
	default:
		return "", fmt.Errorf("%s failed; the server says %q", what, sanitize.OneLine(sanitize.Redact(failed[0].Error, c.Secrets()...), 300))
	}
}
