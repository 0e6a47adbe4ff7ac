package chroma

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// pageSize is the most records that Chroma Cloud returns at a time.
const pageSize = 300

// A collection is the client of Chroma's v2 API for one collection.
type collection struct {
	*service
	url           string // of the database's collections, with a final slash
	name          string
	forwardsLogin bool // no token is configured, so an HTTP caller's is used
	knownID       atomic.Pointer[string]
}

// A session is one tool call's access to the collection.
type session struct {
	*collection
	forwarded http.Header // the HTTP caller's credentials, or nil
	id        string
	fresh     bool // id was looked up during this call
}

// open finds the collection's id. A caller with credentials of their own neither
// reads nor fills the cache: a gateway may check access only at the lookup, or
// lead each token to another collection.
func (c *collection) open(ctx context.Context) (*session, error) {
	s := &session{collection: c}
	if caller := rpc.CallerOf(ctx); c.forwardsLogin && caller != nil && caller.Authorization != "" {
		s.forwarded = http.Header{"Authorization": {caller.Authorization}}
	} else if id := c.knownID.Load(); id != nil {
		s.id = *id
		return s, nil
	}
	return s, s.lookUp(ctx)
}

func (s *session) lookUp(ctx context.Context) error {
	var reply struct{ ID string }
	err := s.call(ctx, rest.Request{What: "Chroma collection lookup", Method: http.MethodGet, URL: s.url + s.name, Header: s.forwarded}, &reply)
	switch {
	case rest.Status(err) == http.StatusNotFound:
		return hint.With(err, "check --collection-name, --tenant and --database, and that the indexer has run")
	case err != nil:
		return err
	case reply.ID == "":
		return errors.New("the Chroma collection lookup gave no id; check --server-url")
	}
	s.id, s.fresh = reply.ID, true
	if s.forwarded == nil {
		s.knownID.Store(&reply.ID)
	}
	return nil
}

// do calls an operation of the collection. A collection that was made anew has
// another id, so a remembered one that is not found is looked up again.
func (s *session) do(ctx context.Context, method, operation string, body any, out any) error {
	address := s.url + url.PathEscape(s.id) + "/" + operation
	err := s.call(ctx, rest.Request{What: "Chroma " + operation, Method: method, URL: address, Header: s.forwarded, Body: body}, out)
	if rest.Status(err) != http.StatusNotFound || s.fresh {
		return err
	}
	s.knownID.Store(nil)
	if err := s.lookUp(ctx); err != nil {
		return err
	}
	return s.do(ctx, method, operation, body, out)
}

// A selection is the body of a query or a get.
type selection struct {
	Vectors       []json.RawMessage `json:"query_embeddings,omitempty"`
	Nearest       int               `json:"n_results,omitempty"`
	Limit         int               `json:"limit,omitempty"`
	Offset        int               `json:"offset,omitempty"`
	Include       []string          `json:"include"`
	Where         clause            `json:"where,omitempty"`
	WhereDocument clause            `json:"where_document,omitempty"`
}

// query returns the n chunks nearest to vector, nearest first.
func (s *session) query(ctx context.Context, vector json.RawMessage, f filter, n int) ([]chunk, error) {
	var reply struct {
		Documents [][]string
		Metadatas [][]metadata
		Distances [][]float64
	}
	body := selection{
		Vectors: []json.RawMessage{vector}, Nearest: n, Include: []string{"documents", "metadatas", "distances"},
		Where: allOf(f.scope.clauses()...), WhereDocument: f.document(),
	}
	if err := s.do(ctx, http.MethodPost, "query", body, &reply); err != nil {
		return nil, err
	}
	if len(reply.Documents) != 1 || len(reply.Metadatas) != 1 || len(reply.Distances) != 1 ||
		len(reply.Metadatas[0]) != len(reply.Documents[0]) || len(reply.Distances[0]) != len(reply.Documents[0]) {
		return nil, errors.New("the Chroma query gave no matching lists of documents, metadata and distances")
	}
	chunks := make([]chunk, len(reply.Documents[0]))
	for i, document := range reply.Documents[0] {
		chunks[i] = chunk{metadata: reply.Metadatas[0][i], text: excerptOf(document), distance: &reply.Distances[0][i]}
	}
	return chunks, nil
}

// get returns the chunks that body selects, in no useful order.
func (s *session) get(ctx context.Context, body selection) ([]chunk, error) {
	var reply struct {
		Documents []string
		Metadatas []metadata
	}
	body.Include = append(body.Include, "metadatas")
	if err := s.do(ctx, http.MethodPost, "get", body, &reply); err != nil {
		return nil, err
	}
	chunks := make([]chunk, len(reply.Metadatas))
	for i := range chunks {
		chunks[i].metadata = reply.Metadatas[i]
		if i < len(reply.Documents) {
			chunks[i].text = excerptOf(reply.Documents[i])
		}
	}
	return chunks, nil
}

func (s *session) count(ctx context.Context) (int, error) {
	var n int
	err := s.do(ctx, http.MethodGet, "count", nil, &n)
	return n, err
}
