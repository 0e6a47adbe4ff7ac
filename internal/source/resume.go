package source

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxKeptBytes bounds the texts that a Toolset keeps, apart from the newest.
const maxKeptBytes = 16 << 20

var errNotKept = errors.New("no result is kept under that value of resume; leave resume out to make the call anew. " +
	"Results are kept only while the program runs, and a higher --result-limit gives more at once")

// keptTexts holds the latest results that were too long, so that their later parts
// come from the same answer. Asked again, a model would give another, and charge for it.
type keptTexts struct {
	mu    sync.Mutex
	texts []keptText // oldest first
	bytes int
}

// A keptText has a random id, since callers of the HTTP endpoint share the texts.
type keptText struct{ id, text string }

// makeResumable returns t with the argument "resume".
func (k *keptTexts) makeResumable(t boundTool) boundTool {
	input := *t.input
	input.properties = append(input.properties,
		&property{name: "resume", shape: &shape{kind: "string", doc: "Only to read on, when an earlier result was cut and gave this value."}})
	return boundTool{t.Tool, &input, func(ctx context.Context, call *Call, arguments json.RawMessage) (Result, error) {
		if value := strings.TrimSpace(rpc.AsObject(arguments).Text("resume")); value != "" {
			text, err := k.resume(value, call.Limit)
			return Result{Text: text}, err
		}
		result, err := t.run(ctx, call, arguments)
		if err == nil && !Fits(result.Text, call.Limit) {
			result.Text = k.keep(result.Text, call.Limit)
		}
		return result, err
	}}
}

// keep stores text, and returns its first part.
func (k *keptTexts) keep(text string, limit int) string {
	kept := keptText{rand.Text(), text}
	k.mu.Lock()
	for k.bytes > maxKeptBytes {
		k.bytes -= len(k.texts[0].text)
		k.texts = slices.Delete(k.texts, 0, 1)
	}
	k.texts, k.bytes = append(k.texts, kept), k.bytes+len(text)
	k.mu.Unlock()
	return kept.part(0, limit)
}

// resume returns the part that a value of the resume argument names.
func (k *keptTexts) resume(value string, limit int) (string, error) {
	id, position, _ := strings.Cut(value, "-")
	start, err := strconv.Atoi(position)
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.texts, func(kept keptText) bool { return kept.id == id })
	if i < 0 || err != nil || start < 0 || start > len(k.texts[i].text) {
		return "", errNotKept
	}
	return k.texts[i].part(start, limit), nil
}

// part returns what fits of the text from the byte at start, with the way to go on.
// A code block that is cut is closed, and opened again in the next part.
func (k keptText) part(start, limit int) string {
	before, rest := k.text[:start], k.text[start:]
	var opening string
	if fence := Closed(before)[start:]; fence != "" && len(fence) < limit/4 {
		opening = fence[1:] + "\n"
	}
	result, _ := Fit(limit, limit, func(n int) Result {
		head := Head(rest, n)
		note := "[That was the last part. Leave resume out of later calls.]"
		if len(head) < len(rest) {
			if end := strings.LastIndexByte(head, '\n'); end > len(head)/2 {
				head = head[:end+1]
			}
			note = CutNote(limit, fmt.Sprintf(`For the next part of this same result, call again with the same arguments and resume="%s-%d".`, k.id, start+len(head)))
		}
		return Result{Text: Closed(opening+strings.TrimSuffix(head, "\n")) + "\n\n" + note}
	})
	return result.Text
}
