package main

import (
	"fmt"
	"math/rand/v2"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/internal/gateway/answer"
	"github.com/tollgate-rls/tollgate/internal/gateway/wire"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// pricedWorkload sells models by the token, with a report for each request. The target
// before gets the same plan with a quota of tokens, since it may be too old for prices.
func pricedWorkload() workload {
	priced := busy(usualKeys, rig.HTTPRequest("POST", "/v1/chat/completions")+",model=large", "api_key=key{n}", "remote_address={address}")
	priced.reportOf = reportOfUsage
	counted := busy(usualKeys, "api_key=key{n}", "meter=tokens,api_key=key{n}", "remote_address={address}")
	counted.reportOf = reportOfTokens
	return workload{
		name: "priced", load: priced, only: []string{tollgate, before}, rules: pricedRules(),
		ofBefore: &workload{load: counted, rules: countedRules()},
	}
}

// streamingRules have a tier with a bucket, a lease and a quota. They end in their list of rules.
func streamingRules(quota string) string {
	return fmt.Sprintf(`domain: api
tiers: {streaming: [%[1]s, {concurrent: 1000}, %[2]s]}
%[3]sdescriptors:
  - {key: remote_address, rate_limit: %[1]s}
`, roomyBucket, quota, apiKeys("streaming"))
}

func pricedRules() string {
	return streamingRules("{scope: usd, prices: standard, amount: 1000000, unit: month}") + `
scopes: {usd: {cost: priced, currency: USD, reserve: 0.05}}
prices: {standard: {large: {per: 1000000, input: 2.50, cached_input: 1.25, output: 10}}}
routes: [{match: /, scopes: [usd]}]
`
}

func countedRules() string {
	return streamingRules("{scope: tokens, requests_per_unit: 1000000000000, unit: month}") + `
  - {key: api_key, tier_from: api_keys}
  - {key: meter, value: tokens, descriptors: [{key: api_key, tier_from: api_keys, scope: tokens}]}
scopes: {tokens: {cost: reported, reserve: 2000}}
`
}

// outputTokens varies, since the store has less to do for charges that are alike.
func outputTokens() uint64 { return rand.Uint64N(4000) }

func reportOfUsage(receipt string) *rlsv3.RateLimitRequest {
	usage := fmt.Sprintf(`{"prompt_tokens":5000,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":1024}}`, outputTokens())
	report := rig.Request("api", "tollgate_receipt="+receipt+",status=200")
	ending := report.Descriptors[0]
	ending.Entries = append(ending.Entries, &commonv3.RateLimitDescriptor_Entry{Key: "usage", Value: usage})
	return report
}

func reportOfTokens(receipt string) *rlsv3.RateLimitRequest {
	report := rig.Request("api", "tollgate_receipt="+receipt+",status=200", "tollgate_receipt="+receipt+",scope=tokens")
	report.Descriptors[1].HitsAddend = wrapperspb.UInt64(5000 + outputTokens())
	return report
}

// receiptIn reads the receipt of a RateLimitResponse without decoding the rest.
func receiptIn(message []byte) string {
	const dynamicMetadata = 6<<3 | wire.Nested
	return wire.NewReader(message).Field(dynamicMetadata).Lookup(wire.StructMember, answer.ReceiptMember).Field(wire.StringValue).Text()
}
