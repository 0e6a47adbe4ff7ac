package oauth

import (
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// A page is what the browser shows when it comes back from the issuer.
type page struct {
	status      int
	title, text string
}

func successPage(text string) page { return page{http.StatusOK, "Signed in", text} }

func pendingPage(text string) page { return page{http.StatusOK, "Not finished yet", text} }

func failurePage(err error) page {
	what, next := "could not finish the login", "Nothing was stored. Close this tab, and run 'kontexted-mcp login' again; the terminal or the assistant says more."
	if refused, ok := errors.AsType[*grantError](err); errors.Is(err, errStray) {
		what, next = "is still waiting", "Open the address that it printed again."
	} else if ok && refused.code == "access_denied" {
		what, next = "was denied access", "Nothing was stored. Close this tab; to allow it after all, run 'kontexted-mcp login' again in the terminal."
	}
	return page{http.StatusBadRequest, "Not signed in", fmt.Sprintf("kontexted-mcp %s: %s.\n%s", what, strings.TrimSuffix(hint.Cause(err), "."), next)}
}

// write sends the whole page before it returns, since the server may close next.
func (p page) write(w http.ResponseWriter) {
	body := fmt.Sprintf(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>%[1]s · kontexted-mcp</title><link rel="icon" href="data:,">
<style>:root{color-scheme:light dark}body{font:1rem/1.5 system-ui,sans-serif;max-width:32rem;margin:20vh auto;padding:0 1rem;overflow-wrap:anywhere}</style>
<h1>%[1]s</h1>
<p>%[2]s</p>
`, p.title, strings.ReplaceAll(html.EscapeString(p.text), "\n", "</p>\n<p>"))
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(p.status)
	_, _ = io.WriteString(w, body) // the sign-in does not depend on the browser staying
	_ = http.NewResponseController(w).Flush()
}
