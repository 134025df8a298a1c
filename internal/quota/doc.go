// Package quota is the arithmetic of a paid quota: one that has credit or overage. It does no I/O.
//
// The store keeps one count for the quota, and knows nothing of credit. The ledger
// splits each cost into what the plan included, credit and overage. From that split, each
// replica works out the larger size that the store holds the count to.
//
// Take a quota of 1,000 a month with a max_overage of 200, and an account that was granted 500:
//
//  1. The month begins. The store's size is 1,000 + 500 + 200 = 1,700.
//  2. The account uses 1,300. The ledger books 1,000 as included and 300 as credit.
//     The size is 1,000 + 300 spent + 200 left + 200, which is still 1,700. So it does
//     not matter that the ledger is some seconds behind the store.
//  3. The account uses 50 more just before midnight, and the count starts again. The
//     ledger still says that 200 are left. So the charge has a [ratelimit.Carry], which has
//     the store count the 50 that the last month's count had above 1,300.
//  4. Seconds later the ledger has the whole month. The size is 1,000 + 150 + 200, with no carry.
package quota
