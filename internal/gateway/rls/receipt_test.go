package rls

import (
	"encoding/base64"
	"testing"
)

func TestAReceiptGoesOutInTheMetadataAndComesBackInADescriptor(t *testing.T) {
	f := newFixture(t, "domain: d\ndescriptors: [{key: user, rate_limit: {name: streams, concurrent: 1}}]")
	receipt := f.ask(request("user=ann")).DynamicMetadata.GetFields()["receipt"].GetStringValue()
	body := base64.StdEncoding.EncodeToString(f.ask(request("user=ann")).RawBody)
	f.expect(request("user=ann"), `{
		'overallCode': 'OVER_LIMIT',
		'statuses': [{'code': 'OVER_LIMIT', 'currentLimit': {'name': 'streams', 'requestsPerUnit': 1}, 'durationUntilReset': '1s'}],
		'responseHeadersToAdd': [{'key': 'retry-after', 'value': '1'}, {'key': 'content-type', 'value': 'application/problem+json'}],
		'dynamicMetadata': {'reason': 'over_limit', 'limit': 'streams'},
		'rawBody': '`+body+`'}`, "")

	report := request("tollgate_receipt="+receipt+",status=200", "tollgate_receipt=damaged,status=200")
	f.expect(report, `{'overallCode': 'OK', 'statuses': [{'code': 'OK'}, {'code': 'OK'}]}`, "")
	if got := f.verdicts(request("user=ann"), report, request("user=ann")); got != "++-" || f.log.Len() > 0 {
		t.Errorf("after the report: %s, with the log %q", got, &f.log)
	}
}
