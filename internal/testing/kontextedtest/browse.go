package kontextedtest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"time"
)

// Browse plays the user's browser: it opens address, follows redirects with
// cookies, and returns the last page, whatever its status. It refuses any address
// that is not on loopback.
func Browse(address string) (page string, err error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return "", err
	}
	// The transport asks Proxy about every request, redirected or not, before it dials.
	transport := &http.Transport{Proxy: refuseBeyondLoopback, DisableKeepAlives: true}
	browser := &http.Client{Transport: transport, Jar: jar, Timeout: time.Minute}
	response, err := browser.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func refuseBeyondLoopback(r *http.Request) (*url.URL, error) {
	if host := r.URL.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("this browser stays on loopback, and %s is not there", host)
	}
	return nil, nil
}
