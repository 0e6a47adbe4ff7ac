package search

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func randomText(random *rand.Rand, words int) (text string) {
	for range words {
		text += []string{"ant ", "bee ", "cat ", "dog ", "eel ", "giraffe ", "\n# ", "\n## ", "\n"}[random.IntN(9)]
	}
	return text
}

func zoo(count int) texts {
	random, docs := rand.New(rand.NewPCG(3, 3)), texts{}
	for i := range count {
		docs[fmt.Sprint(i, ".md")] = randomText(random, 40)
	}
	return docs
}

var zooQuery = Query{Text: `"ant bee" girafe`, Limit: 1000}

// counting adds the number of documents that c is asked for to reads.
func counting(c Collection, reads *int) Collection {
	read := c.Read
	c.Read = func(ctx context.Context, docs []Document, each func(int, string, error)) error {
		*reads += len(docs)
		return read(ctx, docs, each)
	}
	return c
}

func segmentsIn(t *testing.T, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*"+segmentSuffix))
	must(t, err)
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnIndexKeptUpToDateEqualsANewOne(t *testing.T) {
	random, dir, docs := rand.New(rand.NewPCG(7, 7)), t.TempDir(), texts{}
	kept := []*Index{NewIndex(dir), NewIndex(dir), NewIndex("")}
	for range 300 {
		if path := fmt.Sprint(random.IntN(40), ".md"); random.IntN(4) == 0 {
			delete(docs, path)
		} else {
			docs[path] = randomText(random, 30)
		}
		q, x := Query{Text: randomText(random, 3), Limit: 5}, kept[random.IntN(len(kept))]
		if diff := cmp.Diff(ask(t, NewIndex(""), docs.collection(), q), ask(t, x, docs.collection(), q)); diff != "" {
			t.Fatalf("%q (-new +kept):\n%s", q.Text, diff)
		}
		if n := max(len(x.store.segments), len(segmentsIn(t, dir))); n > smallSegments+1 {
			t.Fatalf("%d segments have piled up", n)
		}
	}
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	dir, docs := t.TempDir(), zoo(250)
	for _, step := range []struct {
		name   string
		change func()
		want   int
	}{
		{"at first", func() {}, 250},
		{"unchanged", func() {}, 0},
		{"after an edit", func() { docs["7.md"] = "yak" }, 1},
		{"after a deletion", func() { delete(docs, "8.md") }, 0},
		{"after the folder was removed", func() { must(t, os.RemoveAll(dir)) }, 249},
	} {
		step.change()
		reads := 0
		if ask(t, NewIndex(dir), counting(docs.collection(), &reads), zooQuery); reads != step.want {
			t.Errorf("%s, %d documents were read, want %d", step.name, reads, step.want)
		}
	}
}

func TestADocumentWithoutAVersionIsNeverStale(t *testing.T) {
	x, reads := NewIndex(t.TempDir()), []string{"ant", "bee", "ant", "ant", "cat", "cat"}
	c := Collection{Documents: []Document{{ID: "a"}}, Read: ReadEach(func(Document) (text string, _ error) {
		text, reads = reads[0], reads[1:]
		return text, nil
	})}
	for _, want := range []string{"bee", "ant", "cat"} { // the first changes between its two reads
		if hits := ask(t, x, c, Query{Text: "ant bee cat", Limit: 5}).Hits; len(hits) != 1 || hits[0].Excerpt != want {
			t.Errorf("got %+v, want %q", hits, want)
		}
	}
}

func TestAnUnreadableDocumentIsTriedAgain(t *testing.T) {
	x, c := NewIndex(t.TempDir()), texts{"a.md": "ant"}.collection()
	broken := c
	broken.Read = ReadEach(func(Document) (string, error) { return "", errors.New("locked") })
	for range 2 {
		if got := ask(t, x, broken, Query{Text: "ant", Limit: 1}); len(got.Skipped) != 1 || got.Skipped[0].Reason != "locked" {
			t.Errorf("got %+v", got)
		}
	}
	if got := ask(t, x, c, Query{Text: "ant", Limit: 1}); got.Total != 1 || got.Skipped != nil {
		t.Errorf("got %+v", got)
	}
}

func TestDamageIsNeverTrusted(t *testing.T) {
	random, dir, c := rand.New(rand.NewPCG(5, 5)), t.TempDir(), zoo(90).collection()
	running := NewIndex(dir)
	want := ask(t, running, c, zooQuery)
	for round := range 90 {
		name := segmentsIn(t, dir)[0]
		data, err := os.ReadFile(name)
		must(t, err)
		switch at := random.IntN(len(data)); round % 3 {
		case 0:
			data[at] ^= 1 << random.IntN(8)
		case 1:
			data = data[:at]
		case 2:
			clear(data[at:])
		}
		must(t, os.WriteFile(name, data, 0o600))
		for _, x := range [][]*Index{{running, NewIndex(dir)}, {NewIndex(dir), running}}[round%2] {
			if diff := cmp.Diff(want, ask(t, x, c, zooQuery)); diff != "" {
				t.Fatalf("round %d (-sound +damaged):\n%s", round, diff)
			}
		}
	}
}

func TestAnotherFormatAndAbandonedDraftsAreRemoved(t *testing.T) {
	dir, c := t.TempDir(), zoo(3).collection()
	ask(t, NewIndex(dir), c, zooQuery)
	old := segmentsIn(t, dir)[0]
	data, err := os.ReadFile(old)
	must(t, err)
	trailer := data[len(data)-trailerSize:]
	size, root := le.Uint64(trailer), le.Uint64(trailer[8:])
	le.PutUint32(data[root:], format-1)
	var rewritten strings.Builder
	w := pageWriter{to: &rewritten}
	w.write(data[:size])
	must(t, w.finish(int64(root)))
	must(t, os.WriteFile(old, []byte(rewritten.String()), 0o600))
	abandoned := filepath.Join(dir, "1"+draftSuffix)
	must(t, os.WriteFile(abandoned, data[:100], 0o600))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*draftLife)))

	reads := 0
	if ask(t, NewIndex(dir), counting(c, &reads), zooQuery); reads != 3 {
		t.Errorf("%d documents were read, want all 3", reads)
	}
	for _, name := range []string{old, abandoned} {
		if _, err := os.Stat(name); err == nil {
			t.Errorf("%s is still there", name)
		}
	}
}

func TestTheFormatChangesWithWhatIsWritten(t *testing.T) {
	var written strings.Builder
	b := newBuilder(&written)
	b.add(Document{"id", "docs/README.md", "Title", "1"}, "---\ntags: [k8s]\n---\nThe Straße 数据\n# *C#* rotating\n## refreshToken\n")
	must(t, b.finish())
	if got, want := fmt.Sprintf("%d %08x", format, crc32.Checksum([]byte(written.String()), crc32.MakeTable(crc32.Castagnoli))), "3 395b163f"; got != want {
		t.Errorf("format and checksum are %q, were %q: raise format, so that stored indexes are built again", got, want)
	}
}

func TestAFolderThatCannotBeMadeMeansMemory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	x, reads := NewIndex(filepath.Join(file, "index")), 0
	for range 2 {
		if got := ask(t, x, counting(zoo(20).collection(), &reads), zooQuery); got.Total == 0 || reads != 20 {
			t.Errorf("%d hits after %d reads", got.Total, reads)
		}
	}
}

func TestIndexesOfDifferingCollectionsShareAFolder(t *testing.T) {
	dir := t.TempDir()
	var running sync.WaitGroup
	for n := range 4 {
		running.Go(func() {
			x, docs := NewIndex(dir), zoo(20)
			for round := range 15 {
				docs["own.md"] = fmt.Sprintf("yak %d %d", n, round)
				got, err := x.Search(t.Context(), docs.collection(), Query{Text: "yak", Limit: 5})
				if err != nil || got.Total != 1 || got.Hits[0].Excerpt != docs["own.md"] {
					t.Errorf("got %+v, %v; want %q", got, err, docs["own.md"])
				}
			}
		})
	}
	running.Wait()
}

func TestACancelledBuildIsNoAnswer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	x, c := NewIndex(t.TempDir()), zoo(progressStep+50).collection()
	c.Progress = func(int, int) { cancel() }
	if _, err := x.Search(ctx, c, zooQuery); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	reads := 0
	if diff := cmp.Diff(ask(t, NewIndex(""), c, zooQuery), ask(t, x, counting(c, &reads), zooQuery)); diff != "" || reads > 100 {
		t.Errorf("%d documents were read again (-new +resumed):\n%s", reads, diff)
	}
}

func TestASectionCanSpanRuns(t *testing.T) {
	var text strings.Builder
	for i := range maxSpellings + 100 {
		fmt.Fprint(&text, " w", i)
	}
	x := NewIndex("")
	got := ask(t, x, texts{"a.md": "yak" + text.String() + " yak eel"}.collection(), Query{Text: `"yak eel" w7`, Limit: 5})
	if runs := len(x.store.segments[0].runs); runs < 2 || got.Total != 1 || got.Note() != "" {
		t.Errorf("%d runs give %d hits. %s", runs, got.Total, got.Note())
	}
}
