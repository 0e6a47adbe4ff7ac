package kontexted

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

// A view is the workspace as one call of a read tool sees it.
type view struct {
	*mirror.Snapshot
	notice string // opens the result; a whole line, or empty
	limit  int
}

func (w *workspace) view(ctx context.Context, call *source.Call) (*view, error) {
	snapshot, outage, err := w.copy.Read(ctx, call.Progress)
	if err != nil {
		return nil, err
	}
	v := &view{Snapshot: snapshot, limit: call.Limit}
	if outage != nil {
		v.notice = fmt.Sprintf("[Offline: this is from the local copy, which is %s old (%s). The cause: %s]\n",
			age(time.Since(outage.Checked)), minute(outage.Checked), sanitize.OneLine(hint.Cause(outage.Cause), 160))
	}
	return v, nil
}

func (v *view) fits(text string) bool { return source.Fits(v.notice+text, v.limit) }

func (v *view) result(text string) (source.Result, error) {
	return source.Result{Text: v.notice + text}, nil
}

// fit returns the result of the largest n, from 1 to most, that fits.
func (v *view) fit(most int, render func(n int) string) (source.Result, error) {
	result, _ := source.Fit(v.limit, max(1, most), func(n int) source.Result { return source.Result{Text: v.notice + render(max(1, n))} })
	return result, nil
}

// fail keeps the notice, since what is missing from an old copy may exist by now.
func (v *view) fail(err error) (source.Result, error) {
	if v.notice != "" {
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(v.notice))
	}
	return source.Result{}, err
}

// page gives the entries that fit, which begin at offset among total, and the way
// to the rest.
func (v *view) page(head string, entries []string, offset, total int) (source.Result, error) {
	switch {
	case total == 0:
		return v.result(head)
	case len(entries) == 0:
		return v.result(fmt.Sprintf("%s\n[There are only %s, so offset=%d is past the end.]", head, source.Thousands(total), offset))
	}
	return v.fit(len(entries), func(n int) string {
		text := head + "\n" + strings.Join(entries[:n], "\n")
		if next := offset + n; next < total {
			text += fmt.Sprintf("\n[%s more: go on with offset=%d.]", source.Thousands(total-next), next)
		}
		return text
	})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return source.Thousands(n) + " " + noun
}

// minute is too coarse to serve as a version.
func minute(t time.Time) string { return t.UTC().Format("2006-01-02T15:04Z") }

func age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return count(max(0, int(d.Seconds())), "second")
	case d < 2*time.Hour:
		return count(int(d.Minutes()), "minute")
	case d < 48*time.Hour:
		return count(int(d.Hours()), "hour")
	}
	return count(int(d.Hours()/24), "day")
}
