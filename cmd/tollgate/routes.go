package main

import (
	"io"
	"net/http"
)

// routes are all that the HTTP port serves.
func (l *listeners) routes(r *replica) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", r.metrics.Handler())
	mux.Handle("GET /healthcheck", probe(noRulesYet, func() bool { return !l.aliveNeedsRules || r.rules.arrived() }))
	mux.Handle("GET /readyz", probe("not ready", func() bool { return l.ready(r) }))
	mux.HandleFunc("/json", func(w http.ResponseWriter, request *http.Request) {
		switch {
		case l.tls.CA != "":
			http.Error(w, "/json is off, because gRPC requires a client certificate", http.StatusForbidden)
		case !r.rules.arrived():
			http.Error(w, noRulesYet, http.StatusServiceUnavailable)
		default:
			r.service.ServeHTTP(w, request)
		}
	})
	// A web page must not be able to spend quota on a Tollgate at localhost.
	return http.NewCrossOriginProtection().Handler(mux)
}

func probe(failure string, passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, failure, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "OK")
	}
}

// onlyAt serves one path. A mux would read a user's path as a pattern, and panic on some.
func onlyAt(path string, handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != path {
			http.NotFound(w, request)
			return
		}
		handler.ServeHTTP(w, request)
	}
}
