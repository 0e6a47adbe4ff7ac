package kontexted

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheLinesThatAreRememberedAreBounded(t *testing.T) {
	var page strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&page, i)
	}
	var s seenTexts
	for i := range maxSeenLines / 800 {
		id := fmt.Sprint("note", i)
		s.show(id, page.String(), "")
		if len(s.lines) > maxSeenLines+1000 || s.unread(id, page.String(), "") != nil {
			t.Fatalf("after %d pages, %d lines are kept; want the last page, and at most %d others", i+1, len(s.lines), maxSeenLines)
		}
	}
	if s.unread("note0", page.String(), "") == nil {
		t.Error("a forgotten page counts as read")
	}
}
