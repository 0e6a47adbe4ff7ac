package front_test

import (
	"bufio"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/front"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestLogLinesAreDroppedOnlyWhileTheStreamIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, stderr := io.Pipe()
		log, began := front.NewLogWriter(stderr), time.Now()
		for n := range 1000 {
			fmt.Fprintln(log, "unread", n)
		}
		want.Equal(t, "the wait for a thousand lines", time.Since(began), 250*time.Millisecond)

		lines := bufio.NewScanner(stream)
		next := func() string {
			time.Sleep(100 * time.Millisecond) // a slow reader loses nothing
			lines.Scan()
			return lines.Text()
		}
		want.Equal(t, "the line that was stuck", next(), "unread 0")
		synctest.Wait()
		go func() {
			for n := range 100 {
				fmt.Fprintln(log, "read", n)
			}
		}()
		time.Sleep(time.Millisecond)
		want.Contains(t, next(), `"event":"log.lines.dropped","count":999`)
		for n := range 100 {
			want.Equal(t, "a line", next(), fmt.Sprint("read ", n))
		}
	})
}
