package search

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	maxBuilders    = 3        // each may take tens of megabytes
	docsPerBuilder = 100      // fewer are not worth a second one
	segmentText    = 64 << 20 // a builder starts another segment after this much
	// smallSegments is how many segments may pile up from small changes before they
	// are built again as one.
	smallSegments = 8
	progressStep  = 500
)

// update makes the snapshot hold the documents of c, less those that it returns,
// which could not be read.
func (x *Index) update(ctx context.Context, c Collection) (skipped []Problem, err error) {
	docs, skipped, err := withVersions(ctx, c)
	if err != nil {
		return nil, err
	}
	x.store.refresh()
	if x.snapshot.isCurrent(docs, x.store.segments) {
		return skipped, nil
	}
	found := locate(docs, x.store.segments)
	if len(found.missing) > 0 || len(found.worn()) > 0 {
		defer x.store.lock(ctx)()
		before := x.store.segments
		if x.store.refresh(); !slices.Equal(before, x.store.segments) {
			found = locate(docs, x.store.segments)
		}
		worn := found.worn()
		isWorn := func(s *segment) bool { return slices.Contains(worn, s) }
		if len(worn) > 0 {
			found = locate(docs, slices.DeleteFunc(slices.Clone(x.store.segments), isWorn))
		}
		docs = slices.Clone(docs)
		c.Read = rehashing(c.Read, docs)
		unreadable, err := x.build(ctx, c, found.missing, x.store.dir)
		if errors.Is(err, errNotStored) {
			unreadable, err = x.build(ctx, c, found.missing, "")
		}
		if err != nil {
			return nil, err
		}
		skipped = append(skipped, unreadable...)
		x.store.remove(isWorn)
		found = locate(docs, x.store.segments)
	}
	x.snapshot = newSnapshot(docs, found)
	return skipped, nil
}

// withVersions returns the documents of c, with a hash of the text for each missing version.
func withVersions(ctx context.Context, c Collection) (docs []Document, skipped []Problem, err error) {
	lacksVersion := func(doc Document) bool { return doc.Version == "" }
	var unversioned []Document
	for _, doc := range c.Documents {
		if lacksVersion(doc) {
			unversioned = append(unversioned, doc)
		}
	}
	if len(unversioned) == 0 {
		return c.Documents, nil, nil
	}
	docs = slices.DeleteFunc(slices.Clone(c.Documents), lacksVersion)
	err = c.Read(ctx, unversioned, func(i int, text string, err error) {
		if doc := unversioned[i]; err != nil {
			skipped = append(skipped, Problem{doc, err.Error()})
		} else {
			doc.Version = hashVersion(text)
			docs = append(docs, doc)
		}
	})
	return docs, skipped, err
}

const hashMark = "\x00hash:" // no caller's version starts so

func hashVersion(text string) string {
	return fmt.Sprintf("%s%x", hashMark, sha256.Sum256([]byte(text)))
}

// rehashing allows for a text that has changed again since withVersions read it. It
// corrects the version in the documents being read, and in all.
func rehashing(read Reader, all []Document) Reader {
	return func(ctx context.Context, docs []Document, each func(int, string, error)) error {
		return read(ctx, docs, func(i int, text string, err error) {
			if err == nil && strings.HasPrefix(docs[i].Version, hashMark) {
				if version := hashVersion(text); version != docs[i].Version {
					all[slices.Index(all, docs[i])].Version = version
					docs[i].Version = version
				}
			}
			each(i, text, err)
		})
	}
}

// A placement says where the documents of a collection are indexed.
type placement struct {
	segments []*segment
	current  [][]*storedDoc // for each segment
	missing  []Document
}

// locate prefers larger segments, so that of two which hold the same documents every
// process uses the same one, and the other wears out.
func locate(docs []Document, segments []*segment) placement {
	p := placement{segments: slices.Clone(segments), current: make([][]*storedDoc, len(segments))}
	slices.SortStableFunc(p.segments, func(a, b *segment) int { return cmp.Compare(b.file.size, a.file.size) })
	byID, placed := make(map[string]int32, len(docs)), make([]bool, len(docs))
	for i, doc := range docs {
		byID[doc.ID] = int32(i)
	}
	for n, s := range p.segments {
		p.current[n] = make([]*storedDoc, 0, len(s.docs))
		for j := range s.docs {
			if i, ok := byID[s.docs[j].ID]; ok && !placed[i] && docs[i] == s.docs[j].Document {
				placed[i], p.current[n] = true, append(p.current[n], &s.docs[j])
			}
		}
	}
	for i, doc := range docs {
		if !placed[i] && byID[doc.ID] == int32(i) {
			p.missing = append(p.missing, doc)
		}
	}
	return p
}

// worn returns the segments to be built again: those that are mostly out of date, and
// the small ones once there are many. Small is relative to the rest, so that a
// document is indexed again only a few times as the collection grows.
func (p placement) worn() (worn []*segment) {
	var sound []*segment
	for n, s := range p.segments {
		balance := 0
		for _, doc := range s.docs {
			balance -= doc.size + 1
		}
		for _, doc := range p.current[n] {
			balance += 2 * (doc.size + 1)
		}
		if balance <= 0 {
			worn = append(worn, s)
		} else if s.file.size < segmentText/2 {
			sound = append(sound, s)
		}
	}
	if len(sound) <= smallSegments {
		return worn
	}
	var total int64
	for i, s := range slices.Backward(sound) {
		if i < smallSegments/2 && s.file.size > total {
			break
		}
		worn, total = append(worn, s), total+s.file.size
	}
	return worn
}

// build indexes docs into new segments in dir, and returns those that it could not read.
func (x *Index) build(ctx context.Context, c Collection, docs []Document, dir string) (skipped []Problem, err error) {
	if len(docs) == 0 {
		return nil, nil
	}
	type job struct {
		doc  Document
		text string
	}
	jobs := make(chan job, 4)
	group, ctx := errgroup.WithContext(ctx)
	var keeping sync.Mutex
	buildOne := func(first job) error {
		d := newDraft(dir)
		defer d.discard()
		for next, more, size := first, true, 0; more && ctx.Err() == nil && d.out.err == nil; next, more = <-jobs {
			d.add(next.doc, next.text)
			if size += len(next.text); size >= segmentText {
				break
			}
		}
		// After a cancellation too, so that the next search carries on from here.
		s, file, err := d.publish()
		if err == nil {
			keeping.Lock()
			defer keeping.Unlock()
			x.store.keep(s, file)
		}
		return err
	}
	for range min(runtime.GOMAXPROCS(0), maxBuilders, 1+len(docs)/docsPerBuilder) {
		group.Go(func() error {
			for first := range jobs {
				if err := cmp.Or(ctx.Err(), buildOne(first)); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	readErr := c.Read(ctx, docs, func(i int, text string, err error) {
		if err != nil {
			skipped = append(skipped, Problem{docs[i], err.Error()})
			return
		}
		select {
		case jobs <- job{docs[i], text}:
		case <-ctx.Done():
		}
		if c.Progress != nil && (i+1)%progressStep == 0 {
			c.Progress(i+1, len(docs))
		}
	})
	close(jobs)
	return skipped, cmp.Or(group.Wait(), readErr)
}
