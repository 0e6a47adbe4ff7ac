package source

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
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

var (
	errNotKept = errors.New("no result is kept under that value of resume; leave resume out to make the call anew. " +
		"Results are kept only while the program runs, and a higher --result-limit gives more at once")
	errOtherCall = errors.New("that value of resume belongs to another call; to read on, repeat that call's tool and arguments " +
		"with it, and for a new call leave resume out")
)

var resumeArgument = &property{name: "resume", shape: &shape{kind: "string", doc: "Only to read on, when an earlier result was cut and gave this value."}}

// keptTexts holds the latest results that were too long, so that their later parts
// come from the same answer. Asked again, a model would give another, and charge for it.
type keptTexts struct {
	mu    sync.Mutex
	texts []keptText // oldest first
	bytes int
}

type keptText struct {
	id   string // random, since callers of the HTTP endpoint share the texts
	call callDigest
	text string
}

// A callDigest stands for a tool's name and arguments. A text is resumed only by the call
// that it answers, or a value of resume that was left in would pass it off as another's.
type callDigest [sha256.Size]byte

// resumable returns run such that it heeds resumeArgument, and keeps a text that does not fit.
func resumable[A any](k *keptTexts, name string, run func(context.Context, *Call, A) (Result, error)) func(context.Context, *Call, A) (Result, error) {
	digest := func(args A) callDigest { return sha256.Sum256(rpc.Marshal([]any{name, args})) }
	return func(ctx context.Context, call *Call, args A) (Result, error) {
		if value := strings.TrimSpace(call.Request.Params.Object("arguments").Text(resumeArgument.name)); value != "" {
			text, err := k.resume(digest(args), value, call.Limit)
			return Result{Text: text}, err
		}
		result, err := run(ctx, call, args)
		if err == nil && !Fits(result.Text, call.Limit) {
			result.Text = k.keep(digest(args), result.Text, call.Limit)
		}
		return result, err
	}
}

// keep stores text, and returns its first part.
func (k *keptTexts) keep(call callDigest, text string, limit int) string {
	kept := keptText{rand.Text(), call, text}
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
func (k *keptTexts) resume(call callDigest, value string, limit int) (string, error) {
	id, position, _ := strings.Cut(value, "-")
	start, err := strconv.Atoi(position)
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.texts, func(kept keptText) bool { return kept.id == id })
	if i < 0 || err != nil || start < 0 || start > len(k.texts[i].text) {
		return "", errNotKept
	} else if k.texts[i].call != call {
		return "", errOtherCall
	}
	return k.texts[i].part(start, limit), nil
}

// part returns what fits of the text from the byte at start, with the way to go on.
// The parts join to the text exactly, except that a code block that is cut is closed,
// and opened again in the next part.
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
		return Result{Text: Closed(opening+head) + "\n\n" + note}
	})
	return result.Text
}
