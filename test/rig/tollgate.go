package rig

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Tollgate is a running replica.
type Tollgate struct {
	*Process
	GRPCAddr, HTTPAddr, AdminAddr string
	// AdminToken and StateDir are this replica's alone.
	AdminToken, StateDir string
}

// NewTollgate prepares a replica on free ports, with the demo rules unless args name others.
func NewTollgate(t T, args ...string) *Tollgate {
	t.Helper()
	g := &Tollgate{GRPCAddr: FreeAddr(t), HTTPAddr: FreeAddr(t), AdminAddr: FreeAddr(t), AdminToken: rand.Text(), StateDir: t.TempDir()}
	g.Process = NewProcess(t, Binary(t), Accepts(g.HTTPAddr), args...)
	g.Env = []string{
		"TOLLGATE_GRPC_ADDR=" + g.GRPCAddr, "TOLLGATE_HTTP_ADDR=" + g.HTTPAddr,
		"TOLLGATE_RULES=" + Root("config", "rules"), "TOLLGATE_DRAIN_TIME=0s",
		"TOLLGATE_ADMIN_ADDR=" + g.AdminAddr, "TOLLGATE_ADMIN_TOKEN=" + g.AdminToken, "TOLLGATE_STATE_DIR=" + g.StateDir,
	}
	return g
}

// StartTollgate starts a replica and waits until it is ready.
func StartTollgate(t T, args ...string) *Tollgate {
	t.Helper()
	g := NewTollgate(t, args...)
	g.Start()
	g.WaitUntilReady()
	return g
}

// StartTogether starts several replicas at the same moment, and waits until all are ready.
func StartTogether(t T, count int, args ...string) []*Tollgate {
	t.Helper()
	replicas := make([]*Tollgate, count)
	for i := range replicas {
		replicas[i] = NewTollgate(t, args...)
	}
	for _, g := range replicas {
		g.Launch()
	}
	for _, g := range replicas {
		g.WaitUntilReady()
	}
	return replicas
}

// SQLiteURL returns the --database-url of a new file, which replicas may share.
func SQLiteURL(t T) string { return "sqlite:" + filepath.Join(t.TempDir(), "shared.db") }

// ExpectNoStart runs a replica that must fail by itself, and say all of wants.
func (g *Tollgate) ExpectNoStart(wants ...string) {
	g.t.Helper()
	g.Launch()
	code := g.WaitForExit()
	for _, want := range wants {
		if code == 0 || !strings.Contains(g.Log(), want) {
			g.t.Fatalf("want a failure with %q, got exit code %d and:\n%s", want, code, g.Log())
		}
	}
}

// WaitUntilReady waits for /readyz.
func (g *Tollgate) WaitUntilReady() {
	g.t.Helper()
	Eventually(g.t, "tollgate is ready", func() bool {
		if !g.running() {
			g.t.Fatalf("tollgate ended before it was ready:\n%s", g.Log())
		}
		response, err := Try("GET", "http://"+g.HTTPAddr+"/readyz", "")
		return err == nil && response.Status == 200
	})
}

// Get fetches a path from the HTTP listener.
func (g *Tollgate) Get(path string) Response {
	g.t.Helper()
	return Fetch(g.t, "GET", "http://"+g.HTTPAddr+path, "")
}

// Admin calls the admin API, at a path below /api/v1.
func (g *Tollgate) Admin(method, path, body string) Response {
	g.t.Helper()
	response, err := g.TryAdmin(method, path, body)
	Must(g.t, err)
	return response
}

// TryAdmin is [Tollgate.Admin] for a replica that may be down.
func (g *Tollgate) TryAdmin(method, path, body string) (Response, error) {
	return Try(method, "http://"+g.AdminAddr+"/api/v1"+path, body, "Authorization", "Bearer "+g.AdminToken)
}

// Metric is [Metric] for this replica.
func (g *Tollgate) Metric(name string, labels ...string) float64 {
	g.t.Helper()
	return Metric(g.t, g.HTTPAddr, name, labels...)
}

// Metric scrapes addr, and sums the series of that name that have all the labels, each as name="value".
func Metric(t T, addr, name string, labels ...string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(Fetch(t, "GET", "http://"+addr+"/metrics", "").Body) {
		hasName := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		lacksLabel := slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) })
		if hasName && !lacksLabel {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			Must(t, err)
			sum += value
		}
	}
	return sum
}
