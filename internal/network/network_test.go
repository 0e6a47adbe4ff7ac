package network

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestIsLoopback(t *testing.T) {
	for host, is := range map[string]bool{
		"localhost": true, "App.LOCALHOST.": true, "127.0.0.2": true, "::1": true,
		"localhost.example.com": false, "notlocalhost": false, "127.0.0.1.example.com": false, "0.0.0.0": false, "": false,
	} {
		want.Equal(t, host, IsLoopback(host), is)
	}
}

func TestNamesOfThisMachineAreNotLookedUp(t *testing.T) {
	t.Parallel()
	for address, dialled := range map[string]string{
		"localhost.:80": "localhost:80", "App.LocalHost.:1": "localhost:1", "[::1]:2": "[::1]:2", "127.0.0.2:3": "127.0.0.2:3",
		"localhost.example:4": "localhost.example:4", "notlocalhost:5": "notlocalhost:5",
	} {
		want.Equal(t, address, dialAddress(address), dialled)
	}
}

func TestACookieReturnsOnlyToItsOrigin(t *testing.T) {
	parse := func(address string) *url.URL {
		u, _ := url.Parse(address)
		return u
	}
	var jar Jar
	home := parse("https://a.example.com/mcp")
	jar.SetCookies(home, []*http.Cookie{{Name: "node", Value: "7", Domain: "example.com"}})
	for address, cookies := range map[string]int{
		"https://A.example.com:443/other": 1, "https://a.example.com:8443/mcp": 0, "http://a.example.com/mcp": 0, "https://b.example.com/mcp": 0,
	} {
		want.Equal(t, address, len(jar.Cookies(parse(address))), cookies)
	}
	for n := range 1010 {
		jar.SetCookies(home, []*http.Cookie{{Name: fmt.Sprint("c", n), Value: "x"}})
	}
	kept := jar.Cookies(home)
	want.Equal(t, "bounded", len(kept) <= maxCookies, true)
	want.Equal(t, "the newest", kept[len(kept)-1].Name, "c1009")
}
