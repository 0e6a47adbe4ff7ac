package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

// A process is a running proxy, reached over stdio.
type process struct {
	*mcpclient.Process
	logFile string // its stderr
}

// spawn starts cmd and makes the handshake.
func spawn(cmd *exec.Cmd, dir string) (*client, error) {
	log, err := os.CreateTemp(dir, "stderr")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	p := &process{logFile: log.Name()}
	if p.Process, err = mcpclient.Start(cmd, "bench"); err != nil {
		return nil, p.explain(err)
	}
	return &client{Client: p.Client, process: p}, nil
}

// explain adds the end of stderr to err. Without a process there is none.
func (p *process) explain(err error) error {
	if p == nil {
		return err
	}
	log := readText(p.logFile)
	return fmt.Errorf("%w; its stderr ends:\n%s", err, log[max(0, len(log)-1500):])
}

// peakMB returns the most memory that the process has had resident.
func (p *process) peakMB() float64 { return p.status("VmHWM") / 1024 }

func (p *process) status(name string) float64 {
	return number(strings.TrimSuffix(procField(p.procPath("status"), name), " kB"))
}

func (p *process) openFiles() float64 {
	files, err := os.ReadDir(p.procPath("fd"))
	if err != nil {
		return math.NaN()
	}
	return float64(len(files))
}

// cpuMilliseconds returns the user and system time used so far.
func (p *process) cpuMilliseconds() float64 {
	const user, system, tick = 11, 12, 10 // fields after the name in proc_pid_stat(5); ms
	stat := readText(p.procPath("stat"))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) <= system {
		return math.NaN()
	}
	return (number(fields[user]) + number(fields[system])) * tick
}

// goroutines ends a Go program, and counts the stacks that it prints as it goes.
func (p *process) goroutines() (float64, error) {
	if err := p.Cmd.Process.Signal(syscall.SIGQUIT); err != nil {
		return 0, err
	}
	p.Close()
	return float64(strings.Count(readText(p.logFile), "\ngoroutine ")), nil
}

func (p *process) procPath(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, name)
}

func processor() string { return procField("/proc/cpuinfo", "model name") }

func procField(path, name string) string {
	for line := range strings.Lines(readText(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func readText(path string) string {
	text, _ := os.ReadFile(path) // no text makes no number
	return string(text)
}

// number returns NaN, which meets no limit, for text that is not a number.
func number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return value
}
