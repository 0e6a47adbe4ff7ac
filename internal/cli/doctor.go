package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/doctor"
)

func (a *app) doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "find out why a profile does not work",
		Description: describe("It checks each profile, or the one named, and the assistants' entries. It exits with 0 only\n"+
			"if nothing failed. The output holds no secret, so it can go into a bug report.", "doctor --alias prod"),
		Flags:  append(profileFlags(), jsonFlag(), debugFlag()),
		Action: a.doctor,
	}
}

type doctorReport struct {
	OK       bool                      `json:"ok"`
	Version  string                    `json:"version"`
	System   string                    `json:"system"`
	Profiles map[string][]doctor.Check `json:"profiles"`
	Setup    []doctor.Check            `json:"setup"` // the store as a whole, and the assistants' entries
}

func (a *app) doctor(c *cli.Context) error {
	store, entries, storeErr := a.entries(c)
	if store == nil {
		return storeErr
	}
	folders := assistant.Here()
	home, installed := folders.Home, folders.Find()
	alias, workspace, _ := chosenProfile(c) // entries has checked them
	storeErr = adviseFromProject(storeErr, alias, workspace)
	report := doctorReport{OK: true, Version: currentVersion(), System: runtime.GOOS + "/" + runtime.GOARCH, Profiles: map[string][]doctor.Check{}}
	if !c.Bool("json") {
		fmt.Fprintf(a.stdout, "%s %s on %s\n", program, report.Version, report.System)
	}
	// Each part is printed when it is ready, since a silent server takes a while.
	publish := func(title string, checks []doctor.Check) []doctor.Check {
		for i, check := range checks {
			report.OK = report.OK && check.Status != doctor.Failed
			checks[i].Detail = withoutHome(check.Detail, home)
		}
		if !c.Bool("json") {
			a.printChecks(title, checks)
		}
		return checks
	}

	only := cmp.Or(alias, workspace)
	for _, entry := range entries {
		checks := doctor.Examine(c.Context, entry, installed, a.proxyOptions(c, store))
		if err := c.Err(); err != nil {
			return err
		}
		if report.Profiles[entry.Alias] = publish("Profile "+entry.Alias, checks); only != "" {
			only = entry.Alias
		}
	}
	setup := []doctor.Check{}
	if storeErr != nil {
		setup = append(setup, doctor.StoreFailure(storeErr))
	} else if len(entries) == 0 {
		setup = append(setup, doctor.Check{Name: "store", Status: doctor.Warned, Detail: "there are no profiles", Fix: program + " login --url URL --workspace SLUG"})
	}
	report.Setup = publish("Setup", append(setup, doctor.Installed(store, installed, only)...))

	if c.Bool("json") {
		if err := a.printJSON(report); err != nil {
			return err
		}
	}
	if !report.OK {
		return reported(errors.New("a check failed"))
	}
	return nil
}

// withoutHome keeps the user's name out of a bug report.
func withoutHome(text, home string) string {
	const separator = string(os.PathSeparator)
	if home = strings.TrimRight(home, separator); home == "" {
		return text
	}
	return strings.ReplaceAll(text, home+separator, "~"+separator)
}

func (a *app) printChecks(title string, checks []doctor.Check) {
	if len(checks) > 0 {
		fmt.Fprintf(a.stdout, "\n%s\n", title)
	}
	for _, check := range checks {
		status := fmt.Sprintf("%-4s", check.Status)
		colour := map[doctor.Status]string{doctor.Passed: "32", doctor.Warned: "33", doctor.Failed: "31", doctor.Skipped: "2"}[check.Status]
		if isTerminal(a.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
			status = "\x1b[" + colour + "m" + status + "\x1b[0m"
		}
		fmt.Fprintf(a.stdout, "  %s  %-11s  %s\n", status, check.Name, check.Detail)
		if check.Fix != "" {
			fmt.Fprintf(a.stdout, "%21sfix: %s\n", "", check.Fix)
		}
	}
}
