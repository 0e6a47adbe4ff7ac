package proxy

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

type countedSource struct {
	source.Source
	open *atomic.Int32
}

func (s countedSource) Close() { s.open.Add(-1) }

func TestCloseLeavesNoLoginOpenThatWasBeingTakenUp(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	store, err := profiles.Open()
	login := func() {
		if err == nil {
			err = store.Save(context.Background(), &profiles.Profile{Alias: "a", Kind: "counted", Store: profiles.InFile})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var open atomic.Int32
	opening, proceed := make(chan struct{}, 2), make(chan struct{}, 2)
	kind := &source.Kind{Name: "counted", Open: func(source.Config) (source.Source, error) {
		opening <- struct{}{}
		<-proceed
		open.Add(1)
		return countedSource{open: &open}, nil
	}}
	login()
	proceed <- struct{}{}
	p := Follow(t.Context(), "a", "", Options{Store: store, Kinds: []*source.Kind{kind}, Log: slog.New(slog.DiscardHandler)})
	<-opening

	login()
	p.logins.checked.Store(new(time.Time))
	var both sync.WaitGroup
	both.Go(func() { _, _ = p.Login() })
	<-opening
	both.Go(p.Close)
	proceed <- struct{}{}
	both.Wait()
	want.Equal(t, "sources that are open", open.Load(), 0)

	login()
	p.logins.checked.Store(new(time.Time))
	_, err = p.Call(t.Context(), "t", nil)
	want.Contains(t, err.Error(), "shutting down")
}
