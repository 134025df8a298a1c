package xds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	rlsconfv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func resource(t *testing.T, text string) *anypb.Any {
	var config rlsconfv3.RateLimitConfig
	rig.Must(t, prototext.Unmarshal([]byte(text), &config))
	packed, err := anypb.New(&config)
	rig.Must(t, err)
	return packed
}

func compile(resources ...*anypb.Any) (rules *descriptors.Rules, log string, err error) {
	var logged bytes.Buffer
	specs, err := toSpecs(resources, 128, slog.New(slog.NewTextHandler(&logged, nil)))
	if err == nil {
		rules, err = descriptors.Build(specs)
	}
	return rules, logged.String(), err
}

func TestEveryFieldReachesTheRules(t *testing.T) {
	rules, _, err := compile(resource(t, `name: "policy" domain: "d"
		descriptors {key: "route" shadow_mode: true descriptors {
			key: "user" value: "007" shadow_mode: true quota_mode: true detailed_metric: true
			metadata {fields {key: "pool" value {number_value: 1.5}}}
			rate_limit {name: "own" unit: WEEK requests_per_unit: 4294967295 replaces {name: "closed"}}
		}}
		descriptors {key: "zero" rate_limit {name: "closed" unit: YEAR}}
		descriptors {key: "free" rate_limit {unlimited: true}}`))
	rig.Must(t, err)
	if len(rules.Warnings) > 0 {
		t.Errorf("good rules gave warnings:\n%v", rules.Warnings)
	}
	top := rules.Domain("d").Rules
	user, zero, free := top[0].Rules[0], top[1].Limits[0], top[2].Limits[0]
	if own := user.Limits[0]; user.Value != "007" || !user.Shadow || !user.IsPool || !user.DetailedMetric ||
		user.Metadata.Fields["pool"].GetNumberValue() != 1.5 || own.Name != "own" || own.Size != 1<<32-1 || own.Replaces[0] != "closed" {
		t.Errorf("got %+v with %+v", user, own)
	}
	if zero.Size != 0 || zero.Unlimited || !free.Unlimited {
		t.Errorf("got %+v and %+v", zero, free)
	}
}

func TestEveryUnitIsKnown(t *testing.T) {
	for unit, number := range rlsconfv3.RateLimitUnit_value {
		_, _, err := compile(resource(t, `domain: "d" descriptors {key: "k" rate_limit {requests_per_unit: 1 unit: `+unit+`}}`))
		if (err != nil) != (number == 0) {
			t.Errorf("%s gives %v", unit, err)
		}
	}
}

func TestAValueArrivesAsItWasSent(t *testing.T) {
	for _, value := range []string{"null", "a: #b", `"\/'`, "<&>", "\x00\t\n\x7f", "\u0085\u009f\u2028\ufeff\uffff", "é😀", strings.Repeat("a ", 2000)} {
		packed, err := anypb.New(&rlsconfv3.RateLimitConfig{Domain: "d", Descriptors: []*rlsconfv3.RateLimitDescriptor{{Key: "k", Value: value}}})
		rig.Must(t, err)
		if rules, _, err := compile(packed); err != nil || rules.Domain("d").Rules[0].Value != value {
			t.Errorf("%.20q did not arrive: %v", value, err)
		}
	}
}

func TestTheOrderOfResourcesDoesNotMatter(t *testing.T) {
	a, b := resource(t, `name: "a" domain: "d" descriptors {key: "k" value: "x*"}`), resource(t, `name: "b" domain: "d" descriptors {key: "k" value: "*y"}`)
	one, _, err := compile(a, b)
	rig.Must(t, err)
	other, _, err := compile(b, a)
	if err != nil || one.Version != other.Version {
		t.Errorf("the two orders give different rules: %v", err)
	}
}

func TestBadAndUnknownResources(t *testing.T) {
	for want, bad := range map[string]*anypb.Any{
		"xds:policy:":       resource(t, `name: "policy" domain: "d" descriptors {value: "v"}`),
		"needs a domain":    resource(t, `name: "policy"`),
		`unknown unit "99"`: resource(t, `domain: "d" descriptors {key: "k" rate_limit {unit: 99}}`),
		"must be finite":    resource(t, `domain: "d" descriptors {key: "k" metadata {fields {key: "n" value {number_value: nan}}}}`),
		"must have a kind":  resource(t, `domain: "d" descriptors {key: "k" metadata {fields {key: "n" value {}}}}`),
		"is a other, not a": {TypeUrl: "other"},
		"cannot be decoded": {TypeUrl: typeURL, Value: []byte{0xff}},
	} {
		if _, _, err := compile(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	newer := resource(t, `domain: "d"`)
	newer.Value = protowire.AppendVarint(protowire.AppendTag(newer.Value, 99, protowire.VarintType), 1)
	if _, log, err := compile(newer); err != nil || !strings.Contains(log, "newer than this Tollgate") {
		t.Errorf("an unknown field gives %v and the log %q", err, log)
	}
}

func TestAProblemHasItsPlaceInTheResourcesJSON(t *testing.T) {
	bad := resource(t, `name: "policy" domain: "d"
		descriptors {key: "a" descriptors {key: "b"} metadata {
			fields {key: "list" value {list_value {values {bool_value: true} values {list_value {}}}}}
			fields {key: "map" value {struct_value {fields {key: "n" value {number_value: 1}}}}}
		}}
		descriptors {key: "b" metadata {} rate_limit {name: "x" unit: DAY replaces {name: "y"} replaces {name: "y"}}}
		descriptors {key: "c" rate_limit {unit: 99}}`)
	config, err := bad.UnmarshalNew()
	rig.Must(t, err)
	compact, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(config)
	rig.Must(t, err)
	var indented bytes.Buffer
	rig.Must(t, json.Indent(&indented, compact, "", " "))
	before, _, _ := strings.Cut(indented.String(), "99")
	want := fmt.Sprintf(`xds:policy:%d:%d: unknown unit "99"`, 1+strings.Count(before, "\n"), len(before)-strings.LastIndex(before, "\n"))

	if _, _, err := compile(bad); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
