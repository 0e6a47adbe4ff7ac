// Package audit appends one JSON line for each tool call to a file.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// A Log is the path of an audit log. The file is opened for each line, so it can
// be rotated under a running proxy, and each line is one appending write, so
// several processes can share it.
type Log string

type line struct {
	Time       time.Time `json:"time"`
	Alias      string    `json:"alias"`
	Tool       string    `json:"tool"`
	Write      bool      `json:"write"`
	Outcome    string    `json:"outcome"`
	DurationMS float64   `json:"duration_ms"`
	Arguments  []string  `json:"arguments"`
}

// A Call is one tools/call, as the assistant made it, and how it ended.
type Call struct {
	Params rpc.Object
	Reads  bool // the tool is known only to read
	Began  time.Time
	Result json.RawMessage
	Err    error
}

// Check creates the log if need be, and reports why it cannot be written.
func (l Log) Check() error { return l.append(nil) }

// Record logs a call: the names of its arguments, never their values.
func (l Log) Record(alias string, call Call) error {
	entry := line{
		Time: call.Began.UTC(), Alias: alias, Tool: sanitize.OneLine(call.Params.Text("name"), 200), Write: !call.Reads, Outcome: "ok",
		DurationMS: float64(time.Since(call.Began).Microseconds()) / 1000, Arguments: []string{},
	}
	for _, argument := range call.Params.Object("arguments") {
		entry.Arguments = append(entry.Arguments, sanitize.OneLine(argument.Key, 200))
	}
	if errors.Is(call.Err, guard.ErrRefused) {
		entry.Outcome = "refused"
	} else if call.Err != nil || rpc.AsObject(call.Result).IsTrue("isError") {
		entry.Outcome = "error"
	}
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	return l.append(append(data, '\n'))
}

func (l Log) append(data []byte) error {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		if info, _ := file.Stat(); info != nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
			_ = file.Chmod(0o600) // it may be another user's, shared on purpose
		}
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("the audit log cannot be written: %w; choose another file with --audit-log", err)
	}
	return nil
}
