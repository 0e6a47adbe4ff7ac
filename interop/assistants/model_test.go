//go:build assistants && linux

package assistants_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

type object = map[string]any

// A call is one that the model makes. tool is the end of the tool's name, since each
// assistant puts its own prefix in front.
type call struct {
	tool string
	args object
}

// A tool is named as an assistant offers it to the model.
type tool struct{ namespace, name string }

// A prompt is what matters here of one request to a model.
type prompt struct {
	tools   []tool
	results map[string]string // by the id of their calls
}

// A toolUse is the model's answer that calls a tool.
type toolUse struct {
	id string
	tool
	args object
}

// An api is one maker's way to ask a model. Its answer to a nil toolUse is plain text.
type api struct {
	read   func(body []byte) (prompt, error)
	answer func(*toolUse) []object
	done   string // the stream's last line, if it has one
}

// A model makes the calls that it was given, and keeps their results.
type model struct {
	url string

	mu      sync.Mutex
	script  []call
	results []string
	offered []tool
	stalls  int
}

func startModel(t *testing.T) *model {
	m := &model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := m.serve(w, r); err != nil {
			t.Errorf("the model cannot read a request for %s: %v", r.URL.Path, err)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) plan(script []call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.results, m.offered, m.stalls = script, nil, nil, 0
}

// outcome returns the results so far, and the tools that were last on offer.
func (m *model) outcome() (results []string, offered []tool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results, m.offered
}

func (m *model) serve(w http.ResponseWriter, r *http.Request) error {
	if strings.HasSuffix(r.URL.Path, "count_tokens") || strings.HasSuffix(r.URL.Path, ":countTokens") {
		return json.NewEncoder(w).Encode(object{"input_tokens": 1, "totalTokens": 1})
	}
	for ending, api := range apis {
		if !strings.HasSuffix(r.URL.Path, ending) || r.Method != http.MethodPost {
			continue
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil //nolint:nilerr // the assistant has exited in the middle of a side request
		}
		p, err := api.read(body)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range api.answer(m.next(p)) {
			if name, ok := event["type"]; ok {
				fmt.Fprintf(w, "event: %s\n", name)
			}
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
		fmt.Fprint(w, api.done)
		return nil
	}
	http.NotFound(w, r)
	return nil
}

// next returns the call that follows p, or nil to end the turn.
func (m *model) next(p prompt) *toolUse {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := func() string { return fmt.Sprintf("call_%d_%d", len(m.results), m.stalls) }
	if result, ok := p.results[id()]; ok {
		// opencode 2 offers a server's tools only to the model's code, so only a call shows that one is missing.
		if again := strings.HasPrefix(result, "Unknown tool") && m.stall(); !again {
			m.results = append(m.results, result)
		}
	}
	if len(p.tools) == 0 || len(m.results) >= len(m.script) { // one without tools asks for a title or the like
		return nil
	}
	m.offered = p.tools
	c := m.script[len(m.results)]
	if i := slices.IndexFunc(p.tools, func(t tool) bool { return strings.HasSuffix(t.name, c.tool) }); i >= 0 {
		return &toolUse{id(), p.tools[i], c.args}
	}
	if !m.stall() {
		return nil
	}
	// Calling a tool that does not exist brings about another request.
	return &toolUse{"stall_" + strconv.Itoa(m.stalls), tool{name: "wait"}, object{"turn": m.stalls}}
}

// stall waits for a missing tool, or reports false if it has waited enough. Some assistants
// give a server about a second, which a busy machine can miss, and add its tools later.
func (m *model) stall() bool {
	if m.stalls == 10 {
		return false
	}
	m.stalls++
	time.Sleep(time.Second)
	return true
}

func encode(value any) string {
	text, _ := json.Marshal(value) // only plain values are passed
	return string(text)
}
