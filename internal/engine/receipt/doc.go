// Package receipt ties the end of a request to its admission.
//
// Envoy calls again when a response ends, but that call has lost the API key. So an
// admitted request that may owe a report gets a [Receipt], which Envoy sends back. The
// receipt holds the request's charges themselves, and nothing is stored for it. It is
// therefore good on any replica, whatever has become of the key, the account or the rules.
//
// Take a request that holds a lease, and a reserve of 2,000 against a monthly quota:
//
//  1. [Issuer.Issue] writes both charges into a receipt, with the run of the issuing
//     process and the next two numbers of that run: one for the request's end, and one
//     for its cost.
//  2. The response ends with the status 200 and a cost of 350. [Reports] finds the
//     receipt in Envoy's call, and [Parse] reads it.
//  3. [Receipt.Marks] returns both numbers, and the store marks them. It tells which
//     were marked before, so a report that is sent again, to any replica, stops here.
//  4. [Receipt.Settle] returns the charges that give back the lease, free the reserve, and spend 350.
//
// A receipt has a checksum, which tells damage, and no signature. Whoever can call the
// service can already spend and refund any usage.
package receipt
