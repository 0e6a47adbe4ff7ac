package network

import (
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
