//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// These name, by prefix, the server scenarios and single checks that do not apply.
var (
	needSession = []string{
		"tools-call-sampling", "tools-call-elicitation", "elicitation-", // the caller's answer comes in a POST of its own
		"tools-call-with-logging", // the log level is set by an earlier request
		"server-sse-",             // they give up when the endpoint issues no session id
	}
	needTasks        = []string{"tasks-"} // an extension that go-sdk's server lacks
	needModernServer = []string{
		"input-required-result-",
		"sep-2575-http-server-method-not-found-404", // the legacy server answers an unknown method in plain text
	}
)

// TestHTTPEndpointConforms runs the conformance suite's server scenarios of each
// era against --http, in front of go-sdk's conformance server in each era.
func TestHTTPEndpointConforms(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "server")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("building go-sdk's conformance server: %v\n%s", err, output)
	}
	suites := map[string][]string{
		rpc.Legacy: {"0.1.16", "--suite", "all"},
		rpc.Modern: {"0.2.0-alpha.12", "--requirements", rpc.Modern},
	}
	for _, tt := range []struct {
		caller, server string
		leftOut        []string
		counted        int
	}{
		{rpc.Legacy, rpc.Legacy, needSession, 25},
		{rpc.Legacy, rpc.Modern, needSession, 25},
		{rpc.Modern, rpc.Legacy, slices.Concat(needTasks, needModernServer), 26},
		{rpc.Modern, rpc.Modern, needTasks, 40},
	} {
		t.Run(tt.caller+" to "+tt.server, func(t *testing.T) {
			url, endpoint := clitest.NewUser(t).ServeHTTP("serve", "mcp", "--url", startScenarioServer(t, program, tt.server), "--write", "--http-no-auth")
			scenarios := runServerScenarios(t, url, suites[tt.caller][0], suites[tt.caller][1:])
			isLeftOut := func(name string) bool {
				return slices.ContainsFunc(tt.leftOut, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			}
			var passed []string
			for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(scenarios)), isLeftOut) {
				if scenarioPassed(t, name, slices.DeleteFunc(scenarios[name], func(c scenarioCheck) bool { return isLeftOut(c.ID) })) {
					passed = append(passed, name)
				}
			}
			t.Logf("%d of the suite's %d scenarios apply and pass: %s", len(passed), len(scenarios), strings.Join(passed, ", "))
			if len(passed) != tt.counted || !slices.Contains(passed, "dns-rebinding-protection") {
				t.Errorf("want %d scenarios to pass, dns-rebinding-protection among them", tt.counted)
			}
			// This scenario takes any text for an answer, so it would take a refusal too.
			endpoint.AwaitStderr(`"tool":"test_simple_text","outcome":"success"`)
		})
	}
}

// startScenarioServer returns the server's address. With sessions it is a legacy one.
func startScenarioServer(t *testing.T, program, era string) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0") // it would not say which port it took
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	address := free.Addr().String()
	cmd := exec.CommandContext(t.Context(), program, "-http", address, fmt.Sprint("-stateless=", era == rpc.Modern))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	clitest.Eventually(t, "the server to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

type scenarioCheck struct{ ID, Status, ErrorMessage string }

// scenarioPassed fails a warning too, as the suite does.
func scenarioPassed(t *testing.T, scenario string, checks []scenarioCheck) (passed bool) {
	t.Helper()
	for _, check := range checks {
		switch check.Status {
		case "SUCCESS":
			passed = true
		case "FAILURE", "WARNING":
			t.Errorf("%s: %+v", scenario, check)
			return false
		}
	}
	return passed
}

func runServerScenarios(t *testing.T, url, version string, selection []string) map[string][]scenarioCheck {
	t.Helper()
	const suite = "@modelcontextprotocol/conformance"
	script, results := filepath.Join(npmModules(t, suite+"@"+version), suite, "dist", "index.js"), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, recentNode(t), append([]string{script, "server", "--url", url, "--output-dir", results}, selection...)...)
	cmd.Env = clitest.NewUser(t).Environ()
	output, err := cmd.CombinedOutput() // it exits 1 for the scenarios that do not apply

	scenarios := map[string][]scenarioCheck{}
	folder := regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)
	entries, _ := os.ReadDir(results)
	for _, entry := range entries {
		var checks []scenarioCheck
		text, _ := os.ReadFile(filepath.Join(results, entry.Name(), "checks.json"))
		if name := folder.FindStringSubmatch(entry.Name()); name != nil && json.Unmarshal(text, &checks) == nil {
			scenarios[name[1]] = checks
		}
	}
	if len(scenarios) == 0 {
		t.Fatalf("the suite reported nothing (%v):\n%s", err, output)
	}
	return scenarios
}

// recentNode returns a Node.js that the conformance suite starts on.
func recentNode(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("testdata/node22.sh")
	if err != nil {
		t.Fatal(err)
	}
	return path
}
