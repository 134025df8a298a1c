package rls

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// A folder has rule files in the format of envoyproxy/ratelimit, and in
// answers.jsonl the answer to a first call for each of many descriptors.
// Our own folder is always tested. $RATELIMIT_RULE_FILES may name one more.
func TestImportedRulesGiveTheSameAnswers(t *testing.T) {
	t.Run("our own", func(t *testing.T) { expectAnswers(t, filepath.Join("testdata", "imported")) })
	if folder := os.Getenv("RATELIMIT_RULE_FILES"); folder != "" {
		t.Run("RATELIMIT_RULE_FILES", func(t *testing.T) { expectAnswers(t, folder) })
	}
}

func expectAnswers(t *testing.T, folder string) {
	services, answers := map[string]*fixture{}, 0
	for line := range strings.Lines(rig.Read(t, filepath.Join(folder, "answers.jsonl"))) {
		var want struct {
			File, Domain, Code string
			Entries            []*commonv3.RateLimitDescriptor_Entry
			Remaining          uint32
			Limit              []json.RawMessage
			Shadow             bool
		}
		rig.Must(t, json.Unmarshal([]byte(line), &want))
		if want.Shadow {
			want.Limit, want.Remaining = nil, 0 // clients are never shown a shadow limit
		}
		if services[want.File] == nil {
			services[want.File] = newFixture(t, rig.Read(t, filepath.Join(folder, want.File)))
		}
		f := services[want.File]
		f.Store = ratelimit.NewMemory(ratelimit.MemoryOptions{})
		got := f.ask(&rlsv3.RateLimitRequest{Domain: want.Domain, Descriptors: []*commonv3.RateLimitDescriptor{{Entries: want.Entries}}})

		status, limit := got.Statuses[0], "[]"
		if status.CurrentLimit != nil {
			limit = fmt.Sprintf("[%d %q]", status.CurrentLimit.RequestsPerUnit, status.CurrentLimit.Unit)
		}
		if got.OverallCode.String() != want.Code || status.LimitRemaining != want.Remaining || limit != fmt.Sprintf("%s", want.Limit) {
			t.Errorf("%sgot %v", line, got)
		}
		answers++
	}
	if answers == 0 {
		t.Fatal("there are no answers to compare")
	}
	t.Logf("%d answers from %d files compared", answers, len(services))
}
