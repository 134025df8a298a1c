package admin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"time"
)

// uploadTime is how long the body of an import or a restore may take to arrive.
const uploadTime = 30 * time.Minute

// newHandler returns the handler of an operation: it reads the request, calls answer, and writes the reply.
func newHandler[Params, Body, Reply any](s *Server, spec Spec, answer answerFunc[Params, Body, Reply]) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if spec.writes() {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTime))
		} else if !spec.SkipRefresh {
			// Behind a load balancer, a caller then reads what it has just written.
			s.registry.Refresh(r.Context())
		}

		params, err := readParams[Params](r)
		if err != nil {
			s.fail(w, spec, err)
			return
		}
		source := newBodyReader(r, cmp.Or(spec.MaxBytes, MaxBodyBytes))
		body, err := readBody[Body](source)
		if err != nil {
			s.fail(w, spec, source.explain(err))
			return
		}
		reply, err := answer(request{ctx: r.Context(), role: roleOf(r.Context()), registry: s.registry, replica: s.replica}, params, body)
		if err != nil {
			s.fail(w, spec, source.explain(err))
			return
		}

		if download, isFile := any(reply).(Download); isFile {
			w.Header().Set("Content-Type", spec.MediaType)
			if chooser, ok := any(params).(formatChooser); ok {
				w.Header().Set("Content-Type", chooser.mediaType())
			}
			s.writeFile(w, spec, download)
		} else {
			writeJSON(w, cmp.Or(spec.Status, http.StatusOK), reply)
		}
	})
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
	out := &watchedWriter{ResponseWriter: w}
	err := download(out)
	switch {
	case err == nil:
	case !out.started:
		s.fail(w, spec, err)
	default:
		s.replica.Log.Warn("a download from the admin API was cut short", "route", spec.Route, "cause", err)
		_ = http.NewResponseController(w).Flush() // the file's last line may say so too
		panic(http.ErrAbortHandler)
	}
}

// watchedWriter notes whether a reply's body has begun.
type watchedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(data)
}
