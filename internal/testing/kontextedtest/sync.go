package kontextedtest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// The sync and skill routes that the note tools use. Kontexted's events route is not
// imitated: it misses changes and gives wrong times, so they must not ask for it.
const (
	StatusRoute = "/api/sync/status"
	PullRoute   = "/api/sync/pull"
	PushRoute   = "/api/sync/push"
	TreeRoute   = "/api/skill/workspace-tree"
	NoteRoute   = "/api/skill/note-by-id"
	CreateRoute = "/api/skill/create-note"
	UpdateRoute = "/api/skill/update-note-content"
)

// A SyncInterceptor is an Interceptor for the sync and skill routes.
type SyncInterceptor func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter))

// InterceptSync sets the interceptor of those routes, or with nil clears it.
func (s *Server) InterceptSync(intercept SyncInterceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onSync = intercept
}

// Stall makes the next full pull last until resume is called. Once it has begun,
// stalled is closed, and every other request of any client waits for it.
func (s *Server) Stall() (stalled <-chan struct{}, resume func()) {
	began, over := make(chan struct{}), make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onStall = sync.OnceFunc(func() {
		s.stall.Lock()
		defer s.stall.Unlock()
		close(began)
		<-over
	})
	return began, sync.OnceFunc(func() { close(over) })
}

// SyncRequests returns the Requests for any sync or skill route.
func (s *Server) SyncRequests() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool {
		return !strings.HasPrefix(r.Path, "/api/sync/") && !strings.HasPrefix(r.Path, "/api/skill/")
	})
}

// A route answers for one workspace, given the query or the body.
type route func(*workspace, arguments) (status int, answer any)

func (s *Server) addSyncRoutes() {
	for pattern, serve := range map[string]route{
		"GET " + StatusRoute:  (*workspace).status,
		"GET " + PullRoute:    (*workspace).pull,
		"POST " + PushRoute:   (*workspace).push,
		"POST " + TreeRoute:   skill((*workspace).tree, ""),
		"POST " + NoteRoute:   skill((*workspace).read, ""),
		"POST " + CreateRoute: skill((*workspace).createUnique, "note"),
		"POST " + UpdateRoute: skill((*workspace).update, "note"),
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			args := routeArguments(r)
			next := func(w http.ResponseWriter) {
				status, answer := s.serveRoute(r, serve, args)
				s.mu.Lock()
				stall := s.onStall
				s.mu.Unlock()
				if stall != nil && r.URL.Path == PullRoute && args.text("since") == "" {
					stall()
				}
				writeJSON(w, status, answer)
			}
			s.mu.Lock()
			intercept := s.onSync
			s.mu.Unlock()
			if intercept == nil {
				next(w)
			} else {
				intercept(w, r, next)
			}
		})
	}
}

func routeArguments(r *http.Request) arguments {
	args := arguments{}
	if r.Method == http.MethodGet {
		for name := range r.URL.Query() {
			args[name] = r.URL.Query().Get(name)
		}
	} else if body, err := io.ReadAll(r.Body); err == nil {
		_ = json.Unmarshal(body, &args) // junk lacks a workspace, and is refused for that
	}
	return args
}

func (s *Server) serveRoute(r *http.Request, serve route, args arguments) (int, any) {
	// Every fault of a token looks the same here: no challenge, and no scope is checked.
	s.mu.Lock()
	token, known := s.logins.accessTokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	accepted := known && (token.expiry.IsZero() || time.Now().Before(token.expiry))
	s.mu.Unlock()
	if !accepted {
		return http.StatusUnauthorized, object{"error": "Unauthorized"}
	}
	if args.text("workspaceSlug") == "" {
		return refuse("workspaceSlug is required")
	}
	s.notebook.mu.Lock()
	defer s.notebook.mu.Unlock()
	w, refused := s.notebook.open(args.text("workspaceSlug"))
	if refused != "" {
		return refuse(refused)
	}
	return serve(w, args)
}

func refuse(why refusal) (int, any) {
	if strings.Contains(string(why), "already exists") {
		return http.StatusConflict, object{"error": why}
	}
	if strings.HasSuffix(string(why), "not found") {
		return http.StatusNotFound, object{"error": why}
	}
	return http.StatusBadRequest, object{"error": why}
}

// skill serves a tool as plain JSON, under key if there is one.
func skill(run func(*workspace, arguments) (outcome, refusal), key string) route {
	return func(w *workspace, args arguments) (int, any) {
		switch done, refused := run(w, args); {
		case refused != "":
			return refuse(refused)
		case key != "":
			return http.StatusOK, object{key: done.data}
		default:
			return http.StatusOK, done.data
		}
	}
}

func (w *workspace) createUnique(args arguments) (outcome, refusal) {
	name := args.text("name")
	parent, _ := w.parent(args.text("folderPublicId"))
	switch {
	case !validName.MatchString(name):
		return outcome{}, "Note" + nameRule
	case slices.ContainsFunc(w.live(), func(n *note) bool { return n.folder == parent && n.name == name }):
		return outcome{}, "A note with this name already exists"
	}
	return w.createNote(args)
}

func (w *workspace) status(arguments) (int, any) {
	live := w.live()
	var lastModified *string
	if len(live) > 0 {
		lastModified = new(stamp(slices.MaxFunc(live, func(a, b *note) int { return a.updated.Compare(b.updated) }).updated))
	}
	return http.StatusOK, object{"workspaceSlug": w.slug, "noteCount": len(live), "folderCount": len(w.folders), "lastModified": lastModified}
}

// pull gives the rows strictly later than since. A removed folder leaves no row.
func (w *workspace) pull(args arguments) (int, any) {
	var since time.Time
	if text := args.text("since"); text != "" {
		var err error
		if since, err = time.Parse(time.RFC3339, text); err != nil {
			return refuse("Invalid since timestamp")
		}
	}
	notes, deleted, folders := []object{}, []object{}, []object{}
	for _, n := range w.notes {
		switch {
		case n.deleted.After(since):
			deleted = append(deleted, object{"publicId": n.id, "deletedAt": stamp(n.deleted)})
		case n.deleted.IsZero() && n.updated.After(since):
			notes = append(notes, object{
				"id": n.row, "publicId": n.id, "name": n.name, "title": n.title, "content": n.content,
				"folderId": n.folder.rowID(), "folderPath": w.path(n.folder), "updatedAt": stamp(n.updated),
			})
		}
	}
	for _, f := range w.folders {
		if f.updated.After(since) {
			folders = append(folders, object{
				"id": f.row, "publicId": f.id, "name": f.name, "displayName": f.displayName, "parentId": f.parent.rowID(),
				"folderPath": w.path(f), "updatedAt": stamp(f.updated), "isEmpty": !w.holdsNotes(f),
			})
		}
	}
	slices.Reverse(folders) // no order is promised, so children come before their parents
	return http.StatusOK, struct {
		Notes   []object `json:"notes"`
		Deleted []object `json:"deleted"`
		Folders []object `json:"folders"`
		Time    string   `json:"syncTimestamp"`
	}{notes, deleted, folders, stamp(w.now())}
}

// holdsNotes ignores subfolders.
func (w *workspace) holdsNotes(f *folder) bool {
	return slices.ContainsFunc(w.notes, func(n *note) bool { return n.folder == f && n.deleted.IsZero() })
}
