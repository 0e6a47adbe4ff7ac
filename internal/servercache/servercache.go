// Package servercache keeps what a server last said in a file, so that an assistant
// can start, and has its tools, while the server is slow or away.
package servercache

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/natefinch/atomic"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const formatVersion = 1

// A Cache holds one server's entries. The zero value keeps them in memory alone.
type Cache struct {
	mu     sync.Mutex
	file   string
	record rpc.Object
}

// Open returns the cache in file, which it keeps up to date. A file that is damaged
// or about another server is as good as none; one of a newer format is left alone.
func Open(file, serverURL string) *Cache {
	data, _ := os.ReadFile(file)
	stored, version := rpc.AsObject(data), 0
	_ = json.Unmarshal(stored.Get("version"), &version)
	if version > formatVersion {
		return new(Cache)
	}
	if version != formatVersion || stored.Text("server") != digest(serverURL) {
		stored = nil
	}
	return &Cache{file: file, record: stamp(stored, serverURL)}
}

// SaveAs writes a copy of the cache to file.
func (c *Cache) SaveAs(file, serverURL string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return write(file, stamp(c.record, serverURL))
}

// An Entry is the part of a Cache that one stage uses: a JSON value.
type Entry struct {
	cache *Cache
	key   string
}

// Handshake returns the entry for the server's answer to initialize or server/discover.
func (c *Cache) Handshake() Entry { return Entry{c, "handshake"} }

// Tools returns the entry for the result of tools/list.
func (c *Cache) Tools() Entry { return Entry{c, "tools"} }

// Challenge returns the entry for the server's last demand for a sign-in. A server
// that asks only when a tool is called would not ask again during the next login.
func (c *Cache) Challenge() Entry { return Entry{c, "challenge"} }

// Get returns the value, or nil.
func (e Entry) Get() json.RawMessage {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	return e.cache.record.Get(e.key)
}

// Set replaces the value. If the file cannot be written, the proxy works without it.
func (e Entry) Set(value json.RawMessage) {
	c := e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil || bytes.Equal(c.record.Get(e.key), compact.Bytes()) {
		return
	}
	if c.record = c.record.With(e.key, compact.Bytes()); c.file != "" {
		_ = write(c.file, c.record)
	}
}

// Close stops writing to the file, which a logout may have removed or a later login
// taken over. Answers that are still under way then stay in memory.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.file = ""
}

func stamp(record rpc.Object, serverURL string) rpc.Object {
	return record.With("version", rpc.Marshal(formatVersion)).With("server", rpc.Quote(digest(serverURL)))
}

func write(file string, record rpc.Object) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(file, bytes.NewReader(append(record.JSON(), '\n')))
}

// digest stands for the server's address, which may hold a key.
func digest(serverURL string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(serverURL))) }
