package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
)

const fileSize = 5000

// A writer makes up prose whose words follow Zipf's law, as those of real text do,
// so that the vocabulary keeps growing with the corpus.
type writer struct {
	random *rand.Rand
	zipf   *rand.Zipf
}

func newWriter(seed uint64) *writer {
	random := rand.New(rand.NewPCG(seed, 0))
	return &writer{random, rand.NewZipf(random, 1.15, 2, 300_000)}
}

var (
	commonest = strings.Fields("the of to and a in is for that with on it as be by this are or from you")
	syllables = strings.Fields("ba con de er fi gra ho in ja ke li mo nu or pre qua ro sta ti un ve wo ex ly zo ter al en ma sé")
	endings   = []string{"", "", "s", "ing", "ed"}
)

// word returns the word of the given rank.
func word(rank uint64) string {
	if rank < uint64(len(commonest)) {
		return commonest[rank]
	}
	var text strings.Builder
	for n := rank; n > 0; n /= uint64(len(syllables)) {
		text.WriteString(syllables[n%uint64(len(syllables))])
	}
	return text.String() + endings[rank/7%uint64(len(endings))]
}

func (w *writer) words(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = word(w.zipf.Uint64())
	}
	text := strings.Join(words, " ")
	return strings.ToUpper(text[:1]) + text[1:]
}

func (w *writer) document() string {
	text := "# " + w.words(4) + "\n\n"
	for len(text) < fileSize {
		switch w.random.IntN(10) {
		case 0, 1, 2:
			text += "## " + w.words(3) + "\n\n" + w.words(14) + ".\n\n"
		case 3:
			text += "- " + w.words(8) + "\n- **" + w.words(2) + "** " + w.words(6) + "\n\n"
		case 4:
			text += "```sh\n# " + w.words(5) + "\n" + w.words(4) + "\n```\n\n"
		default:
			text += w.words(15) + ",\n" + w.words(15) + "\n" + w.words(12) + ".\n\n"
		}
	}
	return text[:strings.LastIndexAny(text[:fileSize], " \n")] + "\n"
}

// repository commits files, by path, to a new bare repository and returns its address.
func (b *bench) repository(name string, files map[string]string) (string, error) {
	dir := filepath.Join(b.dir, name+".git")
	if _, err := b.git(nil, "init", "--quiet", "--bare", "--initial-branch=main", dir); err != nil {
		return "", err
	}
	var commit bytes.Buffer
	commit.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n")
	for path, text := range files {
		fmt.Fprintf(&commit, "M 100644 inline %s\ndata %d\n%s\n", path, len(text), text)
	}
	if _, err := b.git(&commit, "-C", dir, "fast-import", "--quiet"); err != nil {
		return "", err
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/"), nil
}

func (b *bench) git(stdin io.Reader, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = environment(b.dir), stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}
