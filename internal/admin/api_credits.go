package admin

import "github.com/tollgate-rls/tollgate/internal/accounts"

// GrantPath names one of an account's grants.
type GrantPath struct {
	AccountPath
	ID string `path:"id" maxLength:"256" doc:"Your own id for the grant, such as a payment's. It is unique within the account."`
}

// The operations on credit.
var (
	PutGrant = declare(Spec{
		ID: "putGrant", Route: "PUT /domains/{domain}/accounts/{account}/credits/{id}", Role: Admin,
		Summary: "Grant credit to an account",
		Description: "A grant never changes, so the call is safe to repeat, and the same id with another amount or scope gets 409. " +
			"To undo a grant, make a negative one under a new id. The sum of a scope's grants stays from 0 to 10^15.",
	}, func(r request, p GrantPath, given accounts.GrantRequest) (accounts.Grant, error) {
		return r.registry.PutGrant(r.ctx, p.Domain, p.Account, p.ID, given)
	})
)
