package chroma

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// stepLimit is how long one request may take with all its retries, unless
// --request-timeout allows a single attempt more.
const stepLimit = 2 * time.Minute

// A service is one of the back ends: Chroma, the embedder or the reranker.
type service struct {
	base   string
	client rest.Client
	limit  time.Duration
	log    *slog.Logger

	urlSetting, keySetting string // for advice
}

// newService takes the names of the settings that describe one back end.
func newService(config source.Config, urlSetting, keySetting, headerSetting string) (*service, error) {
	v := config.Values
	base, err := network.BaseURL(v[urlSetting])
	if err != nil {
		return nil, fmt.Errorf("--%s %w", urlSetting, err)
	}
	key, keyHeader := v[keySetting], v[headerSetting]
	header := http.Header{"User-Agent": {"kontexted-mcp/" + config.Version}}
	scheme, _, _ := strings.Cut(key, " ")
	switch {
	case strings.ContainsFunc(key, unicode.IsControl):
		return nil, fmt.Errorf("the value of --%s has a line break or control character in it", keySetting)
	case !consistsOf(keyHeader, "-_"):
		return nil, fmt.Errorf("--%s must be just the name of a header, such as X-Api-Key", headerSetting)
	case key == "":
	case keyHeader != "":
		header.Set(keyHeader, key)
	case strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic"):
		header.Set("Authorization", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
	timeout := v.Duration("request-timeout")
	return &service{
		base: base,
		client: rest.Client{
			Header: header,
			// One gateway may stand before all three services, and know every key.
			Secrets:  []string{v["bearer-token"], v["embedding-api-key"], v["rerank-api-key"]},
			Timeout:  timeout,
			Attempts: v.Int("retry-attempts"),
		},
		limit: max(stepLimit, timeout),
		log:   config.Log,

		urlSetting: urlSetting, keySetting: keySetting,
	}, nil
}

// call sends req, whose only header of its own is an HTTP caller's Authorization.
func (s *service) call(ctx context.Context, req rest.Request, out any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limit, fmt.Errorf("no answer in %s: %w", s.limit, context.DeadlineExceeded))
	defer cancel()
	began := time.Now()
	err := s.client.Do(ctx, req, out)
	if err == nil {
		s.log.DebugContext(ctx, req.What, "took", time.Since(began))
		return nil
	}
	s.log.DebugContext(ctx, req.What, "took", time.Since(began), "error", rest.WithoutBody(err))
	switch refused := rest.Status(err) == http.StatusUnauthorized || rest.Status(err) == http.StatusForbidden; {
	case refused && req.Header != nil:
		return hint.With(err, "check the Authorization header that you sent")
	case refused:
		return hint.With(err, "check the key in %s", variableOf(s.keySetting))
	case rest.Status(err) == http.StatusNotFound && s.urlSetting != "server-url": // a session explains Chroma's
		return hint.With(err, "check --%s and the model's name", s.urlSetting)
	case errors.As(err, new(*net.OpError)):
		return hint.With(err, "check --%s, and that the service is running", s.urlSetting)
	}
	return err
}

// endpoint returns the address of an OpenAI-style operation. It adds /v1 unless
// the path has a version in it, as in /v1 or /v1beta/openai.
func (s *service) endpoint(operation string) string {
	for _, segment := range strings.Split(s.base, "/")[3:] {
		if len(segment) > 1 && segment[0] == 'v' && unicode.IsDigit(rune(segment[1])) {
			return strings.TrimSuffix(s.base, "/"+operation) + "/" + operation
		}
	}
	return s.base + "/v1/" + operation
}
