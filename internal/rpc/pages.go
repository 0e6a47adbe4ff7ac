package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

const maxTools = 10_000

// ErrListLimit matches the error of a list of tools that is too long or too large.
var ErrListLimit = errors.New("over a limit")

// AllTools sends req, a tools/list, follows its cursors, and returns the pages as one result.
func AllTools(ctx context.Context, list Handler, req *Request, peer Peer) (Object, error) {
	var first Object
	var tools []json.RawMessage
	size, followed, seen := 0, map[string]bool{}, map[string]bool{}
	for {
		raw, err := list(ctx, req, peer)
		// "" is a cursor like any other, but some servers send it to say that there is none.
		// Asked for that page, they refuse, or start again from the first.
		if followed[""] && req.Params.Text("cursor") == "" && IsProtocolError(err) {
			break
		} else if err != nil {
			return nil, err
		}
		page := AsObject(raw)
		if first == nil {
			first = page
		}
		if content := string(page.Get("tools")); !seen[content] {
			seen[content], tools, size = true, append(tools, page.List("tools")...), size+len(raw)
		}
		cursor, more := Unquote(page.Get("nextCursor"))
		switch {
		case len(tools) > maxTools || len(followed) > maxTools:
			return nil, Mark(errors.New("the server lists more than the limit of 10,000 tools"), ErrListLimit)
		case size > MaxMessage:
			return nil, Mark(fmt.Errorf("listing tools: %w", ErrTooLarge), ErrListLimit)
		case more && followed[cursor] && !followed[""]:
			return nil, errors.New("the server's tool list never ends: it repeats a cursor")
		}
		if !more || followed[cursor] {
			break
		}
		followed[cursor], req = true, req.WithParams(req.Params.With("cursor", page.Get("nextCursor")))
	}
	return first.Without("nextCursor").With("tools", Array(tools)), nil
}
