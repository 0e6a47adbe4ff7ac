package servercache

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const server = "https://notes.example.com/mcp?key=secret"

func TestEntriesThatAreSetAtOnceAllReachTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "servers", "a.json")
	synctest.Test(t, func(*testing.T) {
		c := Open(file, server)
		for _, entry := range []Entry{c.Handshake(), c.Tools(), c.Challenge()} {
			go func() {
				for n := range 10 {
					entry.Set([]byte(" " + strconv.Itoa(n) + "\n"))
				}
			}()
		}
		synctest.Wait()
		c.Close()
		c.Tools().Set([]byte(`"too late"`))
	})
	c := Open(file, server)
	want.Equal(t, "entries", string(c.Handshake().Get())+string(c.Tools().Get())+string(c.Challenge().Get()), "999")
	want.Equal(t, "another server's tools", string(Open(file, "https://other.example.com/mcp").Tools().Get()), "")
	stored, _ := os.ReadFile(file)
	want.Lacks(t, string(stored), "secret")
}

func TestADamagedFileIsReplaced(t *testing.T) {
	for _, content := range []string{"", "null", `{"version":1,"tools":`, `{"version":"1","tools":1}`} {
		file := filepath.Join(t.TempDir(), "a.json")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		c := Open(file, server)
		want.Equal(t, "the tools of "+content, string(c.Tools().Get()), "")
		c.Tools().Set([]byte("2"))
		want.Equal(t, "the tools after", string(Open(file, server).Tools().Get()), "2")
	}
}
