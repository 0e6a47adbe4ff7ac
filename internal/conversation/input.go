package conversation

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A legacy server asks for input with a request of its own, in the middle of a call. A
// modern client takes no requests: it expects an input-required result, and then repeats
// its call with the answers and the result's requestState. So the server's call is kept
// open, and each of the client's requests is one round of it.

const (
	// statePrefix tells our requestState from that of a modern server.
	statePrefix = "kontexted-mcp:"
	// inputLimit is how long a call waits for the client's next round.
	inputLimit = 10 * time.Minute
	// maxWaiting bounds those calls, each of which holds a connection.
	maxWaiting = 1024
)

var (
	errNoInput = errors.New("the client did not answer within the limit of 10 minutes")
	errEnded   = errors.New("the client has gone")
)

// mayNeedInput reports whether a method may have an input-required result.
func mayNeedInput(method string) bool {
	return method == rpc.CallTool || method == "prompts/get" || method == "resources/read"
}

// openCalls holds a modern client's calls that the source may ask for input about.
type openCalls struct {
	mu      sync.Mutex
	running map[*openCall]bool
	waiting map[string]*openCall // between two rounds, by requestState
	closed  bool
}

// An openCall is one call at the source. It is that call's rpc.Peer.
type openCall struct {
	conversation  *Conversation
	subject       string          // what a later round must ask for too
	progressToken json.RawMessage // the one that the source knows
	cancel        context.CancelCauseFunc
	expiry        *time.Timer
	asked         chan struct{} // there is a new question

	done   chan struct{}
	result json.RawMessage
	err    error

	mu        sync.Mutex
	peer      rpc.Peer   // of the round under way; nil between two
	meta      rpc.Object // of the last round
	questions []*question
}

// A question is a request of the source's that has no answer yet.
type question struct {
	key     string
	request rpc.Object
	answer  chan json.RawMessage
}

func subjectOf(req *rpc.Request) string {
	return req.Method + " " + req.Params.Text("name") + req.Params.Text("uri")
}

// callWithInput serves one round of a modern client's call.
func (c *Conversation) callWithInput(ctx context.Context, req *rpc.Request, meta rpc.Object, peer rpc.Peer) (json.RawMessage, error) {
	if state := req.Params.Text("requestState"); strings.HasPrefix(state, statePrefix) {
		call := c.calls.resume(state, subjectOf(req))
		if call == nil {
			return nil, rpc.ErrUnknownState
		}
		call.beginRound(meta, peer, req.Params.Object("inputResponses"))
		return call.await(ctx)
	}
	if !rpc.TakesInputRequests(c.state.Setup().Hello.Object("capabilities")) {
		return c.next(ctx, req, peer)
	}
	call := &openCall{
		conversation: c, subject: subjectOf(req), progressToken: meta.Get("progressToken"),
		asked: make(chan struct{}, 1), done: make(chan struct{}), peer: peer, meta: meta,
	}
	var life context.Context
	life, call.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	if !c.calls.add(call) {
		return nil, errEnded
	}
	go func() {
		defer close(call.done)
		defer c.calls.remove(call)
		defer call.cancel(nil)
		defer rpc.Recover(&call.err)
		call.result, call.err = c.next(life, req, call)
	}()
	return call.await(ctx)
}

// beginRound hands the client's answers to the source. A question that it left out is asked again.
func (call *openCall) beginRound(meta rpc.Object, peer rpc.Peer, answers rpc.Object) {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.peer, call.meta = peer, meta
	call.questions = slices.DeleteFunc(call.questions, func(q *question) bool {
		if answers.Has(q.key) {
			q.answer <- answers.Get(q.key)
		}
		return answers.Has(q.key)
	})
}

// await returns the call's result, or an input-required one as soon as there is a question.
func (call *openCall) await(ctx context.Context) (json.RawMessage, error) {
	for {
		select {
		case <-call.done:
			return call.result, call.err
		default:
		}
		if requests := call.endRound(); requests != nil {
			state := call.conversation.calls.suspend(call)
			return rpc.Object{}.With("resultType", rpc.Quote("input_required")).With("inputRequests", requests.JSON()).With("requestState", rpc.Quote(state)).JSON(), nil
		}
		select {
		case <-call.asked:
		case <-call.done:
		case <-ctx.Done():
			call.cancel(context.Cause(ctx))
			<-call.done
		}
	}
}

// endRound returns the open questions by key, and ends the round if there are any.
func (call *openCall) endRound() (requests rpc.Object) {
	call.mu.Lock()
	defer call.mu.Unlock()
	for _, q := range call.questions {
		requests, call.peer = requests.With(q.key, q.request.JSON()), nil
	}
	return requests
}

// Notify passes a notification to the round under way, with that round's progress token.
func (call *openCall) Notify(method string, params json.RawMessage) {
	call.mu.Lock()
	peer, token := call.peer, call.meta.Get("progressToken")
	call.mu.Unlock()
	if peer == nil {
		peer = requestPeer{rpc.Nobody, call.conversation, true}
	}
	if method == "notifications/progress" && string(token) != string(call.progressToken) {
		if token == nil {
			return
		}
		params = rpc.AsObject(params).With("progressToken", token).JSON()
	}
	peer.Notify(method, params)
}

// Call puts a request of the source's to the client, in the call's next result.
func (call *openCall) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	select {
	case <-call.done: // a stream can outlast the call that opened it
		return call.conversation.calls.askOnly(ctx, method, params)
	default:
	}
	q := &question{key: rand.Text(), answer: make(chan json.RawMessage, 1)}
	q.request = rpc.Object{}.With("method", rpc.Quote(method)).With("params", rpc.AsObject(params).JSON())
	capability, isInput := rpc.InputCapabilities[method]
	call.mu.Lock()
	if !isInput || !call.meta.Object(rpc.MetaCapabilities).Has(capability) || call.conversation.calls.isFull() {
		call.mu.Unlock()
		return rpc.Nobody.Call(ctx, method, params)
	}
	call.questions = append(call.questions, q)
	call.mu.Unlock()
	defer func() {
		call.mu.Lock()
		defer call.mu.Unlock()
		call.questions = slices.DeleteFunc(call.questions, func(other *question) bool { return other == q })
	}()
	select {
	case call.asked <- struct{}{}:
	default:
	}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-call.done:
		return nil, rpc.Errorf(jsonrpc.CodeInternalError, "the call has ended without the client's answer")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// askOnly puts a request that names no call to the only one that is running. With
// several, the user could be asked about one while thinking of another.
func (o *openCalls) askOnly(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	o.mu.Lock()
	running := slices.Collect(maps.Keys(o.running))
	o.mu.Unlock()
	if len(running) != 1 {
		return rpc.Nobody.Call(ctx, method, params)
	}
	return running[0].Call(ctx, method, params)
}

func (o *openCalls) add(call *openCall) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.running[call] = true
	}
	return !o.closed
}

func (o *openCalls) remove(call *openCall) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.running, call)
}

func (o *openCalls) isFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) >= maxWaiting
}

// suspend keeps call for its next round, and returns the requestState that begins it.
func (o *openCalls) suspend(call *openCall) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	state := statePrefix + rand.Text()
	o.waiting[state] = call
	call.expiry = time.AfterFunc(inputLimit, func() {
		if o.resume(state, call.subject) != nil {
			call.cancel(errNoInput)
		}
	})
	return state
}

// resume returns the call that waits under state, once, or nil.
func (o *openCalls) resume(state, subject string) *openCall {
	o.mu.Lock()
	defer o.mu.Unlock()
	call := o.waiting[state]
	if call == nil || call.subject != subject {
		return nil
	}
	delete(o.waiting, state)
	call.expiry.Stop()
	return call
}

// close cancels the calls, and waits until they have ended.
func (o *openCalls) close() {
	o.mu.Lock()
	o.closed = true
	running := slices.Collect(maps.Keys(o.running))
	o.mu.Unlock()
	for _, call := range running {
		call.cancel(errEnded)
		<-call.done
	}
}
