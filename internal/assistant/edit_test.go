package assistant

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var prod = Entry{Name: "prod", Program: "/bin/kontexted-mcp", Args: []string{"--alias", "prod"}}

func client(t testing.TB, name string) Client {
	t.Helper()
	c, ok := Named(name)
	if !ok {
		t.Fatalf("no client is named %q", name)
	}
	return c
}

// edited returns a file's content after e is put into it, or taken out.
func edited(c Client, content string, e Entry, remove bool) (string, error) {
	d, err := c.parse("file", content)
	if err != nil {
		return "", err
	}
	if _, err := d.holds(e); err != nil {
		return "", err
	}
	if remove {
		err = d.remove(e.Name)
	} else {
		err = d.put(e)
	}
	return d.mark + d.text, err
}

// expand writes out the abbreviations that keep the tables below readable.
var expand = strings.NewReplacer(
	"<command>", `"command": "/bin/kontexted-mcp"`,
	"<args>", `"args": ["--alias", "prod"]`,
	"<array>", `"type": "local", "command": ["/bin/kontexted-mcp", "--alias", "prod"]`,
	"<table>", "[mcp_servers.prod]\ncommand = \"/bin/kontexted-mcp\"\nargs = [\"--alias\", \"prod\"]",
).Replace

type editCase struct{ name, client, before, after string }

func checkEdits(t *testing.T, remove bool, cases []editCase) {
	for _, tt := range cases {
		for lineEnd, name := range map[string]string{"\n": tt.name, "\r\n": tt.name + " with CRLF"} {
			if lineEnd != "\n" && !strings.Contains(tt.before, "\n") {
				continue
			}
			t.Run(name, func(t *testing.T) {
				got, err := edited(client(t, tt.client), strings.ReplaceAll(expand(tt.before), "\n", lineEnd), prod, remove)
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(strings.ReplaceAll(expand(tt.after), "\n", lineEnd), got); diff != "" {
					t.Errorf("the file (-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestPut(t *testing.T) {
	const fresh = "{\n  \"mcpServers\": {\n    \"prod\": {\n      <command>,\n      <args>\n    }\n  }\n}"
	checkEdits(t, false, []editCase{
		{"empty file", "cursor", "", fresh + "\n"},
		{"empty object", "cursor", "{}", fresh},
		{"only a comment", "cursor", "// later", "// later\n" + fresh + "\n"},
		{"only a byte-order mark", "cursor", byteOrderMark, byteOrderMark + fresh + "\n"},
		{"empty parent", "cursor", "{\n  \"mcpServers\": {}\n}\n// end", fresh + "\n// end"},
		{
			"tabs and no parent", "cursor",
			"{\n\t\"theme\": \"dark\" // mine\n}\n",
			"{\n\t\"theme\": \"dark\", // mine\n\t\"mcpServers\": {\n\t\t\"prod\": {\n\t\t\t<command>,\n\t\t\t<args>\n\t\t}\n\t}\n}\n",
		},
		{
			"trailing commas", "cursor",
			"{\n    \"mcpServers\": {\n        \"a\": {},\n    },\n}",
			"{\n    \"mcpServers\": {\n        \"a\": {},\n        \"prod\": {\n            <command>,\n            <args>\n        },\n    },\n}",
		},
		{"one line", "cursor", `{"a":1e999}`, `{"a":1e999, "mcpServers": {"prod": {<command>, <args>}}}`},
		{"escaped parent", "cursor", `{"mcp\u0053ervers":{}}`, `{"mcp\u0053ervers":{"prod": {<command>, <args>}}}`},
		{"a duplicate key elsewhere", "cursor", `{"a":1,"a":2,"mcpServers":{}}`, `{"a":1,"a":2,"mcpServers":{"prod": {<command>, <args>}}}`},
		{"a comment that ends at a lone CR", "cursor", "// a\r{\"mcpServers\":{}}", "// a\r{\"mcpServers\":{\"prod\": {<command>, <args>}}}"},
		{
			"keeps the user's keys", "cursor",
			`{"mcpServers":{"prod":{"env":{"A":"b"}, /*c*/ "command":"C:\\old\\Kontexted-MCP.exe","timeout":9}}}`,
			`{"mcpServers":{"prod":{"env":{"A":"b"}, /*c*/ "command":"/bin/kontexted-mcp","timeout":9, <args>}}}`,
		},
		{
			"leaves an equal entry as it is written", "cursor",
			"{\"mcpServers\":{\"prod\":{\"args\":[\n\"--alias\", // which\n\"prod\"],<command>}}}",
			"{\"mcpServers\":{\"prod\":{\"args\":[\n\"--alias\", // which\n\"prod\"],<command>}}}",
		},
		{
			"keeps an entry switched off", "opencode",
			`{"mcp":{"prod":{"type":"local","command":["kontexted-mcp","--write"],"enabled":false}}}`,
			`{"mcp":{"prod":{"type":"local","command":["/bin/kontexted-mcp", "--alias", "prod"],"enabled":false}}}`,
		},
		{
			"both of opencode's shapes", "opencode",
			`{"mcp": {"prod": {"type": "local", "command": ["kontexted-mcp"]}, "servers": {"prod": {"type": "local", "command": ["kontexted-mcp", "--write"]}}}}`,
			`{"mcp": {"prod": {<array>}, "servers": {"prod": {<array>}}}}`,
		},
		{"a file in opencode 2's shape", "opencode", `{"mcp": {"servers": {}}}`, `{"mcp": {"servers": {"prod": {<array>}}}}`},
		{
			"a server that is called servers", "opencode",
			`{"mcp": {"servers": {"type": "remote"}}}`,
			`{"mcp": {"servers": {"type": "remote"}, "prod": {<array>, "enabled": true}}}`,
		},
		{
			"an entry that ran npx", "cursor",
			`{"mcpServers": {"prod": {"command": "npx", "args": ["-y", "kontexted-mcp@1.0.0", "--alias", "prod"]}}}`,
			`{"mcpServers": {"prod": {<command>, <args>}}}`,
		},

		{"empty TOML", "codex", "", "<table>\n"},
		{"TOML with no last line end", "codex", byteOrderMark + "model = 'x' # mine", byteOrderMark + "model = 'x' # mine\n\n<table>"},
		{"a header inside a string", "codex", "a = '''\n[mcp_servers.prod]\n'''\n", "a = '''\n[mcp_servers.prod]\n'''\n\n<table>\n"},
		{
			"keeps the user's TOML keys", "codex",
			"[mcp_servers.'prod']\n  command='kontexted-mcp' # here\n  args = [\n'--write',\n]\nx = 1\n[mcp_servers.prod.env]\nargs = 'a'\n",
			"[mcp_servers.'prod']\n  command=\"/bin/kontexted-mcp\" # here\n  args = [\"--alias\", \"prod\"]\nx = 1\n[mcp_servers.prod.env]\nargs = 'a'\n",
		},
		{
			"dotted keys", "codex",
			"[mcp_servers]\n prod.command = '/bin/kontexted-mcp' # here\nb.command = 'b'",
			"[mcp_servers]\n prod.command = '/bin/kontexted-mcp' # here\n prod.args = [\"--alias\", \"prod\"]\nb.command = 'b'",
		},
		{
			"an inline entry", "codex",
			"[mcp_servers]\nprod = { command = 'kontexted-mcp', x = 1 }\n",
			"[mcp_servers]\nprod = { command = \"/bin/kontexted-mcp\", args = [\"--alias\", \"prod\"], x = 1 }\n",
		},
	})
}

func TestRemove(t *testing.T) {
	checkEdits(t, true, []editCase{
		{
			"first member, between comments", "cursor",
			"{\"mcpServers\": {\n  // above\n  \"prod\": {<command>},\n  // below\n  \"b\": {}\n}}",
			"{\"mcpServers\": {\n  // above\n  // below\n  \"b\": {}\n}}",
		},
		{
			"a comment on its line", "cursor",
			"{\"mcpServers\": {\n  \"a\": {}, // a\n  \"prod\": {<command>} // ours\n}}",
			"{\"mcpServers\": {\n  \"a\": {} // a\n  // ours\n}}",
		},
		{"first on one line", "cursor", `{"mcpServers": { "prod": {<command>}, "b": {} }}`, `{"mcpServers": { "b": {} }}`},
		{"middle on one line", "cursor", `{"mcpServers": {"a": {}, "prod": {<command>}, "b": {}}}`, `{"mcpServers": {"a": {}, "b": {}}}`},
		{
			"a table and its own tables", "codex",
			"a = 1\n\n<table>\n\n# about b\n[mcp_servers.b]\nx = 1\n\n[mcp_servers.prod.env]\nA = 'b'\n",
			"a = 1\n\n# about b\n[mcp_servers.b]\nx = 1\n",
		},
		{"both of opencode's shapes", "opencode", `{"mcp": {"prod": {<array>}, "servers": {"prod": {<array>}}}}`, `{"mcp": {"servers": {}}}`},
		{"the only table", "codex", "<table>\n", ""},
		{"an inline entry", "codex", "[mcp_servers]\nprod = { command = 'kontexted-mcp' }\nb = {}\n", "[mcp_servers]\nb = {}\n"},
	})
}

func TestPassingAVariable(t *testing.T) {
	e := prod
	e.Variables = []string{"BUS"}
	for before, after := range map[string]string{
		"":                                   "<table>\nenv_vars = [\"BUS\"]\n",
		"<table>\nenv_vars = []":             "<table>\nenv_vars = [\"BUS\"]",
		"<table>\nenv_vars = [{name = 'A'}]": "<table>\nenv_vars = [\"BUS\", {name = 'A'}]",
		"<table>\nenv_vars = [\n'A', # a\n]": "<table>\nenv_vars = [\"BUS\",\n'A', # a\n]",
		"<table>":                            strings.Replace(expand("<table>"), "\nargs", "\nenv_vars = [\"BUS\"]\nargs", 1),

		"<table>\nenv_vars = ['A', 'BUS']":     "",
		"<table>\nenv_vars = [{name = 'BUS'}]": "",
		"<table>\nenv = {BUS = 'fixed'}":       "",
	} {
		if after == "" {
			after = before
		}
		if got, err := edited(client(t, "codex"), expand(before), e, false); err != nil || got != expand(after) {
			t.Errorf("%q became %q, %v; want %q", before, got, err, after)
		}
	}
	if _, err := edited(client(t, "codex"), expand("<table>\nenv_vars = 'A'"), e, false); err == nil || !strings.Contains(err.Error(), "not a list") {
		t.Errorf("the error is %v; want one that says that env_vars is not a list", err)
	}
}

func TestRefusedFiles(t *testing.T) {
	for _, tt := range []struct{ name, client, content, want string }{
		{"cut short", "cursor", "{\n\"a\": ", "not valid JSON (line 3"},
		{"an unquoted secret", "cursor", `{"key": s3cret}`, "line 1, column 9: invalid value"},
		{"an array", "cursor", `[]`, "not a JSON object"},
		{"UTF-16", "cursor", "\xff\xfe{\x00}\x00", "not saved as UTF-8"},
		{"a null parent", "cursor", `{"mcpServers": null}`, `its "mcpServers" does not hold entries`},
		{"the parent twice", "cursor", `{"mcpServers": {}, "mcpServers": {}}`, `"mcpServers" twice`},
		{"the entry twice", "cursor", `{"mcpServers": {"prod": {}, "prod": {<command>}}}`, `"prod" twice`},
		{"another program", "cursor", `{"mcpServers": {"prod": {"command": "npx", "args": ["other", "kontexted-mcp"]}}}`, "does not run kontexted-mcp"},
		{"a similar program", "cursor", `{"mcpServers": {"prod": {"command": "/kontexted-mcp/not-kontexted-mcp"}}}`, "does not run"},
		{"a remote server", "opencode", `{"mcp": {"prod": {"type": "remote", "url": "https://example.com"}}}`, "does not run"},
		{"another server that wins", "opencode", `{"mcp": {"prod": {<array>}, "servers": {"prod": {"command": ["x"]}}}}`, "does not run"},
		{"a null entry", "cursor", `{"mcpServers": {"prod": null}}`, "does not run"},
		{"broken TOML", "codex", "a = 1\nkey = 1s3cret", "not valid TOML (line 2"},
		{"a no-break space", "codex", "a\u00a0= 1", "line 1, column 2: expected '='"},
		{"a TOML table twice", "codex", "[a]\n[a]", "already exists"},
		{"an inline parent", "codex", "mcp_servers = {}", "is an inline table"},
		{"an array of tables", "codex", "[[mcp_servers]]", "does not hold entries"},
		{"another program in TOML", "codex", "[mcp_servers.prod]\ncommand = 'npx'", "does not run"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := edited(client(t, tt.client), expand(tt.content), prod, false)
			if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("the error is %v; want %q, and no value from the file", err, tt.want)
			}
		})
	}
}
