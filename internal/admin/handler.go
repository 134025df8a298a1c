package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

const (
	// uploadTime is how long the body of an import or a restore may take to arrive.
	uploadTime = 30 * time.Minute
	// downloadTime is how long a file may take to send, and stallTime how long each stallBytes of it may.
	// An export holds a transaction meanwhile, which keeps the database from clearing dead rows.
	downloadTime = time.Hour
	stallTime    = 20 * time.Second
	stallBytes   = 64 << 10
)

// register adds an operation's route to a server. A call passes the check of its
// role, then Huma's parsing of its parameters, then that of its body, and then answer.
func register[Params, Body, Reply any](s *Server, spec Spec, answer answerFunc[Params, Body, Reply]) {
	parseBody := newBodyParser[Body](s.api.OpenAPI().Components.Schemas)
	carryOut := func(r *http.Request, params Params) (reply Reply, err error) {
		source := newBodyReader(r, cmp.Or(spec.MaxBytes, MaxBodyBytes))
		body, err := parseBody(source)
		if err == nil {
			reply, err = answer(s.requestOf(r), params, body)
		}
		if err != nil {
			return reply, source.explain(err)
		}
		return reply, nil
	}

	method, path := spec.methodAndPath()
	operation := huma.Operation{OperationID: spec.ID, Method: method, Path: path, Middlewares: huma.Middlewares{s.beforeParsing(spec)}}
	huma.Register(s.api, operation, func(_ context.Context, params *Params) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			reply, err := carryOut(withProgressTo(w, r), *params)
			download, isFile := any(reply).(Download)
			switch {
			case err != nil:
				s.fail(w, spec, err)
			case isFile:
				w.Header().Set("Content-Type", mediaTypeOf(spec, *params))
				s.writeFile(w, spec, download)
			default:
				writeJSON(w, cmp.Or(spec.Status, http.StatusOK), reply)
			}
		}}, nil
	})
}

// beforeParsing returns the step that comes before Huma reads any of a call.
func (s *Server) beforeParsing(spec Spec) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, parse func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		r, admitted := s.admit(w, r, spec.Role)
		if !admitted {
			return
		}
		if spec.writes() {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTime))
		} else if !spec.SkipRefresh {
			// Behind a load balancer, a caller then reads what it has just written.
			s.registry.Live.Refresh(r.Context())
		}
		r, err := respell(r, ctx.Operation().Parameters)
		if err != nil {
			s.fail(w, spec, err)
			return
		}
		parse(humago.NewContext(ctx.Operation(), r, w))
	}
}

func (s *Server) requestOf(r *http.Request) request {
	return request{ctx: r.Context(), role: roleOf(r.Context()), registry: s.registry, replica: s.replica}
}

// mediaTypeOf returns the media type of an operation's [Download].
func mediaTypeOf[Params any](spec Spec, params Params) string {
	if chooser, ok := any(params).(formatChooser); ok {
		return chooser.mediaType()
	}
	return spec.MediaType
}

// writeJSON writes a reply. If that has a field named ETag, the header repeats it.
func writeJSON[Reply any](w http.ResponseWriter, status int, reply Reply) {
	tag := reflect.ValueOf(reply).FieldByName("ETag")
	if tag.IsValid() && tag.String() != "" {
		w.Header().Set("ETag", tag.String())
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // it fails only if the caller has left
}

// writeFile streams a file. Once part of it is sent, the only way to report a
// failure is to break the connection, so that the part does not pass for the whole.
func (s *Server) writeFile(w http.ResponseWriter, spec Spec, download Download) {
	out := &watchedWriter{ResponseWriter: w, giveUpAt: time.Now().Add(downloadTime)}
	err := download(out)
	switch {
	case err == nil:
		// The rest is in a buffer, and the deadline of the last write may be long past.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTime))
	case !out.started:
		s.fail(w, spec, err)
	default:
		s.replica.Log.Warn("a download from the admin API was cut short", "route", spec.Route, "cause", err)
		_ = http.NewResponseController(w).Flush() // the file's last line may say so too
		panic(http.ErrAbortHandler)
	}
}

// watchedWriter notes whether a reply's body has begun, and fails if its reader is too slow.
type watchedWriter struct {
	http.ResponseWriter
	started  bool
	giveUpAt time.Time
}

func (w *watchedWriter) Write(data []byte) (written int, _ error) {
	w.started = true
	for some := range slices.Chunk(data, stallBytes) {
		wait := min(stallTime, time.Until(w.giveUpAt))
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(wait)) // only a test's writer has none
		count, err := w.ResponseWriter.Write(some)
		if written += count; err != nil {
			return written, err
		}
	}
	return written, nil
}
