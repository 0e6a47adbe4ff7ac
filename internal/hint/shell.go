package hint

import (
	"runtime"
	"strings"
)

// ShellLine returns a command as the user would type it.
func ShellLine(command []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@+"
	words := make([]string, len(command))
	for i, word := range command {
		if words[i] = word; word == "" || strings.Trim(word, plain) != "" {
			words[i] = ShellQuote(word)
		}
	}
	return strings.Join(words, " ")
}

// ShellQuote returns text as one word for the user's shell.
func ShellQuote(text string) string { return quoteFor(runtime.GOOS, text) }

func quoteFor(system, text string) string {
	switch {
	case system != "windows":
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	case strings.ContainsAny(text, "\"$`"): // PowerShell would expand these within double quotes
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return `"` + text + `"` // which cmd.exe understands too
}
