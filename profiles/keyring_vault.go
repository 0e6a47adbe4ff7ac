package profiles

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxEntry is what one entry holds on Windows, the tightest of the systems.
const maxEntry = 2560

// A keyringVault keeps records of any size in a keyring, for one operation.
//
// A record that fits is the entry HOME/KEY. A larger one is cut into the entries
// HOME/KEY/SET/0 and onwards, under a new SET each time, and HOME/KEY is written
// last, to name that set.
type keyringVault struct {
	keyring  secrets
	patience time.Duration
	home     func() string

	silence   error         // why a call was given up; no later one waits again
	lateWrite chan struct{} // closed when that call ends, if it was a write
	inParts   bool          // a record that was read had parts
}

// A partList stands in the place of a record that is stored in parts.
type partList struct {
	Version int    `json:"version"`
	Set     string `json:"set"`
	Parts   int    `json:"parts"`
}

func (s *Store) keyringVault() *keyringVault {
	return &keyringVault{keyring: s.keyring, patience: s.patience, home: sync.OnceValue(s.keyringHome)}
}

// keyringHome tells this store's entries from those of a store in another home
// folder, even a copy of this one: the two share no lock, so they must share no entry.
func (s *Store) keyringHome() string {
	dir, _ := filepath.Abs(s.dir)
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		dir = strings.ToLower(dir)
	}
	return digest(dir) + "/"
}

func partKey(key, set string, n int) string { return fmt.Sprintf("%s/%s/%d", key, set, n) }

func (v *keyringVault) describe(string) string { return "its entry in the keyring" }

// giveUpAfter fails the rest of the operation's calls at once, if err is the keyring's.
func (v *keyringVault) giveUpAfter(err error) {
	if failure, ok := errors.AsType[*KeyringError](err); ok {
		v.silence = failure
	}
}

// probePrefix starts the name of the entry that probe uses.
const probePrefix = "probe/"

// probe finds out whether the keyring can be used. Where it has to write for that,
// a process that is killed meanwhile leaves the entry for the next sweep.
func (v *keyringVault) probe(ctx context.Context) error {
	name := probePrefix + newID()
	_, err := ask(ctx, v, func() (string, error) {
		if readProvesKeyring {
			return v.keyring.get(name)
		}
		if err := v.keyring.set(name, "probe"); err != nil {
			return "", err
		}
		return "", v.keyring.delete(name)
	})
	if errors.Is(err, errMissing) {
		return nil
	}
	return err
}

func (v *keyringVault) read(ctx context.Context, key string) ([]byte, error) {
	head, err := v.get(ctx, key)
	if err != nil {
		return nil, err
	}
	var list partList
	if err := decode([]byte(head), profileFormat, &list); err != nil || list.Parts == 0 {
		return []byte(head), err
	}
	v.inParts = true
	var data []byte
	for n := range list.Parts {
		part, err := v.get(ctx, partKey(key, list.Set, n))
		if err != nil {
			return nil, err
		}
		if data, err = base64.StdEncoding.AppendDecode(data, []byte(part)); err != nil {
			return nil, errDamaged
		}
	}
	return data, nil
}

func (v *keyringVault) write(key string, data []byte) error {
	list := partList{Version: partListFormat, Set: newID()}
	if len(data) > maxEntry {
		// Base64, because a cut could split a character, and keyrings hold text.
		for part := range slices.Chunk(data, base64.StdEncoding.DecodedLen(maxEntry)) {
			if err := v.set(partKey(key, list.Set, list.Parts), base64.StdEncoding.EncodeToString(part)); err != nil {
				return err
			}
			list.Parts++
		}
		data, _ = json.Marshal(list) // strings and numbers always encode
	}
	if err := v.set(key, string(data)); err != nil {
		return err
	}
	// Listing is slow on macOS, so the refresh of a small profile does without.
	if v.inParts || list.Parts > 0 {
		v.removeIf(func(name string) bool {
			rest, isPart := strings.CutPrefix(name, key+"/")
			return isPart && !strings.HasPrefix(rest, list.Set+"/")
		})
	}
	return nil
}

func (v *keyringVault) remove(key string) error {
	if err := v.change(func() error { return v.keyring.delete(v.home() + key) }); !errors.Is(err, errMissing) {
		return err
	}
	return nil
}

func (v *keyringVault) sweep(unwanted func(key string) bool) {
	v.removeIf(func(name string) bool {
		key, _, _ := strings.Cut(name, "/")
		return unwanted(key)
	})
}

// removeIf tidies up, probes included. What it cannot delete is left for the next time.
func (v *keyringVault) removeIf(unwanted func(name string) bool) {
	names, _ := ask(context.Background(), v, v.keyring.names)
	for _, name := range names {
		if key, ours := strings.CutPrefix(name, v.home()); ours && unwanted(key) || strings.HasPrefix(name, probePrefix) {
			_ = v.change(func() error { return v.keyring.delete(name) })
		}
	}
}

func (v *keyringVault) get(ctx context.Context, key string) (string, error) {
	return ask(ctx, v, func() (string, error) { return v.keyring.get(v.home() + key) })
}

func (v *keyringVault) set(key, value string) error {
	return v.change(func() error { return v.keyring.set(v.home()+key, value) })
}

// change is ask for a call that writes, and may yet do so after it was given up.
func (v *keyringVault) change(call func() error) error {
	if v.silence != nil {
		return v.silence
	}
	done := make(chan struct{})
	_, err := ask(context.Background(), v, func() (struct{}, error) {
		defer close(done)
		return struct{}{}, call()
	})
	if v.silence != nil {
		v.lateWrite = done
	}
	return err
}

// ask makes one call to the keyring, with a deadline. Nothing can interrupt the
// call itself, so it is left behind.
func ask[T any](ctx context.Context, v *keyringVault, call func() (T, error)) (T, error) {
	var none T
	if v.silence != nil {
		return none, v.silence
	}
	ctx, cancel := context.WithTimeout(ctx, v.patience)
	defer cancel()
	var answer T
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil && !errors.Is(err, errMissing) {
			return none, &KeyringError{err}
		}
		return answer, err
	case <-ctx.Done():
		if v.silence = ctx.Err(); errors.Is(v.silence, context.DeadlineExceeded) {
			v.silence = &KeyringError{v.silence}
		}
		return none, v.silence
	}
}
