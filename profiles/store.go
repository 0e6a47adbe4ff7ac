package profiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A Store holds one user's profiles, each in the OS keyring or in a file. Any
// number of goroutines and processes may use it at once, and a crash at any point
// of a write leaves either the old profile or the new one.
type Store struct {
	dir      string
	keyring  secrets
	patience time.Duration // for one call to the keyring
}

// Open returns the store of the current user. It depends on the home folder
// alone, so that a process with a stripped environment finds the same one, and
// it reads and creates nothing.
func Open() (*Store, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, fmt.Errorf("finding the folder for profiles: %w", err)
	}
	return &Store{dir: filepath.Join(home, ".kontexted", "mcp"), keyring: systemKeyring{}, patience: keyringPatience}, nil
}

// Dir returns the store's folder, ~/.kontexted/mcp, which may not exist yet.
// Its subfolders "cache" and "undo" are left to the caller.
func (s *Store) Dir() string { return s.dir }

// Locate says where a new profile can go. With want empty that is the keyring,
// or a file if the system has none. A keyring that is locked or silent, or is
// wanted but absent, gives a [*KeyringError].
//
// A keyring that is merely out of reach looks absent, so to replace a profile
// that is in the keyring, want InKeyring.
func (s *Store) Locate(ctx context.Context, want Location) (Location, error) {
	if want != "" && want != InKeyring {
		return want, want.check()
	}
	err := s.keyringVault().probe(ctx)
	if failure, ok := errors.AsType[*KeyringError](err); ok {
		if failure.absent() && want == "" {
			return InFile, nil
		}
		return "", orInFile(err)
	}
	if err != nil {
		return "", err
	}
	return InKeyring, nil
}

func orInFile(err error) error {
	return fmt.Errorf("%w; or keep the profile in a file, with --store file or KONTEXTED_STORE=file", err)
}

func (l Location) check() error {
	if l != InKeyring && l != InFile {
		return fmt.Errorf("a profile is stored in %q or %q, not in %q", InKeyring, InFile, l)
	}
	return nil
}

// Load reads a profile. It does not wait for a [Store.Update] that is under way.
func (s *Store) Load(ctx context.Context, alias string) (*Profile, error) {
	for range 20 {
		p, err := s.access().load(ctx, alias)
		if !errors.Is(err, errMissing) {
			return p, err
		}
		// A writer may have replaced the record between two of our reads. Only
		// under the lock is a gap a fault, but the next refresh may hold it by now.
		brief, cancel := context.WithTimeout(ctx, 5*lockPoll)
		a, err := s.hold(brief, alias)
		cancel()
		if err == nil {
			defer a.release()
			return a.load(ctx, alias)
		}
	}
	return s.access().load(ctx, alias)
}

// A Loaded is one profile of [Store.LoadAll], or why it could not be read.
type Loaded struct {
	Entry
	Profile *Profile
	Err     error
}

// LoadAll reads the profiles of entries, from [Store.List], in time proportional to
// their number. A keyring that fails is not asked again, since it may prompt each time.
func (s *Store) LoadAll(ctx context.Context, entries []Entry) []Loaded {
	a := s.access()
	all := make([]Loaded, len(entries))
	for i, e := range entries {
		p, err := a.read(ctx, e)
		if errors.Is(err, errMissing) {
			p, err = s.Load(ctx, e.Alias) // the entry may be out of date
		}
		a.keyring.giveUpAfter(err)
		all[i] = Loaded{e, p, err}
	}
	return all
}

// Save stores a new login as p.Alias in p.Store, and sets p.Login. It replaces
// any profile of that alias, wherever that was stored; if Save fails, that
// profile stays as it was.
func (s *Store) Save(ctx context.Context, p *Profile) error {
	a, err := s.hold(ctx, p.Alias)
	if err != nil {
		return err
	}
	defer a.release()
	err = a.save(ctx, func(*index) {}, p)
	if _, refused := errors.AsType[*KeyringError](err); refused { // Locate may only have read it
		return orInFile(err)
	}
	return err
}

// Update reads a profile afresh, calls change, and stores the result if it
// differs and change returned nil, all under a lock that every process shares:
// the place to refresh a token. A profile that was removed gives [ErrNotFound].
//
// Once change has been called, ctx no longer matters. Change must leave the
// fields of the profile's [Entry] alone, and must not write to the store. A running
// proxy takes up only the tokens; for the rest, use [Store.Revise].
func (s *Store) Update(ctx context.Context, alias string, change func(*Profile) error) error {
	a, err := s.hold(ctx, alias)
	if err != nil {
		return err
	}
	defer a.release()
	p, err := a.load(ctx, alias)
	if err != nil {
		return err
	}
	e := entryOf(p)
	before, _ := encodeProfile(p) // it has just been decoded
	if err := change(p); err != nil {
		return err
	}
	p.Login = e.Login
	if after, _ := encodeProfile(p); bytes.Equal(before, after) {
		return nil
	}
	return a.write(e, p)
}

// CheckWritable reports whether a [Store.Update] of the profile could be stored now,
// by writing it back unchanged. Call it before spending a refresh token, and not
// from within an Update.
func (s *Store) CheckWritable(ctx context.Context, alias string) error {
	a, err := s.hold(ctx, alias)
	if err != nil {
		return err
	}
	defer a.release()
	p, err := a.load(ctx, alias)
	if err != nil {
		return err
	}
	return a.write(entryOf(p), p)
}
