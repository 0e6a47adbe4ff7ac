package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kontexted/kontexted-mcp/internal/testing/peers"
)

const workspace = "alpha"

// A runner is one way of reaching the upstream.
type runner struct {
	name    string
	connect func() (*client, error)
	pins    bool // it fills in the workspace by itself

	client  *client
	figures map[metric]float64
}

// A field is the upstream and all who race to it.
type field struct {
	direct, ours *runner
	peers        []*runner

	dir, program string
	url, token   string
	upstream     *exec.Cmd
	upstreamStop io.Closer
}

func (f *field) proxies() []*runner { return append([]*runner{f.ours}, f.peers...) }
func (f *field) all() []*runner     { return append([]*runner{f.direct}, f.proxies()...) }

// prepare starts the upstream and signs this proxy in. The caller closes the field,
// even after an error.
func prepare(ctx context.Context, dir string) (*field, error) {
	f := &field{dir: dir}
	self, err := os.Executable()
	if err != nil {
		return f, err
	}
	for _, name := range []string{upstreamName, browserName} {
		if err := os.Symlink(self, filepath.Join(dir, name)); err != nil {
			return f, err
		}
	}
	url, token, err := f.startUpstream(ctx)
	if err != nil {
		return f, fmt.Errorf("starting the upstream: %w", err)
	}
	f.url, f.token = url, token
	f.direct = &runner{name: "direct HTTP", connect: func() (*client, error) { return dialHTTP(ctx, url, token) }}

	program := filepath.Join(dir, "kontexted-mcp")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags", "urfave_cli_no_docs", "-o", program,
		"github.com/kontexted/kontexted-mcp/cmd/kontexted-mcp")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is released
	login := f.command(ctx, program, "login", "--url", url, "--workspace", workspace, "--callback-port", "0")
	for _, cmd := range []*exec.Cmd{build, login} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return f, fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	f.program = program
	f.ours = f.proxy(ctx, "kontexted-mcp", program, "--alias", workspace)
	f.ours.pins = true
	return f, nil
}

func (f *field) addPeers(ctx context.Context) error {
	for _, peer := range []struct {
		name, version, script string
		args                  []string
	}{
		{"mcp-remote", "0.15.1", "proxy.js", []string{f.url}},
		// It cannot sign in. The token opens only the upstream above, and dies with it.
		{"supergateway", "4.0.0", "index.js", []string{"--streamableHttp", f.url, "--oauth2Bearer", f.token, "--logLevel", "none"}},
	} {
		modules, err := peers.NPM(ctx, peer.name+"@"+peer.version)
		if err != nil {
			return err
		}
		args := append([]string{filepath.Join(modules, peer.name, "dist", peer.script)}, peer.args...)
		f.peers = append(f.peers, f.proxy(ctx, peer.name+" "+peer.version, "node", args...))
	}
	// A first run, not timed: mcp-remote signs in, and everyone's files are read into the page cache.
	for _, r := range f.all() {
		if err := r.start(); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}

func (f *field) startUpstream(ctx context.Context) (url, token string, err error) {
	cmd := f.command(ctx, filepath.Join(f.dir, upstreamName))
	cmd.Stderr = os.Stderr
	if f.upstreamStop, err = cmd.StdinPipe(); err != nil {
		return "", "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", "", err
	}
	if err := cmd.Start(); err != nil {
		return "", "", err
	}
	f.upstream = cmd
	_, err = fmt.Fscanln(stdout, &url, &token)
	return url, token, err
}

// command builds its environment from nothing, so that no keyring, display or HTTP
// proxy is within reach.
func (f *field) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{
		"HOME=" + f.dir, "PATH=" + f.dir + ":" + os.Getenv("PATH"), "BROWSER=" + filepath.Join(f.dir, browserName),
		"KONTEXTED_STORE=file", "DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent/bus",
	}
	return cmd
}

func (f *field) proxy(ctx context.Context, name, program string, args ...string) *runner {
	return &runner{name: name, connect: func() (*client, error) { return spawn(f.command(ctx, program, args...), f.dir) }}
}

func (f *field) close() {
	for _, r := range f.all() {
		r.stop()
	}
	if f.upstream != nil {
		f.upstreamStop.Close()
		_ = f.upstream.Wait() // it has said on stderr what there was to say
	}
}

// start connects afresh and lists the tools, as an assistant does.
func (r *runner) start() error {
	r.stop()
	var err error
	if r.client, err = r.connect(); err != nil {
		return err
	}
	r.client.pinned = r.pins
	tools, err := r.client.Tools()
	if err == nil && len(tools) < 3 {
		err = fmt.Errorf("tools/list gave only %d tools", len(tools))
	}
	return err
}

func (r *runner) stop() {
	if r != nil && r.client != nil {
		r.client.close()
		r.client = nil
	}
}

func (r *runner) record(m metric, value float64) {
	if r.figures == nil {
		r.figures = map[metric]float64{}
	}
	r.figures[m] = value
}

// process returns the running proxy. Direct HTTP has none.
func (r *runner) process() *process { return r.client.process }

func (r *runner) explain(err error) error {
	if r.client == nil {
		return err
	}
	return r.process().explain(err)
}
