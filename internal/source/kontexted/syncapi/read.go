package syncapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxPull is the limit on the size of a workspace, and so of a pull.
const MaxPull = 1 << 30

// ErrTooLarge reports a pull of more than the limit.
var ErrTooLarge = errors.New("the workspace has more Markdown than the limit of 1 GiB")

// timeLayout is how the server writes a time.
const timeLayout = "2006-01-02T15:04:05.000Z"

// Stamp spells t as the server does.
func Stamp(t time.Time) string { return t.UTC().Format(timeLayout) }

// A Status sums up a workspace. It cannot prove that a copy is current, as
// renaming a folder changes nothing in it.
type Status struct {
	Workspace    string    `json:"workspaceSlug"`
	Notes        int       `json:"noteCount"`
	Folders      int       `json:"folderCount"`
	LastModified time.Time `json:"lastModified"` // of the newest live note
}

// Status returns the workspace's counts.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.call(ctx, request{what: "asking for the workspace's status", route: "sync/status", query: url.Values{}, timeout: statusTimeout}, &status)
	if err == nil && status.Workspace != c.Workspace {
		err = ErrNoRoutes // something else answers there
	}
	return status, err
}

// A Note is a note with its body. A pull names its folder by row, and
// [Client.Note] by id; both are zero at the root.
type Note struct {
	ID        string    `json:"publicId"`
	Name      string    `json:"name"`
	Title     string    `json:"title"`
	Content   string    `json:"content"`
	FolderRow int64     `json:"folderId"`
	FolderID  string    `json:"folderPublicId"`
	Updated   time.Time `json:"updatedAt"`
}

// A Folder is a folder as a pull gives it.
type Folder struct {
	Row       int64  `json:"id"`
	ID        string `json:"publicId"`
	Name      string `json:"name"`
	ParentRow int64  `json:"parentId"`
}

// Pulled is all of a pull but its notes. Deleted folders are never in it.
type Pulled struct {
	Folders []Folder
	Deleted []struct {
		ID string `json:"publicId"`
	}
	Time time.Time // by the server's clock, after it read the rows
}

// Pull passes each note stamped later than since to keep, one at a time. With the
// zero time that is every note, which stalls the server for all its users.
func (c *Client) Pull(ctx context.Context, since time.Time, keep func(Note)) (Pulled, error) {
	query := url.Values{}
	if !since.IsZero() {
		query.Set("since", Stamp(since))
	}
	var pulled Pulled
	err := c.stream(ctx, request{what: "pulling the workspace", route: "sync/pull", query: query, timeout: pullTimeout}, func(body io.Reader) error {
		limited := &io.LimitedReader{R: body, N: c.MaxPull}
		err := pulled.decode(jsontext.NewDecoder(limited, lenient), keep)
		if err != nil && limited.N == 0 {
			return ErrTooLarge
		}
		return err
	})
	return pulled, err
}

func (p *Pulled) decode(in *jsontext.Decoder, keep func(Note)) error {
	err := each(in, '{', '}', func() error {
		name, err := in.ReadToken()
		if err != nil {
			return err
		}
		switch name.String() {
		case "notes":
			return each(in, '[', ']', func() error {
				var note Note
				if err := json.UnmarshalDecode(in, &note); err != nil {
					return err
				}
				keep(note)
				return nil
			})
		case "folders":
			return json.UnmarshalDecode(in, &p.Folders)
		case "deleted":
			return json.UnmarshalDecode(in, &p.Deleted)
		case "syncTimestamp":
			return json.UnmarshalDecode(in, &p.Time)
		}
		return in.SkipValue()
	})
	if err == nil && p.Time.IsZero() {
		return errors.New("it has no syncTimestamp")
	}
	return err
}

// each calls next for each member of an object, or each element of an array.
func each(in *jsontext.Decoder, opening, closing jsontext.Kind, next func() error) error {
	token, err := in.ReadToken()
	if err == nil && token.Kind() != opening {
		return fmt.Errorf("it has %v where %v belongs", token.Kind(), opening)
	}
	for err == nil && in.PeekKind() != closing {
		err = next()
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

// Note returns one note, or ErrNoNote if it is deleted or in another workspace.
func (c *Client) Note(ctx context.Context, id string) (Note, error) {
	var answer struct {
		Note Note `json:"note"`
	}
	err := c.call(ctx, request{what: "reading the note", route: "skill/note-by-id", body: map[string]any{"notePublicId": id}, timeout: callTimeout}, &answer)
	if err == nil && (answer.Note.ID != id || answer.Note.Updated.IsZero()) {
		err = errors.New("reading the note failed: the answer does not hold it")
	}
	return answer.Note, err
}

// A Tree is the folders of a workspace, as its MCP tool and its skill route give them.
type Tree struct {
	Root struct {
		Folders []branch `json:"folders"`
	} `json:"tree"`
}

type branch struct {
	ID       string   `json:"publicId"`
	Children []branch `json:"children"`
}

// FolderIDs returns the set of all the folders' ids.
func (t Tree) FolderIDs() map[string]bool {
	ids := map[string]bool{}
	for pending := t.Root.Folders; len(pending) > 0; pending = append(pending[1:], pending[0].Children...) {
		ids[pending[0].ID] = true
	}
	return ids
}

// Tree returns the folders that exist now.
func (c *Client) Tree(ctx context.Context) (Tree, error) {
	var tree Tree
	err := c.call(ctx, request{what: "listing the folders", route: "skill/workspace-tree", body: map[string]any{}, timeout: callTimeout}, &tree)
	return tree, err
}
