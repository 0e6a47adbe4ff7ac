package kontextedtest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func get(t *testing.T, s *Server, address string) response {
	t.Helper()
	return send(t, "GET", s.Origin+address, "", "Authorization", "Bearer "+s.Mint())
}

func push(t *testing.T, s *Server, change string) response {
	t.Helper()
	return send(t, "POST", s.Origin+PushRoute, `{"workspaceSlug":"alpha","changes":[`+change+`]}`, "Authorization", "Bearer "+s.Mint())
}

func TestSyncRefusals(t *testing.T) {
	s := New(t, Options{})
	send(t, "GET", s.Origin+StatusRoute+"?workspaceSlug=alpha", "").want(t, 401, `{"error":"Unauthorized"}`)
	get(t, s, StatusRoute).want(t, 400, "workspaceSlug is required")
	get(t, s, StatusRoute+"?workspaceSlug=gamma").want(t, 404, `{"error":"Workspace not found"}`)
	get(t, s, PullRoute+"?workspaceSlug=alpha&since=1767225600000").want(t, 400, "Invalid since timestamp")
	get(t, New(t, Options{NoSync: true}), StatusRoute+"?workspaceSlug=alpha").want(t, 404, "404 Not Found")
}

func TestAPullMissesWhatTheRealOneMisses(t *testing.T) {
	s := New(t, Options{})
	web := s.Web("alpha")
	empty := web.AddFolder("", "empty")
	web.Add("fresh", "text")
	created := web.Note("fresh").Version
	want.Contains(t, created, ".000Z")

	s.Advance(time.Second)
	web.DeleteFolder(empty)
	web.MoveFolder("alphaguides", "", "manuals")
	var pulled struct{ Notes, Folders, Deleted []object }
	if err := json.Unmarshal([]byte(get(t, s, PullRoute+"?workspaceSlug=alpha&since="+created).body), &pulled); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "notes, folders and deletions", []int{len(pulled.Notes), len(pulled.Folders), len(pulled.Deleted)}, []int{0, 1, 0})
}

func TestPushHasTheRealTraps(t *testing.T) {
	s := New(t, Options{})
	alpha, beta := s.Web("alpha"), s.Web("beta")
	const update = `{"type":"update","publicId":"alphasetup","name":"setup","title":"T"`

	push(t, s, update+`,"expectedMtime":"2025-01-01T00:00:00.000Z"}`).want(t, 200, "remote_modified")
	push(t, s, update+`,"expectedMtime":"junk"}`).want(t, 200, `"updated"`)
	want.Equal(t, "emptied and moved", alpha.Note("alphasetup").Path+alpha.Note("alphasetup").Content, "setup")

	push(t, s, update+`,"folderPath":"ok/Bad Name//leaf","content":"\ufeffx"}`).want(t, 200, `"updated"`)
	want.Equal(t, "content at the shortened path", alpha.Note("ok/leaf/setup").Content, "x")

	alpha.Move("alphasetup", alpha.AddFolder("", "guides"), "setup")
	push(t, s, update+`,"folderPath":"guides"}`).want(t, 200, `"updated"`)
	want.Equal(t, "the older namesake", alpha.Note("alphasetup").FolderID, "alphaguides")

	push(t, s, `{"type":"create","name":"a.b","title":"T"},{"type":"create","name":"welcome","title":"T"}`).want(t, 200, "kebab-case").want(t, 200, `"status":"created"`)
	push(t, s, `{"type":"folder.delete","publicId":"alphaguides"}`).want(t, 200, "non-empty")
	push(t, s, `{"type":"delete","publicId":"betaplan"}`).want(t, 200, `"deleted"`)
	want.Equal(t, "the other workspace's notes", len(beta.Notes()), 0)
}
