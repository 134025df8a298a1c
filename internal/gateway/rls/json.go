package rls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// maxJSONBytes is the largest body that /json reads.
const maxJSONBytes = 4 << 20

// ServeHTTP is /json: the gRPC method, in protobuf's JSON. Both the request and
// the reply pass through the wire format, so that the two cannot differ.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var x exchange
	if err := readJSON(http.MaxBytesReader(w, r.Body, maxJSONBytes), &x.Request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.awaits(&x) {
		http.Error(w, NoRulesYet, http.StatusServiceUnavailable)
		return
	}
	if s.Answer(r.Context(), &x.Exchange) != nil {
		return // the caller has gone
	}
	var response rlsv3.RateLimitResponse
	if err := proto.Unmarshal(encodeReply(&x.Exchange), &response); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// protojson varies its spaces on purpose; scripts and docs want one form.
	var body bytes.Buffer
	spaced, _ := protojson.Marshal(&response) // its texts were found to be UTF-8 above
	_ = json.Compact(&body, spaced)
	body.WriteByte('\n')

	w.Header().Set("Content-Type", "application/json")
	for _, header := range response.ResponseHeadersToAdd {
		if header.Key != "content-type" {
			w.Header().Set(header.Key, header.Value)
		}
	}
	if x.Decision.Refused() {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = body.WriteTo(w)
}

// readJSON decodes a body into request. Its errors repeat none of the values in the body.
func readJSON(body io.Reader, request *descriptors.Request) error {
	text, err := plaintext.ReadAll(body)
	if err != nil {
		return fmt.Errorf("cannot read a body of up to %d MiB: %w", maxJSONBytes>>20, err)
	}
	if len(text) == 0 {
		return errors.New("POST a request such as " + exampleJSON)
	}
	if len(text) > smallJSONBytes {
		blankExcess(text)
	}
	var parsed rlsv3.RateLimitRequest
	if err := protojson.Unmarshal(text, &parsed); err != nil {
		return errors.New("not a RateLimitRequest in JSON: " + describeBadJSON(err))
	}
	switch {
	case parsed.Domain == "":
		return errors.New("the request has no domain")
	case len(parsed.Descriptors) == 0:
		return errors.New("the request has no descriptors")
	}
	message, err := proto.Marshal(&parsed)
	if err != nil {
		return err
	}
	return decodeRequest(message, request)
}
