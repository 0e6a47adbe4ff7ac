// Package gitrepo keeps shallow copies of git repositories, through the git
// program, and reads their files without ever checking one out.
package gitrepo

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/network"
)

// An Address says where a repository is. It holds no secret.
type Address struct {
	URL    string // as git is given it and results show it
	Scheme string // https, http, ssh, git or file
	Host   string // in lower case, without a port
	Origin string // for https and http
	Path   string // on the host, without outer slashes or ".git"
	Key    string // the same for the usual spellings of one repository
}

// The errors never quote the address, which may hold a password.
var (
	errAddress = errors.New("must be a repository address such as https://host/team/docs.git or git@host:team/docs.git")
	errSecret  = errors.New("must have no query, fragment or @ in its path, and a password only before an http(s) host, percent-encoded")
)

// Parse reads an address as git would. A user name or password typed in an
// http(s) address is taken out of it and returned as login, "user:password".
func Parse(typed string) (addr Address, login string, err error) {
	typed = strings.TrimSpace(typed)
	if typed == "" || typed[0] == '-' || len(typed) > 2000 || !utf8.ValidString(typed) || strings.ContainsFunc(typed, unicode.IsControl) {
		return Address{}, "", errAddress
	}
	before, _, hasColon := strings.Cut(typed, ":")
	switch {
	case !hasColon || len(before) == 1 || strings.ContainsAny(before, `/\`): // one letter is a drive
		addr, err = parseLocal(typed)
	case strings.HasPrefix(typed[len(before):], "://"):
		return parseURL(typed)
	default:
		addr, err = parseSCP(typed)
	}
	return addr, "", err
}

func parseLocal(name string) (Address, error) {
	name, err := filepath.Abs(name)
	return Address{URL: name, Scheme: "file", Key: name}, err
}

func parseURL(typed string) (addr Address, login string, err error) {
	u, err := url.Parse(typed)
	if err != nil {
		return Address{}, "", errAddress
	}
	if u.Scheme == "file" {
		if u.Path == "" || u.User != nil || u.Host != "" && u.Host != "localhost" {
			return Address{}, "", errAddress
		}
		return Address{URL: "file://" + u.EscapedPath(), Scheme: "file", Key: filepath.Clean(u.Path)}, "", nil
	}
	addr = Address{Scheme: u.Scheme, Host: strings.ToLower(u.Hostname()), Path: trimPath(u.Path)}
	if !isHost(addr.Host) || strings.ContainsFunc(u.Path, unicode.IsControl) {
		return Address{}, "", errAddress
	}
	password, hasPassword := u.User.Password()
	if strings.ContainsAny(typed, "?#") || strings.Contains(u.EscapedPath(), "@") {
		return Address{}, "", errSecret // the second is how user:123/45@host reads
	}
	switch u.Scheme {
	case "https", "http":
		if u.User.Username() != "" || password != "" {
			login = u.User.Username() + ":" + password
		}
		u.User = nil
		addr.Origin = network.Origin(u)
		addr.Key = addr.Origin + "/" + addr.Path
	case "ssh", "git":
		if hasPassword {
			return Address{}, "", errSecret
		}
		// git decodes the whole address before it looks for a host, in brackets first.
		if u.User != nil && !isName(u.User.Username()) || strings.ContainsAny(u.Path, "[]") {
			return Address{}, "", errAddress
		}
		addr.Key = u.Scheme + "://" + u.User.Username() + "@" + strings.ToLower(u.Host) + "/" + addr.Path
	default:
		return Address{}, "", errAddress
	}
	addr.URL = u.String()
	return addr, login, nil
}

// parseSCP reads [user@]host:path.
func parseSCP(typed string) (Address, error) {
	authority, path, _ := strings.Cut(typed, ":")
	user, host, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, host = "", authority
	}
	host = strings.ToLower(host)
	switch {
	case !isName(host), hasUser && !isName(user), path == "", strings.ContainsAny(path, "[]"),
		path[0] == '-', path[0] == ':', // transport::address runs a helper program
		host == "file", host == "http", host == "https", host == "ssh": // a mistyped URL
		return Address{}, errAddress
	case strings.Contains(path, "@"): // user:password@host
		return Address{}, errSecret
	}
	key := user + "@" + host + ":" + cmp.Or(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), "/")
	return Address{URL: typed, Scheme: "ssh", Host: host, Path: trimPath(path), Key: key}, nil
}

func trimPath(path string) string { return strings.TrimSuffix(strings.Trim(path, "/"), ".git") }

func isHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	return isName(host) || err == nil && ip.Zone() == ""
}

// isName reports whether a host or user name is safe to hand to ssh, whose
// configuration may put it in a shell command.
func isName(name string) bool {
	return name != "" && name[0] != '-' &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+") == ""
}

// CheckBranch refuses a name that no branch or tag has, or that git could read as
// an option or a pattern.
func CheckBranch(name string) error {
	if strings.HasPrefix(name, "-") || len(name) > 1000 || strings.Contains(name, "..") ||
		strings.ContainsAny(name, ` ~^:?*[\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must be the name of a branch or tag")
	}
	return nil
}
