// Package admin is the HTTP API that changes a running Tollgate, and its client.
//
// # Adding an operation
//
// An operation is one declaration, in one of the api_*.go files:
//
//	var GetTier = declare(Spec{
//		ID: "getTier", Route: "GET /domains/{domain}/tiers/{tier}", Role: Reader,
//		Summary: "Read a tier",
//	}, func(r request, p TierPath, _ None) (accounts.Tier, error) {
//		return r.registry.Tiers.Get(p.Domain, p.Tier)
//	})
//
// The function's types are the operation's parameters, body and reply. From the
// declaration follow the server's route and its check of the role, the client's
//
//	tier, err := admin.GetTier.Call(ctx, client, admin.TierPath{...}, admin.None{})
//
// and the operation's part of openapi.yaml, which go generate writes with Huma.
// Descriptions, enums and bounds come from struct tags, spelt as Huma reads them.
//
// Role is the least of [Reader], [Support] and [Admin] that may call it. Add the
// operation to the table in access_test.go too. A change that
// is made with r.ctx gets the caller's name, channel and address in its audit entry.
//
// # Reading a request
//
// Huma parses and checks the parameters, and checks a JSON body, by those same
// tags. A list in a query needs ",explode" in its tag. Huma's errors quote the
// value at fault, and any value may be an API key that was put in the wrong
// place, so findings.go words them anew. A file is streamed to its operation.
package admin

//go:generate go test -run TestTheOpenAPIFileIsCurrent . -update
