package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

const headsPrefix = "refs/heads/"

// A tip is where a branch or tag points on the remote.
type tip struct {
	branch string // as results name it
	ref    string
	commit string // "" in an empty repository
}

// resolve finds the branch or tag called name. No name means main if it exists,
// else the remote's default.
func (r Remote) resolve(ctx context.Context, name string, patience time.Duration) (*connection, tip, error) {
	conn, listing, err := r.connect(ctx, patience)
	if err != nil {
		return nil, tip{}, err
	}
	commits := map[string]string{}
	var branches []string
	for line := range strings.Lines(listing) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		// A tag's own line is followed by one for the commit that it names.
		if ref = strings.TrimSuffix(ref, "^{}"); CheckBranch(ref) != nil {
			continue
		}
		commits[ref] = commit
		if branch, ok := strings.CutPrefix(ref, headsPrefix); ok {
			branches = append(branches, branch)
		}
	}
	switch {
	case len(commits) == 0:
		return conn, tip{branch: cmp.Or(name, "main")}, nil
	case name != "":
	case commits[headsPrefix+"main"] != "":
		name = "main"
	case len(branches) == 1:
		name = branches[0]
	default:
		if name, err = conn.defaultBranch(ctx, patience); err != nil {
			return nil, tip{}, err
		}
	}
	for _, ref := range []string{headsPrefix + name, "refs/tags/" + name, name} {
		if commit := commits[ref]; commit != "" {
			return conn, tip{name, ref, commit}, nil
		}
	}
	problem := fmt.Sprintf("it has no branch or tag %q", name)
	if name == "" {
		problem = "it has no default branch, so name one"
	}
	return nil, tip{}, definiteError{fmt.Errorf("%s; its branches are: %s", problem, sanitize.OneLine(strings.Join(branches, ", "), 500))}
}

// defaultBranch returns the branch that the remote's HEAD names, if any.
func (c *connection) defaultBranch(ctx context.Context, patience time.Duration) (string, error) {
	listing, err := c.git(patience, "ls-remote", "--symref", "--", c.url, "HEAD").output(ctx)
	for line := range strings.Lines(listing) {
		target, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, ok := strings.CutPrefix(target, "ref: "+headsPrefix); ok && ref == "HEAD" {
			return branch, err
		}
	}
	return "", err
}

// Peek says, without fetching anything, which branch and commit name stands for,
// and whether that is the remote's default branch.
func (r Remote) Peek(ctx context.Context, name string) (branch, commit string, isDefault bool, err error) {
	conn, found, err := r.resolve(ctx, name, checkPatience)
	if err != nil {
		return "", "", false, err
	}
	head, err := conn.defaultBranch(ctx, checkPatience)
	return found.branch, found.commit, found.ref == headsPrefix+head, err
}
