package gitrepo

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAWaitLastsOnlyWhileTheOtherFetchIsAlive(t *testing.T) {
	cache, req := newCache(t), request(t, "http://127.0.0.1:1/acme/docs.git", "")
	repoDir := cache.RepoDir(req.Remote.Address)
	synctest.Test(t, func(t *testing.T) {
		const longClone = lockPatience + 30*time.Second
		unlock, err := cache.lock(t.Context(), repoDir, req.Progress)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(longClone, unlock)
		if unlock, err = cache.lock(t.Context(), repoDir, req.Progress); err != nil {
			t.Fatalf("behind a long clone: %v", err)
		}
		unlock()

		suspended := cache.lockOf(repoDir)
		if err := suspended.Lock(); err != nil {
			t.Fatal(err)
		}
		defer suspended.Close()
		began := time.Now()
		_, err = cache.Get(t.Context(), req)
		want.Contains(t, fmt.Sprint(err), "no progress in two minutes", "resume or end it")
		want.Equal(t, "the wait", time.Since(began).Truncate(10*time.Second), lockPatience)
	})
}
