package oauth

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// After proxySignIns in a row that got no request through, a proxy leaves the user alone for signInPause.
const (
	proxySignIns = 2
	signInPause  = time.Hour
)

type quietKey struct{}

// Quietly returns a context whose requests never start an interactive sign-in.
// It is for those that nobody is waiting for.
func Quietly(ctx context.Context) context.Context {
	return context.WithValue(ctx, quietKey{}, true)
}

// A signer runs a Flow from a running proxy, one sign-in at a time across processes.
type signer struct {
	keeper *keeper
	prompt *Prompt
	helped atomic.Bool // the last sign-in got a request through

	// Only the one flight of run touches these.
	flow   Flow
	latest time.Time
}

// signIn answers failure with a sign-in, if that is allowed and could help. Otherwise it returns failure.
func (t *Transport) signIn(ctx context.Context, refused *credentials, failure error) (renewal, error) {
	needed, ok := errors.AsType[*LoginError](failure)
	if !ok || t.signer == nil || !needed.signInCouldHelp() || ctx.Value(quietKey{}) != nil {
		return renewal{}, failure
	}
	return share(ctx, &t.keeper.flights, "sign in", func() (renewal, error) {
		next, err := t.signer.run(refused, needed)
		if err != nil && !errors.Is(err, needed) && !isGone(err) {
			explained := *needed
			explained.reason += ", and signing in from here failed: " + hint.Cause(err)
			err = &explained
		}
		return next, err
	})
}

// run returns newer credentials than refused.
func (s *signer) run(refused *credentials, needed *LoginError) (renewal, error) {
	k := s.keeper
	unlock, queued, err := s.takeTurn()
	if err != nil {
		return renewal{}, err
	}
	defer unlock()
	if latest, err := k.reread(k.alive, refused); err != nil || latest.credentials != refused {
		return latest, err
	}
	if queued { // the user has just turned another process down, and must not be asked by each in turn
		return renewal{}, needed
	}
	if s.helped.Swap(false) || time.Since(s.latest) > signInPause {
		s.flow, s.latest = Flow{Prompt: s.prompt, Limit: proxySignIns}, time.Now()
	}
	p := refused.clone()
	if err := s.flow.Answer(k.alive, p, needed); err != nil {
		return renewal{}, err
	}
	p.ServerURL = refused.profile.ServerURL // other processes would take a new spelling for another server
	next, replaced, err := k.keep(p)
	if err != nil {
		s.prompt.Failed(err)
		return next, err
	}
	s.prompt.Succeeded("kontexted-mcp has the new login. You can close this tab and go back to your assistant.")
	if err := Retire(k.alive, k.store, replaced, p); err != nil {
		k.log.Debug("the earlier login was not revoked", "error", err)
	}
	return next, nil
}

// takeTurn takes the profile's sign-in lock, and reports whether it had to wait for another sign-in.
func (s *signer) takeTurn() (unlock func(), queued bool, err error) {
	k := s.keeper
	if k.store == nil {
		return func() {}, false, nil
	}
	name := "sign-in-" + k.alias()
	brief, cancel := context.WithTimeout(k.alive, time.Second)
	defer cancel()
	if unlock, err = k.store.Lock(brief, name); err == nil {
		return unlock, false, nil
	}
	long, cancel := s.prompt.withTimeout(k.alive)
	defer cancel()
	unlock, err = k.store.Lock(long, name)
	return unlock, true, err
}
