package xds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"unicode"

	rlsconfv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

const typeURL = "type.googleapis.com/ratelimit.config.ratelimit.v3.RateLimitConfig"

// toSources turns resources into rule text, in an order that every replica agrees on.
func toSources(resources []*anypb.Any, log *slog.Logger) ([]descriptors.Source, error) {
	sources := make([]descriptors.Source, len(resources))
	for i, resource := range resources {
		var config, known rlsconfv3.RateLimitConfig
		if resource.TypeUrl != typeURL {
			return nil, fmt.Errorf("a resource is a %s, not a %s", resource.TypeUrl, typeURL)
		}
		if err := cmp.Or(resource.UnmarshalTo(&config), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(resource.Value, &known)); err != nil {
			return nil, fmt.Errorf("a resource cannot be decoded: %w", err)
		}
		name := "xds:" + cmp.Or(config.Name, config.Domain)
		if !proto.Equal(&config, &known) {
			log.Warn("the xDS server sent fields that are newer than this Tollgate; they are ignored", "resource", name)
		}
		text, err := toText(&known)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		sources[i] = descriptors.Source{Name: name, Text: text}
	}
	slices.SortFunc(sources, func(a, b descriptors.Source) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Text, b.Text))
	})
	return sources, nil
}

// toText writes a resource as a rule file. Its fields have the file's names, and JSON is YAML.
func toText(config *rlsconfv3.RateLimitConfig) ([]byte, error) {
	// Defaults are written out, or a count of 0 would look forgotten.
	loose, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(config)
	if err != nil {
		return nil, err
	}
	var indented, text bytes.Buffer
	if err := json.Indent(&indented, loose, "", " "); err != nil {
		return nil, err
	}
	// YAML refuses or folds some characters that JSON leaves bare.
	for _, r := range indented.String() {
		if r < unicode.MaxASCII {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, `\U%08x`, r)
		}
	}
	return text.Bytes(), nil
}
