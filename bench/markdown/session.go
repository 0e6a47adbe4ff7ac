package main

import (
	"encoding/json"
	"os"
	"os/exec"

	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

type arguments = map[string]any

const (
	ranked  = "search_markdown_sections"
	literal = "search_markdown_content"
)

// A session is a program, serving Markdown over stdio.
type session struct{ *mcpclient.Process }

func environment(home string) []string {
	return []string{"HOME=" + home, "USERPROFILE=" + home, "PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot")}
}

// serve starts a program whose caches are in home.
func serve(program, home string, flags ...string) (session, error) {
	cmd := exec.Command(program, append([]string{"serve", "markdown", "--refresh-interval", "24h"}, flags...)...)
	cmd.Env, cmd.Stderr = environment(home), os.Stderr
	p, err := mcpclient.Start(cmd, "bench")
	return session{p}, err
}

// An answer is what the benchmark checks of a search's result.
type answer struct {
	Total   int `json:"total_matches"`
	Results []struct {
		Path string `json:"file_path"`
	}
}

// call adds to took the time until the whole reply has arrived.
func (s session) call(took *timings, tool string, args arguments) (found answer, err error) {
	reply, err := s.MustSucceed(tool, args)
	if err != nil {
		return found, err
	}
	*took = append(*took, reply.Took)
	return found, json.Unmarshal([]byte(reply.Text()), &found)
}
