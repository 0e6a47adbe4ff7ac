package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// This file is the keeper's dealings with the store. Every method but
// keep and keepSaving needs k.work to be held.

const (
	lockPatience     = requestTimeout + 5*time.Second // outlasts a caller's patience
	lastSavePatience = 10 * time.Second
	longestSavePause = 5 * time.Second
)

var (
	errUnchanged  = errors.New("nothing to save")
	errReassigned = hint.With(errors.New("the profile now stands for another server or workspace"), "restart the assistant to use it")
)

// renewInStore is a refresh under the store's lock: reread, check the store, refresh, save.
func (k *keeper) renewInStore(old *credentials) (renewal, error) {
	if k.store == nil {
		return k.refresh(old)
	}
	if k.unsaved {
		// Ours is the only live token, so a store that is out of order cannot hold us up.
		if err := k.save(k.alive); isGone(err) {
			return renewal{}, err
		}
		if k.unsaved {
			return k.refresh(old)
		}
	}
	// Most of a herd finds the work done, and need not queue for the lock.
	if err := k.load(); err != nil {
		return renewal{}, err
	}
	if needed, next, err := k.needsIssuer(old); !needed {
		return next, err
	}
	if err := k.takeLock(); err != nil {
		return renewal{}, err
	}
	defer k.releaseLock()
	if err := k.load(); err != nil {
		return renewal{}, err
	}
	if needed, next, err := k.needsIssuer(old); !needed {
		return next, err
	}
	// A refresh token is good for one use. If its successor could not be saved, the login would end for every process.
	if err := k.store.CheckWritable(k.alive, k.alias()); isGone(err) {
		return renewal{}, err
	} else if err != nil && k.current.Load().profile.SignIn.Grant == profiles.GrantClientCredentials {
		return k.refresh(old) // which spends nothing
	} else if err != nil {
		return renewal{}, hint.With(fmt.Errorf("the token was not refreshed, because the new one could not be saved: %w", err),
			"the login is kept: make %s writable or free some space, or renew the token from outside the sandbox with 'kontexted-mcp doctor'", k.store.Dir())
	}

	var next renewal
	var refreshErr error
	err := k.update(k.alive, func() bool {
		next, refreshErr = k.refresh(old)
		return next.issued
	})
	if err != nil && next.issued {
		k.saveLater(err)
		return next, nil
	}
	return next, cmp.Or(err, refreshErr)
}

// load takes up what another process has stored.
func (k *keeper) load() error {
	if k.store == nil {
		return nil
	}
	stored, err := k.store.Load(k.alive, k.alias())
	if err != nil {
		return err
	}
	return k.adopt(stored)
}

// adopt makes the stored credentials ours if someone else has changed them.
func (k *keeper) adopt(stored *profiles.Profile) error {
	p := k.current.Load().clone()
	if stored.ServerURL != p.ServerURL || stored.Workspace != p.Workspace {
		return errReassigned
	}
	stored = cloneProfile(stored)
	v := versionOf(stored)
	switch sameTokens := v.tokens == k.stored.tokens || slices.Contains(k.offered, v.tokens); {
	case sameTokens && v.login == k.stored.login:
	case sameTokens && k.unsaved: // 'set' has stored the same tokens under a new login, and ours are newer
		p.Login, k.stored.login = stored.Login, v.login
		k.set(p)
	default:
		p.Login, p.SignIn, p.OAuth, p.Connection.Token = stored.Login, stored.SignIn, stored.OAuth, stored.Connection.Token
		k.stored, k.unsaved, k.offered = v, false, nil
		k.set(p)
		k.log.Debug("took up the token that another process stored")
	}
	return nil
}

// update adopts the stored credentials under the store's lock, and then writes
// the current ones if change says so. Another login is thus never overwritten.
// Once change has been called, ctx no longer matters.
func (k *keeper) update(ctx context.Context, change func() bool) error {
	err := k.store.Update(ctx, k.alias(), func(stored *profiles.Profile) error {
		if err := k.adopt(stored); err != nil {
			return err
		}
		if !change() {
			return errUnchanged
		}
		p := k.current.Load().clone()
		stored.SignIn, stored.OAuth = p.SignIn, p.OAuth
		if v := versionOf(p).tokens; !slices.Contains(k.offered, v) {
			k.offered = append(k.offered, v)
		}
		return nil
	})
	switch {
	case err == nil:
		k.stored, k.unsaved, k.offered = versionOf(k.current.Load().profile), false, nil
	case errors.Is(err, errUnchanged):
		return nil
	}
	return err
}

// save tries to write credentials that exist only in memory.
func (k *keeper) save(ctx context.Context) error {
	err := k.update(ctx, func() bool { return k.unsaved })
	if isGone(err) {
		k.unsaved = false
	}
	k.releaseLock()
	return err
}

func isGone(err error) bool {
	return errors.Is(err, profiles.ErrNotFound) || errors.Is(err, errReassigned)
}

func (k *keeper) saveLater(cause error) {
	k.unsaved = true
	k.log.Warn("could not save the new token; it is kept in memory and saving is tried again, so leave this program running", "error", cause)
	go k.keepSaving()
}

func (k *keeper) keepSaving() {
	policy := retry.Policy{FirstWait: 100 * time.Millisecond, LongestWait: longestSavePause}
	_ = policy.Do(k.alive, func() error { // close has the last try, and reports its failure
		k.work.Lock()
		defer k.work.Unlock()
		defer k.releaseLock()
		if !k.unsaved {
			return nil
		}
		err := k.save(k.alive)
		if k.unsaved {
			return retry.Again(err, nil)
		}
		if err == nil {
			k.log.Warn("the store can be written again, and holds the latest token")
		}
		return nil
	})
}

// takeLock takes the refresh lock. Unlike the store's own lock, it stays held for
// as long as a new token is unsaved. Other processes would otherwise send the spent
// token that the store still holds, and Kontexted would revoke the new one too.
func (k *keeper) takeLock() error {
	ctx, cancel := context.WithTimeout(k.alive, lockPatience)
	defer cancel()
	unlock, err := k.store.Lock(ctx, "refresh-"+k.alias())
	switch {
	case err == nil:
		k.unlock = unlock
	case ctx.Err() != nil:
		return hint.With(fmt.Errorf("could not refresh the token: another kontexted-mcp is still refreshing or saving it (%w)", ctx.Err()), "try again")
	default:
		// A full disk may refuse a new lock file. The store's own lock still orders the refreshes.
		k.log.Debug("no refresh lock", "error", err)
	}
	return nil
}

// releaseLock releases the refresh lock, unless a token is waiting to be saved.
func (k *keeper) releaseLock() {
	if k.unlock != nil && !k.unsaved {
		k.unlock()
		k.unlock = nil
	}
}

func (k *keeper) alias() string { return k.current.Load().profile.Alias }

// keep makes the outcome of an interactive sign-in current, and saves it. It replaces
// tokens that were refreshed meanwhile, but yields to a newer login. replaced is the
// profile whose tokens the store no longer holds, if any.
func (k *keeper) keep(p *profiles.Profile) (next renewal, replaced *profiles.Profile, err error) {
	k.work.Lock()
	defer k.work.Unlock()
	take := func() bool {
		if next.credentials = k.current.Load(); next.profile.Login == p.Login {
			replaced, next = next.profile, renewal{credentials: k.set(p), issued: true}
		}
		return next.issued
	}
	if k.store == nil {
		take()
		return next, nil, nil
	}
	defer k.releaseLock()
	switch err := k.update(context.Background(), take); { // the user has consented, so even close waits for this
	case err == nil:
		return next, replaced, nil
	case isGone(err):
		return renewal{}, nil, err
	case next.issued || take():
		k.saveLater(err)
	}
	return next, nil, nil
}
