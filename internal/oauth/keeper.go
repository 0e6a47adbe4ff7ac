package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	earlyPatience = time.Second      // how long a request with a working token waits for a new one
	refusalPause  = 30 * time.Second // before asking again after a refusal that left the token alive
)

// ErrNoRefresh means that a profile has nothing to renew its tokens with.
var ErrNoRefresh = errors.New("the profile has no refresh token")

// A keeper holds a profile's credentials and renews them. However many calls and
// processes want that at once, a refresh token is sent by one of them, once.
type keeper struct {
	network *access
	store   *profiles.Store
	log     *slog.Logger
	current atomic.Pointer[credentials]
	flights singleflight.Group
	alive   context.Context // ends at close, and with it any wait that can be given up safely
	stop    context.CancelFunc

	work    sync.Mutex // held while current is being replaced; guards the rest
	stored  version    // what the store held when last seen
	unsaved bool       // current is newer than what the store holds
	offered []tokens   // those whose write failed since then, and may have landed all the same
	unlock  func()     // releases the refresh lock, if we hold it
	refused refusedGrant
}

// A refusedGrant remembers that the issuer would not renew some credentials.
type refusedGrant struct {
	of  *credentials
	at  time.Time
	err *grantError
}

// A renewal is the outcome of looking for newer credentials.
type renewal struct {
	*credentials
	issued bool // they come straight from the issuer
}

func newKeeper(p *profiles.Profile, n *access, o Options) *keeper {
	k := &keeper{network: n, store: o.Store, log: o.Log, stored: versionOf(p)}
	k.alive, k.stop = context.WithCancel(context.Background())
	k.current.Store(newCredentials(cloneProfile(p), nil))
	return k
}

// usable returns the credentials for a request, renewed first if they are due.
func (k *keeper) usable(ctx context.Context) (*credentials, error) {
	creds := k.current.Load()
	if !creds.expired() && creds.claimEarlyRenewal() {
		patience, cancel := context.WithTimeout(ctx, earlyPatience)
		_, _ = k.renew(patience, creds) // whatever comes of it, the old token still works
		cancel()
		creds = k.current.Load()
	}
	if !creds.expired() {
		return creds, nil
	}
	next, err := k.renew(ctx, creds)
	if _, dead := errors.AsType[*LoginError](err); dead || errors.Is(err, ErrNoRefresh) {
		// Our clock may be wrong. If it is not, the server's challenge says where to sign in.
		return k.current.Load(), nil
	}
	return next.credentials, err
}

// renew returns newer credentials than old: another call's, another process's, or
// the issuer's. The work goes on even if ctx ends, since a refresh token that
// has been sent is spent.
func (k *keeper) renew(ctx context.Context, old *credentials) (renewal, error) {
	if creds := k.current.Load(); creds != old && !creds.expired() {
		return renewal{credentials: creds}, nil
	}
	return k.exclusively(ctx, fmt.Sprintf("renew %p", old), func() (renewal, error) { return k.renewInStore(old) })
}

// reread returns the latest credentials without troubling the issuer.
func (k *keeper) reread(ctx context.Context, _ *credentials) (renewal, error) {
	return k.exclusively(ctx, "reread", func() (renewal, error) {
		err := k.load()
		return renewal{credentials: k.current.Load()}, err
	})
}

var errSlowRefresh = hint.With(errors.New("could not refresh the token in time: the issuer or the store has yet to answer"), "the login is kept, so try again")

// exclusively shares work, which runs with k.work held. A caller waits for requestTimeout at most.
func (k *keeper) exclusively(ctx context.Context, key string, work func() (renewal, error)) (renewal, error) {
	ctx, cancel := withRunningTimeout(ctx, requestTimeout, errSlowRefresh)
	defer cancel()
	return share(ctx, &k.flights, key, func() (renewal, error) {
		k.work.Lock()
		defer k.work.Unlock()
		return work()
	})
}

// share runs work once for all who ask for key meanwhile. Each may stop waiting.
func share(ctx context.Context, flights *singleflight.Group, key string, work func() (renewal, error)) (renewal, error) {
	select {
	case result := <-flights.DoChan(key, func() (any, error) { return work() }):
		return result.Val.(renewal), result.Err
	case <-ctx.Done():
		return renewal{}, context.Cause(ctx)
	}
}

// needsIssuer reports whether only the issuer can improve on old. If not, next or err is the answer.
func (k *keeper) needsIssuer(old *credentials) (needed bool, next renewal, err error) {
	creds := k.current.Load()
	switch {
	case creds != old && !creds.expired():
		return false, renewal{credentials: creds}, nil
	case !creds.renewable():
		return false, renewal{}, ErrNoRefresh
	case k.refused.of == creds && (k.refused.err.isFinal() || time.Since(k.refused.at) < refusalPause):
		return false, renewal{}, k.deadLogin()
	case k.alive.Err() != nil:
		return false, renewal{}, errors.New("the token was not renewed, because the program is stopping")
	}
	return true, renewal{}, nil
}

// refresh replaces the current credentials with new ones from the issuer, if that is still needed.
func (k *keeper) refresh(old *credentials) (renewal, error) {
	if needed, next, err := k.needsIssuer(old); !needed {
		return next, err
	}
	creds, began := k.current.Load(), time.Now()
	c, err := k.network.clientOf(k.alive, creds.profile)
	if err == nil {
		err = c.renewPatiently(k.alive)
	}
	k.log.Debug("token refresh", "took", time.Since(began), "error", err)
	if refused, ok := errors.AsType[*grantError](err); ok {
		k.refused = refusedGrant{of: creds, at: time.Now(), err: refused}
		return renewal{}, k.deadLogin()
	}
	if _, ok := errors.AsType[*LoginError](err); ok {
		return renewal{}, err
	}
	if status := rest.Status(err); status == http.StatusBadRequest || status == http.StatusUnauthorized {
		// Without an OAuth error code this may be a gateway speaking, so the token is tried again next time.
		return renewal{}, newLoginError(creds.profile, Challenge{}, err.Error())
	}
	if err != nil {
		return renewal{}, hint.With(fmt.Errorf("could not refresh the token: %w", err), "the login is kept, so try again")
	}
	p := creds.clone()
	p.OAuth = &c.OAuth
	next := newCredentials(p, creds.secrets)
	next.transit = time.Since(began)
	k.current.Store(next)
	return renewal{credentials: next, issued: true}, nil
}

func (k *keeper) deadLogin() error {
	return newLoginError(k.refused.of.profile, Challenge{}, fmt.Sprintf("the login has expired or was revoked (%v)", k.refused.err))
}

func (k *keeper) set(p *profiles.Profile) *credentials {
	creds := newCredentials(p, k.current.Load().secrets)
	k.current.Store(creds)
	return creds
}

func (k *keeper) close() {
	k.stop()
	k.work.Lock()
	defer k.work.Unlock()
	if k.unsaved {
		ctx, cancel := context.WithTimeout(context.Background(), lastSavePatience)
		defer cancel()
		if err := k.save(ctx); k.unsaved {
			k.log.Warn("the new token could never be saved, so the next start may need a new login", "error", err)
		}
		k.unsaved = false
	}
	k.releaseLock()
}
