package hint

import (
	"runtime"
	"strings"
)

// ShellLine returns a command as the user would type it.
func ShellLine(command []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	words := make([]string, len(command))
	for i, word := range command {
		switch {
		case strings.Trim(word, plain) == "":
			words[i] = word
		case runtime.GOOS == "windows":
			words[i] = `"` + word + `"` // no path there holds a quote
		default:
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
