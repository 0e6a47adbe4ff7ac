package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

const excessTool = "excess"

// An excessiveServer has one tool, which answers as its argument "do" says, or else
// with the size of its argument "text".
type excessiveServer struct {
	held       chan struct{} // gets a value for each call that waits for release
	release    chan struct{}
	extraTools atomic.Int64
}

func (s *excessiveServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments struct{ Do, Text string } }
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	start := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":`, m.ID)
	text, end := start+`{"content":[{"type":"text","text":"`, `"}]}}`
	answer := func(contentType, start, filler string, times int, end string) {
		w.Header().Set("Content-Type", contentType)
		_ = writeFilled(w, start, filler, times, end) // the proxy hangs up at its limit
	}
	const asJSON, asStream = "application/json", "text/event-stream"
	switch do := m.Params.Arguments.Do; {
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "initialize":
		answer(asJSON, start, "", 0, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"excess","version":"1"}}}`)
	case m.Method == "tools/list":
		const tool = `{"name":"%s","inputSchema":{"type":"object"}}`
		tools := []string{fmt.Sprintf(tool, excessTool)}
		for n := range s.extraTools.Load() {
			tools = append(tools, fmt.Sprintf(tool, fmt.Sprint("extra", n)))
		}
		answer(asJSON, start, "", 0, `{"tools":[`+strings.Join(tools, ",")+`]}}`)
	case m.Method != "tools/call":
		w.WriteHeader(http.StatusBadRequest)
	case do == "huge JSON":
		answer(asJSON, text, "x", 2e9, end)
	case do == "huge line":
		answer(asStream, "data: "+text, "x", 2e9, end+"\n\n")
	case do == "huge event":
		answer(asStream, "data: "+start+"[\n", "data: "+strings.Repeat("1,", 47)+"\n", 2e7, "data: 1]}\n\n")
	case do == "deep":
		answer(asJSON, start, "[", 1e6, strings.Repeat("]", 1e6)+"}")
	case do == "largest":
		answer(asStream, "data: "+text, "x", largest, end+"\n\n")
	case do == "change the list":
		answer(asStream, `data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`+"\n\n", "", 0, "data: "+text+end+"\n\n")
	case do == "hold":
		s.held <- struct{}{}
		select {
		case <-s.release:
		case <-r.Context().Done():
		}
		fallthrough
	default:
		answer(asJSON, text, "", 0, fmt.Sprint(len(m.Params.Arguments.Text), " bytes", end))
	}
}

// writeFilled writes start, filler so many times, and end, without holding all that.
func writeFilled(w io.Writer, start, filler string, times int, end string) error {
	const atOnce = 1 << 16
	block := strings.Repeat(filler, min(times, atOnce))
	_, err := io.WriteString(w, start)
	for ; err == nil && times > 0; times -= atOnce {
		_, err = io.WriteString(w, block[:len(filler)*min(times, atOnce)])
	}
	if err == nil {
		_, err = io.WriteString(w, end)
	}
	return err
}
