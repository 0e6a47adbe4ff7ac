// Package chroma searches repositories that chromadb-repo-indexer wrote into a
// Chroma collection.
package chroma

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// Kind declares the source. Its flags and variables include all those of
// mcp-chromadb-repo-search.
var Kind = source.Kind{
	Name:    "chroma",
	Summary: "semantic search of repositories indexed in Chroma",
	Example: "--server-url http://localhost:8000 --collection-name code --embedding-api-url http://localhost:11434 --embedding-model MODEL",
	Settings: withVariables([]source.Setting{
		{Name: "server-url", Required: true, Usage: "the Chroma server's address"},
		{Name: "collection-name", Required: true, Usage: "the collection that the indexer wrote"},
		{Name: "tenant", Default: "default_tenant", Usage: "the Chroma tenant"},
		{Name: "database", Default: "default_database", Usage: "the Chroma database"},
		{Name: "bearer-token", Secret: true, SentTo: []string{"server-url"}, Token: true, Usage: "the Chroma token; prefer the variable, since other users can see flags"},
		{Name: "token-header", Usage: "send the Chroma token as it is in this header, such as X-Chroma-Token"},
		{Name: "config", Vars: []string{"CHROMA_REPO_SEARCH_CONFIG_FILE"}, Type: source.Path, Usage: "the indexer's YAML file, for what flags and variables leave unset"},

		{Name: "embedding-api-url", Required: true, Usage: "an OpenAI-compatible embedding service's address"},
		{Name: "embedding-model", Required: true, Usage: "the model that the indexer used"},
		{Name: "embedding-api-key", Secret: true, SentTo: []string{"embedding-api-url"}, Usage: "the embedding service's key; prefer the variable, since other users can see flags"},
		{Name: "embedding-key-header", Usage: "send the embedding key as it is in this header, such as api-key"},
		{Name: "query-prefix", Type: source.Verbatim, Default: "query: ", Usage: "put before each query that is embedded; may be empty"},
		{Name: "max-distance", Type: source.Float, Usage: "leave out excerpts that are further than this from the query"},
		{Name: "link-base-url", Default: "https://github.com", Usage: "where the repositories are hosted"},

		{Name: "rerank-api-url", Usage: "a reranking service's address; needs --rerank-model"},
		{Name: "rerank-model", Usage: "the reranking model; needs --rerank-api-url"},
		{Name: "rerank-api-key", Secret: true, SentTo: []string{"rerank-api-url"}, Usage: "the reranking service's key; prefer the variable, since other users can see flags"},
		{Name: "rerank-key-header", Usage: "send the reranking key as it is in this header"},
		{Name: "rerank-candidate-multiplier", Type: source.Int, Default: "3", Usage: "candidates to rerank for each excerpt asked for"},
		{Name: "rerank-max-candidates", Type: source.Int, Default: "100", Usage: "the most candidates to rerank"},
		{Name: "rerank-max-document-bytes", Type: source.Int, Default: "0", Usage: "skip reranking if a candidate is larger; 0 for no limit"},
		{Name: "rerank-max-request-bytes", Type: source.Int, Default: "0", Usage: "skip reranking if the candidates together are larger; 0 for no limit"},

		{Name: "retry-attempts", Type: source.Int, Default: "3", Usage: "attempts at each request, in all"},
		{Name: "request-timeout", Vars: []string{"MCP_CHROMADB_REPO_SEARCH_REQUEST_TIMEOUT"}, Type: source.Duration, Default: "120s", Usage: "how long to wait for each attempt"},
	}),
	HTTPVar:        "MCP_CHROMADB_REPO_SEARCH_HTTP",
	DebugVar:       "MCP_CHROMADB_REPO_SEARCH_DEBUG",
	OpenOnLoopback: true,
	Complete:       completeFromFile,
	Open:           open,
}

// withVariables names a variable after each setting that declares none.
func withVariables(settings []source.Setting) []source.Setting {
	for i, s := range settings {
		if s.Vars == nil {
			settings[i].Vars = []string{variableOf(s.Name)}
		}
	}
	return settings
}

func variableOf(setting string) string {
	return "CHROMA_REPO_SEARCH_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// An index is a collection, with the services that it takes to search it.
type index struct {
	collection  *collection
	embedder    *embedder
	reranker    *reranker // nil when reranking is off
	maxDistance *float64  // nil for no limit
	linkBase    string
}

func open(config source.Config) (source.Source, error) {
	v := config.Values
	if err := checkValues(v); err != nil {
		return nil, err
	}
	linkBase, err := network.BaseURL(v["link-base-url"])
	if err != nil {
		return nil, fmt.Errorf("--link-base-url %w", err)
	}
	chroma, err := newService(config, "server-url", "bearer-token", "token-header")
	if err != nil {
		return nil, err
	}
	embeddings, err := newService(config, "embedding-api-url", "embedding-api-key", "embedding-key-header")
	if err != nil {
		return nil, err
	}
	x := &index{
		collection: &collection{
			service: chroma,
			url: fmt.Sprintf("%s/api/v2/tenants/%s/databases/%s/collections/",
				strings.TrimSuffix(chroma.base, "/api/v2"), url.PathEscape(v["tenant"]), url.PathEscape(v["database"])),
			name:          v["collection-name"],
			forwardsLogin: v["bearer-token"] == "",
		},
		embedder: &embedder{service: embeddings, model: v["embedding-model"], prefix: v["query-prefix"]},
		linkBase: linkBase,
	}
	if v["max-distance"] != "" {
		x.maxDistance = new(v.Float("max-distance"))
	}
	if v["rerank-api-url"] != "" {
		reranking, err := newService(config, "rerank-api-url", "rerank-api-key", "rerank-key-header")
		if err != nil {
			return nil, err
		}
		x.reranker = &reranker{
			service:          reranking,
			model:            v["rerank-model"],
			multiplier:       v.Int("rerank-candidate-multiplier"),
			maxCandidates:    v.Int("rerank-max-candidates"),
			maxDocumentBytes: v.Int("rerank-max-document-bytes"),
			maxRequestBytes:  v.Int("rerank-max-request-bytes"),
		}
	}
	return &source.Server{
		Name: "kontexted-mcp", Title: "Repository search in Chroma", Version: config.Version, Tools: x.tools(config.ResultLimit), Proof: x.prove,
	}, nil
}

func checkValues(v source.Values) error {
	for _, floor := range []struct {
		setting string
		least   float64
	}{
		{"retry-attempts", 1}, {"rerank-candidate-multiplier", 2}, {"rerank-max-candidates", 2},
		{"rerank-max-document-bytes", 0}, {"rerank-max-request-bytes", 0}, {"max-distance", 0},
	} {
		unused := strings.HasPrefix(floor.setting, "rerank-") && v["rerank-api-url"] == ""
		if !unused && v.Float(floor.setting) < floor.least {
			return fmt.Errorf("--%s must be at least %g", floor.setting, floor.least)
		}
	}
	name := v["collection-name"]
	switch {
	case len(name) < 3 || len(name) > 512 || !consistsOf(name, "._-") || strings.Trim(name, "._-") != name:
		return errors.New("--collection-name must be 3 to 512 letters, digits, dots, underscores or hyphens, with a letter or digit at each end")
	case (v["rerank-api-url"] == "") != (v["rerank-model"] == ""):
		return errors.New("--rerank-api-url and --rerank-model go together: give both or neither")
	case v.Duration("request-timeout") <= 0:
		return errors.New("--request-timeout must be above zero")
	}
	return nil
}

// consistsOf reports whether text has only ASCII letters, digits and the given marks.
func consistsOf(text, marks string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"+marks) == ""
}

// prove calls every service that a search needs, so that a wrong key or model
// shows at login. Here a failing reranker is an error.
func (x *index) prove(ctx context.Context) (string, error) {
	const query = "readme"
	s, err := x.collection.open(ctx)
	if err != nil {
		return "", err
	}
	if _, err := x.nearest(ctx, s, query, filter{}, 1); err != nil {
		return "", err
	}
	if x.reranker != nil {
		if _, err := x.reranker.rerank(ctx, query, []chunk{{text: "first"}, {text: "second"}}); err != nil {
			return "", err
		}
	}
	count, err := s.count(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s in collection %s", plural(count, "indexed excerpt"), x.collection.name), nil
}
