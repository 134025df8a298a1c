package admin

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/transfer"
	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// Prefix begins every path of the API.
const Prefix = "/api/v1"

// fileTime is how long an import, an export or a restore may take to travel.
const fileTime = 30 * time.Minute

//go:embed openapi.yaml
var openAPI []byte

// Descriptor is one descriptor, as in Envoy's request.
type Descriptor struct {
	Entries []Entry `json:"entries"`
}

// Entry is one key and value of a descriptor.
type Entry struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Question asks what a request's descriptors would reach.
type Question struct {
	Descriptors []Descriptor `json:"descriptors"`
}

type descriptorUsageChange struct {
	Descriptor
	accounts.UsageChange
}

func (s *Server) addRoutes() {
	const domain, account = "/domains/{domain}", "/domains/{domain}/accounts/{account}"
	registry := s.registry

	route(s, "GET /domains", Reader, func(*http.Request) (accounts.Page[accounts.Domain], error) { return registry.Domains() })
	list(s, "GET /audit", func(r *http.Request, q accounts.Query) (accounts.Page[accounts.Event], error) {
		return registry.Audit(r.Context(), r.URL.Query().Get("domain"), r.URL.Query().Get("subject"), q)
	}, "domain", "subject")

	list(s, "GET "+domain+"/accounts", func(r *http.Request, q accounts.Query) (accounts.Page[accounts.Account], error) {
		return registry.Accounts(r.PathValue("domain"), r.URL.Query().Get("tier"), q)
	}, "tier")
	route(s, "GET "+account, Reader, get("account", registry.Account))
	route(s, "PUT "+account, Admin, putIfMatch("account", registry.PutAccount))
	route(s, "DELETE "+account, Admin, removeIfMatch("account", registry.DeleteAccount))

	list(s, "GET "+account+"/keys", func(r *http.Request, q accounts.Query) (accounts.Page[accounts.Key], error) {
		return registry.Keys(r.PathValue("domain"), r.PathValue("account"), q)
	})
	routeWithStatus(s, "POST "+account+"/keys", Admin, http.StatusCreated, put("account", registry.AddKey))
	route(s, "GET "+domain+"/keys/{id}", Reader, get("id", registry.Key))
	route(s, "PATCH "+domain+"/keys/{id}", Admin, put("id", registry.ChangeKey))
	route(s, "DELETE "+domain+"/keys/{id}", Admin, remove("id", registry.RevokeKey))

	route(s, "GET "+domain+"/tiers", Reader, func(r *http.Request) (accounts.Page[accounts.Tier], error) {
		return registry.Tiers(r.PathValue("domain"))
	})
	route(s, "PUT "+domain+"/tiers/{tier}/override", Admin, putIfMatch("tier", registry.OverrideTier))
	route(s, "DELETE "+domain+"/tiers/{tier}/override", Admin, removeIfMatch("tier", registry.RevertTier))

	list(s, "GET "+domain+"/ranges", func(r *http.Request, q accounts.Query) (accounts.Page[accounts.Range], error) {
		return registry.Ranges(r.PathValue("domain"), q)
	})
	route(s, "PUT "+domain+"/ranges/{cidr...}", Admin, put("cidr", registry.PutRange))
	route(s, "DELETE "+domain+"/ranges/{cidr...}", Admin, remove("cidr", registry.DeleteRange))

	route(s, "GET "+account+"/usage", Reader, func(r *http.Request) (accounts.Usage, error) {
		return registry.Usage(r.Context(), accounts.Client{Domain: r.PathValue("domain"), Account: r.PathValue("account")})
	})
	route(s, "PUT "+account+"/usage", Admin, put("account", s.setAccountUsage))
	// A descriptor may hold a key, so even to read it goes in a body and not in a URL.
	route(s, "POST "+domain+"/usage", Reader, put("", s.descriptorUsage))
	route(s, "PUT "+domain+"/usage", Admin, put("", s.setDescriptorUsage))
	list(s, "GET "+domain+"/rules", func(r *http.Request, q accounts.Query) (accounts.Page[explain.Rule], error) {
		return registry.Outline(r.PathValue("domain"), q)
	})
	route(s, "POST "+domain+"/explain", Reader, put("", s.explain))

	route(s, "POST "+domain+"/import", Admin, s.importFile, "update", "dry_run", "column", "value", "default_tier", "date_order")
	route(s, "POST /restore", Admin, s.restore, "overwrite")
	s.Handle("GET "+Prefix+"/export", Admin, http.HandlerFunc(s.export))
	s.Handle("GET "+Prefix+"/openapi.yaml", Reader, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI)
	}))
}

// endpoint answers a call with JSON, or with an error from the registry.
type endpoint[T any] = func(*http.Request) (T, error)

func route[T any](s *Server, pattern string, least Role, answer endpoint[T], parameters ...string) {
	routeWithStatus(s, pattern, least, http.StatusOK, answer, parameters...)
}

func routeWithStatus[T any](s *Server, pattern string, least Role, status int, answer endpoint[T], parameters ...string) {
	respond := jsonWithStatus(status, answer, parameters)
	s.Handle(strings.Replace(pattern, " ", " "+Prefix, 1), least, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if least == Reader {
			// Behind a load balancer, a caller then reads what it has just written.
			s.registry.Refresh(r.Context())
		} else {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(fileTime))
		}
		respond(w, r)
	}))
}

// JSON makes a handler of a function, which may be given the named parameters and no others.
func JSON[T any](answer func(*http.Request) (T, error), parameters ...string) http.Handler {
	return jsonWithStatus(http.StatusOK, answer, parameters)
}

func jsonWithStatus[T any](status int, answer endpoint[T], parameters []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		err := checkParameters(r, parameters)
		if err == nil {
			result, err = answer(r)
		}
		if err != nil {
			writeProblem(w, problemOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(result)
	}
}

func list[T any](s *Server, pattern string, page func(*http.Request, accounts.Query) (T, error), filters ...string) {
	route(s, pattern, Reader, func(r *http.Request) (none T, err error) {
		q, err := pageQuery(r)
		if err != nil {
			return none, err
		}
		return page(r, q)
	}, append(filters, pageParameters...)...)
}

// get, put and remove call the registry with the path's domain and one more of its wildcards.

func get[T any](wildcard string, call func(domain, name string) (T, error)) endpoint[T] {
	return func(r *http.Request) (T, error) { return call(r.PathValue("domain"), r.PathValue(wildcard)) }
}

func put[Body, T any](wildcard string, call func(ctx context.Context, domain, name string, body Body) (T, error)) endpoint[T] {
	return func(r *http.Request) (none T, err error) {
		body, err := decode[Body](r)
		if err != nil {
			return none, err
		}
		return call(r.Context(), r.PathValue("domain"), r.PathValue(wildcard), body)
	}
}

func remove[T any](wildcard string, call func(ctx context.Context, domain, name string) (T, error)) endpoint[T] {
	return func(r *http.Request) (T, error) {
		return call(r.Context(), r.PathValue("domain"), r.PathValue(wildcard))
	}
}

func putIfMatch[Body, T any](wildcard string, call func(context.Context, string, string, Body, accounts.IfMatch) (T, error)) endpoint[T] {
	return func(r *http.Request) (T, error) {
		return put(wildcard, func(ctx context.Context, domain, name string, body Body) (T, error) {
			return call(ctx, domain, name, body, accounts.IfMatch(r.Header.Get("If-Match")))
		})(r)
	}
}

func removeIfMatch[T any](wildcard string, call func(context.Context, string, string, accounts.IfMatch) (T, error)) endpoint[T] {
	return func(r *http.Request) (T, error) {
		return call(r.Context(), r.PathValue("domain"), r.PathValue(wildcard), accounts.IfMatch(r.Header.Get("If-Match")))
	}
}

func (d Descriptor) entries() ([]descriptors.Entry, error) {
	if len(d.Entries) == 0 {
		return nil, invalid("entries", "a descriptor needs at least one")
	}
	entries := make([]descriptors.Entry, len(d.Entries))
	for i, entry := range d.Entries {
		entries[i] = descriptors.Entry(entry)
	}
	return entries, nil
}

func (s *Server) setAccountUsage(ctx context.Context, domain, account string, edit accounts.UsageChange) (accounts.Usage, error) {
	return s.registry.SetUsage(ctx, accounts.Client{Domain: domain, Account: account}, edit)
}

func (s *Server) descriptorUsage(ctx context.Context, domain, _ string, descriptor Descriptor) (accounts.Usage, error) {
	entries, err := descriptor.entries()
	if err != nil {
		return accounts.Usage{}, err
	}
	return s.registry.Usage(ctx, accounts.Client{Domain: domain, Entries: entries})
}

func (s *Server) setDescriptorUsage(ctx context.Context, domain, _ string, edit descriptorUsageChange) (accounts.Usage, error) {
	entries, err := edit.entries()
	if err != nil {
		return accounts.Usage{}, err
	}
	return s.registry.SetUsage(ctx, accounts.Client{Domain: domain, Entries: entries}, edit.UsageChange)
}

func (s *Server) explain(_ context.Context, domain, _ string, question Question) (page accounts.Page[explain.Explanation], err error) {
	if len(question.Descriptors) == 0 {
		return page, invalid("descriptors", "give at least one")
	}
	request := &descriptors.Request{Domain: domain, Descriptors: make([]descriptors.Descriptor, len(question.Descriptors))}
	for i, descriptor := range question.Descriptors {
		if request.Descriptors[i].Entries, err = descriptor.entries(); err != nil {
			return page, err
		}
	}
	page.Items, page.Total = s.registry.Explain(request), len(request.Descriptors)
	return page, nil
}

func (s *Server) importFile(r *http.Request) (accounts.ImportResult, error) {
	body, sizeErr := limitBody(r, MaxFileBytes)
	update, updateErr := switchedOn(r, "update")
	dryRun, dryRunErr := switchedOn(r, "dry_run")
	if err := errors.Join(sizeErr, updateErr, dryRunErr); err != nil {
		return accounts.ImportResult{}, err
	}
	query := r.URL.Query()
	return transfer.Import(r.Context(), s.registry, r.PathValue("domain"), body, transfer.ImportOptions{
		Update: update, DryRun: dryRun, Columns: query["column"], Values: query["value"],
		DefaultTier: query.Get("default_tier"), DateOrder: accounts.DateOrder(query.Get("date_order")),
	})
}

func (s *Server) restore(r *http.Request) (accounts.RestoreResult, error) {
	body, sizeErr := limitBody(r, MaxFileBytes)
	overwrite, overwriteErr := switchedOn(r, "overwrite")
	if err := errors.Join(sizeErr, overwriteErr); err != nil {
		return accounts.RestoreResult{}, err
	}
	return transfer.Restore(r.Context(), s.registry, plaintext.NewReader(body), overwrite)
}

func (s *Server) export(w http.ResponseWriter, r *http.Request) {
	s.registry.Refresh(r.Context())
	w.Header().Set("Content-Type", "application/x-ndjson")
	// A refusal comes before any output. Any other error is the caller's leaving.
	if refusal, ok := errors.AsType[*accounts.Error](transfer.Export(r.Context(), s.registry, w)); ok {
		writeProblem(w, problemOf(refusal))
	}
}
