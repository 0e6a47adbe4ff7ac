package chroma

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// The indexer writes a changed file's new chunks before it deletes the old ones, so
// during a sync, or after one that failed, a file has chunks of several versions.

// A version is what the collection holds of one text of a file.
type version struct {
	hash          string
	chunks, total int
}

func (v version) complete() bool { return v.chunks >= v.total }

// versionsOf returns the versions among chunks, the most complete first. Nothing
// says which is newer, so ties go by hash, which keeps the choice the same from one
// call to the next.
func versionsOf(chunks []chunk) []version {
	byHash := map[string]version{}
	for _, c := range chunks {
		byHash[c.FileHash] = version{c.FileHash, byHash[c.FileHash].chunks + 1, int(c.ChunkCount)}
	}
	return slices.SortedFunc(maps.Values(byHash), func(a, b version) int {
		return cmp.Or(cmp.Compare(max(0, a.total-a.chunks), max(0, b.total-b.chunks)), cmp.Compare(a.hash, b.hash))
	})
}

// oneVersion keeps those of a file's chunks that belong to its most complete version.
func (s *session) oneVersion(ctx context.Context, chunks []chunk) ([]chunk, []string, error) {
	file := append(chunks[0].clauses(), compare("path", "$eq", chunks[0].Path))
	if seen := versionsOf(chunks); len(seen) == 1 {
		if seen[0].complete() || seen[0].hash == "" {
			return chunks, nil, nil
		}
		// Another version may have nothing at the lines that were asked for.
		other, err := s.get(ctx, selection{Where: allOf(append(file, compare("file_hash", "$ne", seen[0].hash))...), Limit: 1})
		if err != nil || len(other) == 0 {
			return chunks, nil, err
		}
	}
	all, err := s.getAll(ctx, file)
	if err != nil {
		return nil, nil, err
	}
	versions := versionsOf(all)
	if len(versions) == 0 { // the sync has deleted the file meanwhile
		return nil, nil, errNothingThere
	}
	if chunks = slices.DeleteFunc(chunks, func(c chunk) bool { return c.FileHash != versions[0].hash }); len(chunks) == 0 {
		return nil, nil, errNothingThere
	}
	if len(versions) == 1 {
		return chunks, nil, nil
	}
	count := "two"
	if len(versions) > 2 {
		count = "several"
	}
	shown := "This is the complete one, which may be the older."
	if !versions[0].complete() {
		shown = "None is complete, so lines may be missing from this one."
	} else if versions[1].complete() {
		shown = "This is one of them, and may be the older."
	}
	return chunks, []string{fmt.Sprintf("The index holds %s versions of this file, as a sync has not finished. %s", count, shown)}, nil
}
