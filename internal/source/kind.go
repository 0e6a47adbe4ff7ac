// Package source says what a source is and how a kind of source declares itself.
// It also holds the kit that all our own tools are made with: [Add] declares a tool
// and reads its arguments, and [Result] sizes its answer. Each kind lives in a
// package below this one.
package source

import (
	"context"
	"log/slog"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A Kind is one kind of in-process source. 'login KIND', 'serve KIND', their help
// and show-config all follow from it.
type Kind struct {
	Name     string
	Summary  string // one line, for help
	Example  string // settings as a user would type them after the kind's name
	Settings []Setting

	// HTTPVar and DebugVar name variables that stand in for --http and --debug.
	HTTPVar, DebugVar string
	// OpenOnLoopback lets 'serve KIND --http' run on loopback without a token.
	OpenOnLoopback bool

	// Complete, if set, may add to or rewrite the values that flags and variables
	// gave, before they are checked or stored and before defaults apply.
	Complete func(Values) error
	// Open checks the configuration and builds the server. It contacts no back
	// end, so every error from it is a usage error.
	Open func(Config) (Source, error)
	// Forget, if set, removes what the source cached. It is called at logout.
	Forget func(Config) error
}

// A Config is all that a source is opened with.
type Config struct {
	Values Values // checked against their types, with defaults
	Stored bool   // from a profile, rather than from 'serve'
	// CacheDir is this kind's folder, shared by all processes. It may not exist yet,
	// and is "" if there is no home folder.
	CacheDir    string
	ResultLimit int          // for Toolset.Limit; 0 for the default
	Version     string       // this program's
	Log         *slog.Logger // never nil; debug lines show with --debug
}

// A Source is where requests end: a remote server, or an opened kind.
type Source interface {
	// Open returns a connection for one client. A kind's speaks the modern era only.
	Open() rpc.Conn
	// Prove makes a real request with the settings, for login and doctor, and says
	// in a few words what it found, such as "12 Markdown files at 1a2b3c4".
	Prove(context.Context) (string, error)
	// Close releases what the source holds.
	Close()
}
