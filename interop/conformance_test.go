//go:build interop

package interop_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// A clientSuite is a selection of the official conformance suite's client scenarios.
type clientSuite struct {
	name, version string
	selection     []string
	size          int
}

// unsupportedExtensions are not counted: the product has no option for what they need.
var unsupportedExtensions = []string{
	"auth/cross-app-access-complete-flow", "auth/enterprise-managed-authorization", // token exchange at an identity provider
	"auth/wif-jwt-bearer",          // a workload identity
	"auth/dpop", "auth/dpop-nonce", // sender-bound tokens
}

// expectedRefusals gives the error that is the right outcome of a scenario.
var expectedRefusals = map[string]string{
	"auth/resource-mismatch":        "resource metadata describes",
	"auth/scope-retry-limit":        "insufficient_scope",
	"auth/iss-supported-missing":    "lacks the iss",
	"auth/iss-wrong-issuer":         "its iss is",
	"auth/iss-unexpected":           "its iss is",
	"auth/iss-normalized":           "its iss is",
	"auth/metadata-issuer-mismatch": "names another issuer",
}

// TestConformance logs in to each of the suite's mock servers, and uses it through the proxy.
func TestConformance(t *testing.T) {
	for _, suite := range []clientSuite{
		{"stable", "0.1.16", []string{"--suite", "all"}, 26},
		{"2026-07-28", "0.2.0-alpha.12", []string{"--requirements", "2026-07-28"}, 39},
	} {
		t.Run(suite.name, func(t *testing.T) {
			faults := map[string]string{}
			suite.run(t, faults)
			// One scenario times a reconnection to within 200 ms, which a busy machine can miss.
			for try := 0; try < 10 && strings.HasPrefix(faults["sse-retry"], "client-sse-retry-timing"); try++ {
				t.Logf("running sse-retry again after %s", faults["sse-retry"])
				clientSuite{suite.name, suite.version, []string{"--scenario", "sse-retry"}, 1}.run(t, faults)
			}
			passed := 0
			for _, fault := range faults {
				if fault == "" {
					passed++
				}
			}
			fmt.Printf("conformance, %s: %d of %d scenarios pass\n", suite.name, passed, len(faults))
		})
	}
}

// run notes in faults what is wrong in each counted scenario: nothing, if it passed.
// Each is a subtest, which gives its verdict once the function of t has returned.
func (s clientSuite) run(t *testing.T, faults map[string]string) {
	const module = "@modelcontextprotocol/conformance"
	script := filepath.Join(npmModules(t, module+"@"+s.version), module, "dist", "index.js")
	handover, results := t.TempDir(), t.TempDir()
	hold := filepath.Join(handover, "hold")
	if err := os.WriteFile(hold, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"--import", "./loopback.mjs", script, "client", "--command", "sh handover.sh", "--timeout", "1800000", "--output-dir", results}
	cmd := exec.CommandContext(t.Context(), recentNode(t), append(args, s.selection...)...)
	var output bytes.Buffer
	cmd.Dir, cmd.Env = "conformance", append(clitest.NewUser(t).Environ(), "HANDOVER="+handover)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // if it was still running, the test's context has killed it
			t.Logf("the suite's output ends:\n%s", output.Bytes()[max(0, output.Len()-2000):])
		}
	})
	var files []string
	clitest.Eventually(t, fmt.Sprintf("the suite's %d scenarios", s.size), func() bool {
		files, _ = filepath.Glob(filepath.Join(handover, "*.scenario"))
		return len(files) == s.size
	})

	var played []string
	for _, file := range files {
		scenario := readClientScenario(t, file)
		if slices.Contains(unsupportedExtensions, scenario.name) {
			continue
		}
		t.Run(scenario.name, func(t *testing.T) {
			played, faults[scenario.name] = append(played, scenario.name), "the command did not answer"
			faults[scenario.name] = scenario.judge(scenario.play(t))
			t.Parallel() // the suite reports only when all have been played
			if fault := faults[scenario.name]; fault != "" {
				t.Error(fault)
			}
		})
	}
	if err := os.Remove(hold); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // it exits 1 for the scenarios that are not counted
	for _, name := range played {
		faults[name] = cmp.Or(failedCheck(results, name), faults[name])
	}
}

// failedCheck returns the suite's first complaint about a scenario. As in the suite, a warning fails.
func failedCheck(results, name string) string {
	var checks []struct{ ID, Status, Description, ErrorMessage string }
	files, _ := filepath.Glob(filepath.Join(results, name+"-2???-??-??T*", "checks.json"))
	if len(files) != 1 {
		return "the suite reported nothing"
	}
	if text, _ := os.ReadFile(files[0]); json.Unmarshal(text, &checks) != nil {
		return "the suite's report cannot be read"
	}
	verdict := "no check succeeded"
	for _, check := range checks {
		switch check.Status {
		case "FAILURE", "WARNING":
			return check.ID + ": " + cmp.Or(check.ErrorMessage, check.Description)
		case "SUCCESS":
			verdict = ""
		}
	}
	return verdict
}

func (s clientScenario) judge(failure error) string {
	want, refusal := expectedRefusals[s.name]
	switch {
	case refusal && (failure == nil || !strings.Contains(failure.Error(), want)):
		return fmt.Sprintf("got %v, want a refusal with %q", failure, want)
	case !refusal && failure != nil:
		return failure.Error()
	}
	return ""
}
