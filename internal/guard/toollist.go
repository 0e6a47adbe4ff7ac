package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// A toolList is all pages of a source's tools, judged. It is the rpc.Lease of each
// call that it let through.
type toolList struct {
	raw      json.RawMessage // the result of tools/list, as one page
	verdicts []Verdict
	byName   map[string]Verdict
	current  atomic.Bool
}

// Valid reports whether calls are still judged by l, which may be nil.
func (l *toolList) Valid() bool { return l != nil && l.current.Load() }

func newToolList(raw json.RawMessage, rules *Rules) *toolList {
	var tools []*Tool
	listed := map[string]*Tool{}
	for _, definition := range rpc.AsObject(raw).List("tools") {
		tool := newTool(definition)
		if twin := listed[tool.Name]; twin == nil {
			tools, listed[tool.Name] = append(tools, tool), tool
		} else if !bytes.Equal(twin.Definition.JSON(), tool.Definition.JSON()) {
			twin.Fault = errors.New("the server lists two different tools under this name")
		}
	}
	for _, tool := range tools {
		if kontexted.IsNoteTool(tool.Definition) {
			tool.makeLocal(listed)
		}
	}
	list := &toolList{raw: raw, byName: map[string]Verdict{}}
	for _, tool := range tools {
		if tool.Local && rules.NoNoteTools { // a cached list may be from before they were turned off
			continue
		}
		verdict := rules.Judge(tool)
		list.verdicts, list.byName[tool.Name] = append(list.verdicts, verdict), verdict
	}
	return list
}

// verdict returns the named tool's. Its Tool is nil if there is none, or l is nil.
func (l *toolList) verdict(name string) Verdict {
	if l == nil {
		return Verdict{}
	}
	return l.byName[name]
}

// result returns what an assistant gets. Clients of either era may have shared the fetch.
func (l *toolList) result(modern bool) json.RawMessage {
	var tools []json.RawMessage
	for _, v := range l.verdicts {
		if v.Withheld == "" && modern {
			tools = append(tools, v.Definition())
		} else if v.Withheld == "" {
			tools = append(tools, forLegacy(v.Definition()))
		}
	}
	result := withoutMistyped(rpc.AsObject(l.raw), map[string]string{"_meta": "object"}).With("tools", rpc.Array(tools))
	if modern {
		return rpc.Uncacheable(result).JSON()
	}
	return result.Without("resultType", "ttlMs", "cacheScope").JSON()
}
