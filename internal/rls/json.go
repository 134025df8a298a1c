package rls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

const maxJSONBytes = 4 << 20

// ServeHTTP is /json: the same call, in protobuf's JSON.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var x exchange
	if err := readJSON(http.MaxBytesReader(w, r.Body, maxJSONBytes), &x); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.answer(r.Context(), &x) != nil {
		return // the caller has gone
	}
	var response rlsv3.RateLimitResponse
	if err := proto.Unmarshal(x.reply, &response); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// protojson varies its spaces on purpose; scripts and docs want one form.
	var body bytes.Buffer
	_ = json.Compact(&body, []byte(protojson.Format(&response)))
	body.WriteByte('\n')

	w.Header().Set("Content-Type", "application/json")
	for _, header := range response.ResponseHeadersToAdd {
		if header.Key != "content-type" {
			w.Header().Set(header.Key, header.Value)
		}
	}
	if x.decision.Refused() {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = body.WriteTo(w)
}

func readJSON(body io.Reader, x *exchange) error {
	text, err := plaintext.ReadAll(body)
	if err != nil {
		return fmt.Errorf("cannot read a body of up to %d MiB: %w", maxJSONBytes>>20, err)
	}
	var request rlsv3.RateLimitRequest
	if len(text) == 0 {
		return errors.New(`POST a request such as {"domain":"api","descriptors":[{"entries":[{"key":"user","value":"ann"}]}]}`)
	}
	if len(text) > smallJSONBytes {
		blankExcess(text)
	}
	if err := protojson.Unmarshal(text, &request); err != nil {
		return fmt.Errorf("not a RateLimitRequest in JSON: %s", withoutValues(err))
	}
	switch {
	case request.Domain == "":
		return errors.New("the request has no domain")
	case len(request.Descriptors) == 0:
		return errors.New("the request has no descriptors")
	}
	message, err := proto.Marshal(&request)
	if err != nil {
		return err
	}
	return decodeRequest(message, &x.request)
}

// echo is the part of protojson's messages that quotes the input.
var echo = regexp.MustCompile(`(?s)^proto:.|(unexpected token|invalid value for \w+ field \w+|invalid value|invalid escape code).*`)

// withoutValues keeps the place and the cause, since a value may be an API key.
func withoutValues(err error) string { return echo.ReplaceAllString(err.Error(), "$1") }
