// Package nodecli takes over profiles from Kontexted's two Node programs: the
// earlier @kontexted/mcp-cli (mcp.json) and the current CLI (profile.json). It
// never changes their files.
package nodecli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	earlierFile = "mcp.json"
	currentFile = "profile.json"

	// The origins under which the store remembers what ImportOnce has met. A profile
	// that was unusable is reported once, but is still taken if someone mends it.
	settledOrigin  = earlierFile
	unusableOrigin = earlierFile + " (unusable)"
)

// An Outcome is what became of one profile or, with no Alias, a note on the file.
type Outcome struct {
	Alias    string
	sentence string
}

// String returns the outcome as a sentence for the user. It holds no secret.
func (o Outcome) String() string { return o.sentence }

// Import takes the profiles of file into the store, never over one that is there.
// New profiles go where store.Locate puts want. The outcomes hold even when there
// is an error too.
func Import(ctx context.Context, store *profiles.Store, file string, want profiles.Location) ([]Outcome, error) {
	found, err := readProfiles(file)
	if err != nil {
		return nil, fmt.Errorf("importing profiles: %w", err)
	}
	im := importer{store: store, file: file, want: want}
	err = im.run(ctx, found)
	if err == nil && im.unusable == len(found) {
		err = fmt.Errorf(`%s has no profile that can be imported under "profiles"`, file)
	}
	return im.outcomes, err
}

// ImportOnce is Import for ~/.kontexted/mcp.json, if that exists, and deals with
// each alias there only once: it does not come back after a logout, and is not
// reported again. With nothing new, it only reads that file and the store's index.
//
// Call it before removing a profile too, so that the alias counts as dealt with.
// An error is worth a warning, and leaves the store's own profiles usable.
func ImportOnce(ctx context.Context, store *profiles.Store, want profiles.Location) ([]Outcome, error) {
	im := importer{store: store, file: usualFile(store), want: want, origin: settledOrigin}
	found, err := readProfiles(im.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("importing the Node CLI's profiles: %w", err)
	}
	err = im.run(ctx, found)
	return im.outcomes, err
}

func usualFile(store *profiles.Store) string {
	return filepath.Join(filepath.Dir(store.Dir()), earlierFile)
}

type importer struct {
	store  *profiles.Store
	file   string
	want   profiles.Location
	origin string // empty if the user asked for this import, and so hears of every profile

	location profiles.Location
	outcomes []Outcome
	unusable int
}

// An offer is one profile of the file, and what becomes of it.
type offer struct {
	alias    string
	profile  *profiles.Profile // nil if it is unusable
	writer   writer
	hasLogin bool   // in the file; the store takes a login only once
	skipped  string // why it is left out, if the user is to hear of that
	adopted  bool
}

const nameInUse = "you already have a profile of that name"

// run handles the file's profiles together, because the store's index is written whole.
func (im *importer) run(ctx context.Context, found map[string]json.RawMessage) error {
	offers, err := im.offers(found)
	if err != nil {
		return err
	}
	err = errors.Join(im.skipOnlyOnce(ctx, offers), im.adopt(ctx, offers))

	var hasTokens, fromShowConfig bool
	for _, o := range offers {
		switch {
		case o.adopted:
			im.reportAdopted(o)
		case o.skipped != "":
			im.report(o.alias, "Skipped profile %q of %s: %s.", o.alias, im.file, o.skipped)
		default:
			continue
		}
		hasTokens, fromShowConfig = hasTokens || o.hasLogin, fromShowConfig || o.writer == showConfig
	}
	if hasTokens && err == nil {
		im.report("", "%s holds tokens in plain text. kontexted-mcp no longer needs it, so it can be deleted.", im.file)
	}
	if fromShowConfig {
		im.report("", "%s is what show-config printed, of which only the address, the rules and the audit log are taken. "+
			"To copy a profile of any kind, use 'kontexted-mcp export' and 'kontexted-mcp login --from FILE'.", im.file)
	}
	return err
}

// offers returns the profiles that have not been dealt with before, by alias.
func (im *importer) offers(found map[string]json.RawMessage) ([]*offer, error) {
	// In this order, a profile that another process has just taken counts as seen, not as in the way.
	ours, err := im.store.List()
	if err != nil {
		return nil, err
	}
	settled, err := im.store.Seen(im.origin)
	if err != nil {
		return nil, err
	}
	for _, alias := range settled {
		delete(found, alias)
	}
	inUse := map[string]bool{}
	for _, e := range ours {
		inUse[e.Alias] = true
	}
	var offers []*offer
	for _, alias := range slices.Sorted(maps.Keys(found)) {
		p, writer, err := convert(alias, found[alias], strings.EqualFold(filepath.Base(im.file), currentFile))
		o := &offer{alias: alias, profile: p, writer: writer, hasLogin: err == nil && p.OAuth != nil}
		if inUse[alias] {
			o.skipped = nameInUse
		} else if err != nil {
			o.skipped = err.Error()
			im.unusable++
		}
		offers = append(offers, o)
	}
	return offers, nil
}

// skipOnlyOnce silences the offers that have been reported as skipped before, unless
// the user asked for this import.
func (im *importer) skipOnlyOnce(ctx context.Context, offers []*offer) error {
	if im.origin == "" {
		return nil
	}
	for _, origin := range []string{settledOrigin, unusableOrigin} {
		skipped := map[string]*offer{}
		for _, o := range offers {
			if o.skipped != "" && (o.skipped == nameInUse) == (origin == settledOrigin) {
				skipped[o.alias] = o
			}
		}
		news, err := im.markSeen(ctx, origin, skipped)
		if err != nil {
			return err
		}
		for _, alias := range news {
			delete(skipped, alias)
		}
		for _, o := range skipped {
			o.skipped, o.profile = "", nil
		}
	}
	return nil
}

// markSeen returns the aliases that are new to origin, and writes only if there may be some.
func (im *importer) markSeen(ctx context.Context, origin string, offers map[string]*offer) ([]string, error) {
	if len(offers) == 0 {
		return nil, nil
	}
	seen, err := im.store.Seen(origin)
	unseen := maps.Clone(offers)
	for _, alias := range seen {
		delete(unseen, alias)
	}
	if err != nil || len(unseen) == 0 {
		return nil, err
	}
	return im.store.MarkAllSeen(ctx, origin, slices.Sorted(maps.Keys(unseen)))
}

// adopt stores the offers that nothing stands in the way of.
func (im *importer) adopt(ctx context.Context, offers []*offer) (err error) {
	var wanted []*profiles.Profile
	waiting := map[string]*offer{}
	for _, o := range offers {
		if o.profile != nil && o.skipped == "" {
			wanted, waiting[o.alias] = append(wanted, o.profile), o
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	if im.location, err = im.store.Locate(ctx, im.want); err != nil {
		return fmt.Errorf("importing from %s: %w", im.file, err)
	}
	for _, p := range wanted {
		p.Store = im.location
	}
	adopted, err := im.store.AdoptAll(ctx, im.origin, wanted)
	if err != nil {
		return fmt.Errorf("importing from %s: %w", im.file, err)
	}
	for _, p := range adopted {
		waiting[p.Alias].adopted = true
	}
	if im.origin != "" {
		return nil // for any other offer, another process was quicker, and has said so
	}
	for _, o := range waiting {
		if !o.adopted {
			o.skipped = nameInUse
		}
	}
	if file, _ := filepath.Abs(im.file); file == usualFile(im.store) {
		// This only spares the user a "skipped" from the next ImportOnce.
		_, _ = im.markSeen(ctx, settledOrigin, waiting)
	}
	return nil
}

func (im *importer) reportAdopted(o *offer) {
	what, why := "only the settings", "it has no login"
	switch {
	case o.profile.OAuth != nil:
		im.report(o.alias, "Imported profile %q from %s into %s.", o.alias, im.file, im.destination())
		return
	case o.writer == showConfig:
		what = "only the settings and rules"
	case o.writer == currentCLI:
		why = "the Kontexted CLI may still use its login, and sharing that would sign both out"
	case o.hasLogin:
		why = "its login was imported before, and using it twice would end it"
	}
	im.report(o.alias, "Imported %s of profile %q from %s into %s: %s. To sign in, run 'kontexted-mcp login --alias %[2]s'.",
		what, o.alias, im.file, im.destination(), why)
	if log := o.profile.AuditLog; log != "" {
		im.report(o.alias, "Its calls are logged to %q.", log)
	}
}

func (im *importer) destination() string {
	switch {
	case im.location == profiles.InKeyring:
		return "the keyring"
	case im.want == "":
		return "a private file, as there is no keyring"
	}
	return "a private file"
}

func (im *importer) report(alias, format string, args ...any) {
	im.outcomes = append(im.outcomes, Outcome{alias, fmt.Sprintf(format, args...)})
}
