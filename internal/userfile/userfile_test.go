package userfile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/need"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, dir string) (names []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

func wantFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	want.Equal(t, "the content", string(data), content)
	if info, _ := os.Stat(path); runtime.GOOS != "windows" {
		want.Equal(t, "the mode", info.Mode(), mode)
	}
}

func TestReplace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "file")
	must(t, Replace(path, []byte("first"), 0o600))
	wantFile(t, path, "first", 0o600)

	must(t, os.Chmod(path, 0o666))
	must(t, Replace(path, []byte("second"), 0o600))
	wantFile(t, path, "second", 0o666)
	want.Equal(t, "the folder", names(t, filepath.Dir(path)), []string{"file"})
}

func TestAReaderKeepsTheOldFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace an open file")
	}
	path := filepath.Join(t.TempDir(), "file")
	must(t, Replace(path, []byte("old"), 0o600))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()
	must(t, Replace(path, []byte("longer"), 0o600))
	info, err := reader.Stat()
	must(t, err)
	want.Equal(t, "the size that the reader sees", info.Size(), 3)
}

func TestLinksStayLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("dotfiles/app", 0o755))
	need.Symlink(t, "dotfiles/app", "app")
	need.Symlink(t, "../next", "app/file") // leads to dotfiles/next, and not to ./next
	need.Symlink(t, "real", "dotfiles/next")
	for _, content := range []string{"while it dangles", "once it is there"} {
		must(t, Replace("app/file", []byte(content), 0o600))
		wantFile(t, "dotfiles/real", content, 0o600)
	}

	need.Symlink(t, "gone/file", "lost")
	need.Symlink(t, "loop", "loop")
	for link, reason := range map[string]string{"lost": "a folder that does not exist", "loop": "in a circle"} {
		err := Replace(link, nil, 0o600)
		if err == nil {
			t.Fatalf("%s was replaced", link)
		}
		want.Contains(t, err.Error(), reason)
	}
}

func TestTheDraftOfAKilledProcessGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(draftOf(path), []byte("half"), 0o600))
	Tidy(path)
	want.Equal(t, "the folder after Tidy", names(t, filepath.Dir(path)), nil)

	must(t, os.WriteFile(draftOf(path), []byte("half"), 0o600))
	must(t, Replace(path, []byte("new"), 0o600))
	want.Equal(t, "the folder after Replace", names(t, filepath.Dir(path)), []string{"file"})
}
