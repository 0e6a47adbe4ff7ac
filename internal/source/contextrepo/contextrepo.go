// Package contextrepo is the kind that serves a Context Repo account: a hosted
// store of prompts, documents and collections.
package contextrepo

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

const keyVar = "CONTEXTREPO_API_KEY"

// Kind declares the context-repo source.
var Kind = source.Kind{
	Name:    "context-repo",
	Summary: "prompts, documents and collections in Context Repo",
	Settings: []source.Setting{
		{Name: "api-key", Vars: []string{keyVar}, Usage: "an API key, from the dashboard's Settings, API Keys", Required: true, Secret: true, NoFlag: true, Token: true, SentTo: []string{"url"}},
		{Name: "url", Vars: []string{"CONTEXTREPO_API_URL"}, Usage: "the service's address", Default: "https://api.contextrepo.com"},
	},
	Open: open,
}

// A repo is one account, and the tools that offer it.
type repo struct {
	service *hosted.Service
	tools   *source.Toolset
	listed  sync.Map // by promptRef, each prompt that prompts/list has read
}

func open(config source.Config) (source.Source, error) {
	key := config.Values["api-key"]
	if !strings.HasPrefix(key, "gm_") {
		config.Log.Warn("Context Repo's keys begin with gm_, and this one does not")
	}
	header := http.Header{"Authorization": {"API-Key " + key}, "Content-Type": {"application/json"}}
	service, err := hosted.NewService(config, key, header, map[int]string{
		http.StatusUnauthorized:          "Check the key in Context Repo's dashboard (Settings, API Keys); then set " + keyVar + " or log in again.",
		http.StatusForbidden:             "Use a key with the scope for this: prompts.read, prompts.write, documents.read or documents.write (collections use the document scopes).",
		http.StatusNotFound:              "Check the id, which a list or a search will show; an item that the key may not see also counts as not found. If nothing is ever found, check the service's address (--url).",
		http.StatusConflict:              "Read the item again before changing it.",
		http.StatusRequestEntityTooLarge: "Send less content at once.",
	})
	if err != nil {
		return nil, err
	}
	r := &repo{service: service, tools: hosted.NewToolset(config)}
	r.addUserTool()
	r.addPromptTools()
	r.addDocumentTools()
	r.addCollectionTools()
	r.addSearchTools()
	r.addChunkTools()
	return &source.Server{Name: "context-repo", Version: config.Version, Tools: r.tools, Proof: r.prove, Methods: map[string]source.Method{
		"prompts/list": r.listPrompts, "prompts/get": r.getPrompt, "resources/list": listResources, "resources/read": r.readResource,
	}}, nil
}

type user struct {
	record
	Email, ExternalID, AuthMethod, Permissions value
}

const userRoute = "/v1/user/me"

func (r *repo) addUserTool() {
	add(r, tool("get_user_info", reads, "Show whose account this is and which permissions its key has. Use it when a call is refused."),
		func(struct{}) request { return get(userRoute, nil) },
		func(_ struct{}, got reply[user]) string {
			u := got.Data
			return paragraphs(u.Name.Between("# ", ""), lines(
				bullet("ID", u.id()), bullet("Email", u.Email), bullet("External ID", u.ExternalID),
				bullet("Auth Method", u.AuthMethod), bullet("Permissions", u.Permissions),
			))
		})
}

// prove asks whose key this is, which no scope is documented to govern. Should
// that be forbidden all the same, whatever the key may read is proof enough.
func (r *repo) prove(ctx context.Context) (string, error) {
	got, err := send[user](ctx, r, get(userRoute, nil))
	if err == nil {
		u := got.Data
		return hosted.Join(" ", "an account", cmp.Or(u.Email, u.Name, u.id()).Between("for ", ""), u.Permissions.Between("(", ")")), nil
	}
	switch rest.Status(err) {
	case http.StatusNotFound:
		return "", errors.New("this address has no Context Repo API (HTTP 404); check --url, which is given without /v1")
	case http.StatusForbidden:
		for _, kind := range []noun{prompts, documents} {
			if _, err := send[[]record](ctx, r, get(kind.route(), url.Values{"limit": {"1"}})); err == nil {
				return "a key that may read " + kind.plural(), nil
			}
		}
	}
	return "", err
}
